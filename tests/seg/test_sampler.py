import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from literal import algorithm_1
from mmengine.config import ConfigDict
from torch import nn

from mmfood import InputError
from mmfood.answers import ModelCard, Sampling
from mmfood.runtime.task import task_for
from mmfood.runtime.upstream import torch_private
from mmfood.seg import MCSampler

# isort: split
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

RESNET = dict(stem_channels=8, base_channels=8, strides=(1, 2, 2, 1), dilations=(1, 1, 1, 2))
FCN = dict(type="FCNHead", in_channels=64, channels=8, dropout_ratio=0.3, norm_cfg=dict(type="BN"))
STOCK = dict(type="EncoderDecoder", backbone=dict(RESNET, type="ResNetV1c", depth=18), decode_head=FCN)
NETWORKS = {
    "gourmetnet": dict(
        type="FoodSegmentor",
        backbone=dict(RESNET, type="BayesResNetV1c", depth=50),
        decode_head=dict(type="GourmetNetHead", in_channels=(32, 256), channels=16),
    ),
    "deeplab": dict(
        type="FoodSegmentor",
        backbone=dict(RESNET, type="BayesResNet", depth=18),
        decode_head=dict(FCN, type="DepthwiseSeparableASPPHead", c1_in_channels=8, c1_channels=4, dropout_ratio=0),
    ),
    "timm": dict(
        type="FoodSegmentor",
        backbone=dict(type="BayesTimmBackbone", model_name="convnext_atto", dropout_sites=["stages_1"]),
        decode_head=dict(type="GourmetNetHead", in_channels=(40, 320), channels=16),
    ),
    "stock": STOCK,
    "draws": dict(
        STOCK,
        decode_head=dict(
            type="LightHamHead",
            in_channels=[32, 64],
            in_index=[2, 3],
            channels=8,
            ham_channels=8,
            ham_kwargs=dict(MD_R=4, rand_init=True),
        ),
    ),
    "slide": dict(STOCK, test_cfg=dict(mode="slide", crop_size=(32, 32), stride=(20, 20))),
    "windows": dict(
        type="EncoderDecoder",
        backbone=dict(
            type="SwinTransformer",
            embed_dims=8,
            depths=(1, 1),
            num_heads=(1, 1),
            strides=(4, 2),
            out_indices=(1,),
            attn_drop_rate=0.2,
        ),
        decode_head=dict(FCN, in_channels=16),
    ),
}
PHOTO = torch.randint(256, (3, 40, 52), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def build(name, **changes):
    cfg = ConfigDict({"test_cfg": dict(mode="whole"), **copy.deepcopy(NETWORKS[name]), **changes})
    cfg.decode_head.num_classes = 5
    cfg.data_preprocessor = dict(type="SegDataPreProcessor", mean=[120] * 3, std=[60] * 3)
    with task_for("mmseg").scope():
        model = MODELS.build(cfg)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):  # Statistics that folding could get wrong.
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.3, 0.8)
            nn.init.normal_(layer.bias, 0, 0.2)
    with torch.no_grad():
        model.decode_head(model.extract_feat(torch.randn(8, 3, 40, 52)))
    return model


def sampler_of(*models, chunk_size=None, **options):
    card = ModelCard(tuple("abcde"), (), sampling=Sampling(**options))
    return MCSampler(models, card, chunk_size)


def packed(photo=PHOTO, ori_shape=(80, 90)):
    return dict(inputs=photo, data_samples=SegDataSample(metainfo=dict(ori_shape=ori_shape)))


def sample(*models, dropout_off=False, **options):
    sampler = sampler_of(*models, **dict(mc_samples=12, precision="float32") | options)
    return sampler.sample(packed(), with_dropout_off=True)[dropout_off]


def stock_logits(model):
    inputs = model.data_preprocessor(dict(inputs=[PHOTO]))["inputs"]
    with torch.no_grad():
        return model.inference(inputs, [dict(ori_shape=(80, 90), img_shape=inputs.shape[2:])])[0]


@pytest.mark.parametrize("stratified", [True, False])
@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "draws"])
def test_the_sampler_equals_algorithm_1_given_the_same_masks(name, stratified):
    model = build(name).eval()
    result = sample(model, stratified=stratified, chunk_size=5)
    masks = sampler_of(model, stratified=stratified).masks_for(PHOTO)
    plain = sample(model, dropout_off=True)
    np.testing.assert_allclose(plain.probs, stock_logits(model).softmax(0).permute(1, 2, 0), atol=1e-4)
    assert plain.mutual_information is None

    def predict(t):
        sites = itertools.count()

        def drop(layer, inputs, features):
            like = features[:, :, :1, :1] if isinstance(layer, nn.Dropout2d) else features
            keep = masks.keep(next(sites), range(t, t + 1), layer.p, like.permute(0, 2, 3, 1))[0].permute(0, 3, 1, 2)
            return features * keep / (1 - layer.p)

        layers = [layer for layer in model.modules() if isinstance(layer, nn.Dropout | nn.Dropout2d) and layer.p]
        hooks = [layer.register_forward_hook(drop) for layer in layers]
        logits = stock_logits(model)
        for hook in hooks:
            hook.remove()
        return logits.double()

    probs, entropy, information = algorithm_1(predict, 12)
    assert information.max() > 1e-5
    np.testing.assert_allclose(result.probs, probs.permute(1, 2, 0), atol=5e-5)
    np.testing.assert_allclose([result.entropy, result.mutual_information], [entropy, information], atol=5e-5)
    planes = torch.nn.functional.interpolate(probs[None], (80, 90), mode="bilinear")[0]
    assert (result.mask() == planes.argmax(0).numpy()).mean() > 0.999


@pytest.mark.parametrize("fault", [lambda *_: torch.zeros(1), None], ids=["wrong", "gone"])
def test_a_private_call_that_fails_its_check_gives_way_to_the_plain_path(monkeypatch, request, fault):
    model = build("gourmetnet")
    expected = sample(model).probs
    monkeypatch.setattr(torch_private.Convolution, "fused", fault)
    torch_private.can_fuse.cache_clear()
    request.addfinalizer(torch_private.can_fuse.cache_clear)
    np.testing.assert_allclose(sample(model).probs, expected, atol=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize("groups", [1, 4, 32])
def test_fused_weights_are_packed_once_for_each_new_batch_size(groups):
    weight, bias = torch.randn(32, 32 // groups, 3, 3), torch.randn(32)
    layer = torch_private.Convolution(weight, bias, torch_private.Geometry([1, 1], [1, 1], [1, 1], groups), True)
    packings = []
    for size in (1, 2, 2, 1):
        features = torch.randn(size, 32, 10, 10).contiguous(memory_format=torch.channels_last)
        expected = nn.functional.conv2d(features, weight, bias, padding=1, groups=groups).relu()
        torch.testing.assert_close(layer.fused(features), expected, atol=1e-4, rtol=0)
        packings.append(layer._weight)
    assert [first is second for first, second in itertools.pairwise(packings)] == [False, True, False]


def test_results_follow_from_the_seed_and_the_photo_alone():
    model = build("gourmetnet")
    expected = sample(model, chunk_size=1).probs
    _, second = sampler_of(model, mc_samples=12, chunk_size=7, precision="float32").estimate(
        [packed(PHOTO.flip(1)), packed()]
    )
    np.testing.assert_allclose(second.probs, expected, atol=1e-5)
    assert np.abs(sample(model, seed=1).probs - expected).max() > 1e-3


@pytest.mark.parametrize("name", ["gourmetnet", "timm", "slide", "draws"])
def test_threads_share_a_sampler(name):
    sampler = sampler_of(build(name), mc_samples=4)
    photos = [packed(PHOTO.roll(shift, 1)) for shift in range(12)]
    random_state = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda photo: sampler.estimate([photo])[0], photos))
    for ours, serial in zip(together, sampler.estimate(photos), strict=True):
        assert np.array_equal(ours.probs, serial.probs) and np.array_equal(ours.features, serial.features)
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("name", ["gourmetnet", "deeplab", "timm"])
def test_bfloat16_is_close_to_float32_with_or_without_the_hardware(monkeypatch, request, name, native):
    if native and not torch_private.cpu_has_bfloat16():
        pytest.skip("this CPU has no bfloat16")
    if not native:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        torch_private.can_fuse.cache_clear()
        request.addfinalizer(torch_private.can_fuse.cache_clear)
    model = build(name)
    error = np.abs(sample(model, precision="bfloat16").probs - sample(model).probs)
    assert 1e-6 < error.mean() < 3e-3 and error.max() < 0.05


def test_an_ensemble_pools_the_passes_of_its_members():
    models = build("gourmetnet"), build("deeplab")
    both, members = sample(*models), [sample(model) for model in models]
    probs = (members[0].probs + members[1].probs) / 2
    expected_entropy = np.mean([member.entropy - member.mutual_information for member in members], 0)
    np.testing.assert_allclose(both.probs, probs, atol=1e-5)
    np.testing.assert_allclose(both.mutual_information, -(probs * np.log(probs)).sum(-1) - expected_entropy, atol=1e-4)


def test_the_prefix_runs_once(monkeypatch):
    model, calls = build("stock"), []
    monkeypatch.setattr(nn.MaxPool2d, "forward", lambda _, features: calls.append(1) or features[..., ::2, ::2])
    sample(model, chunk_size=2)
    assert len(calls) == 1


@pytest.mark.parametrize("failing", [False, True])
@pytest.mark.parametrize("name", ["gourmetnet", "stock", "draws"])
def test_sampling_leaves_no_trace(name, failing):
    model = build(name)
    model.backbone.layer2.eval()

    def trace():
        modes = [(layer.training, "forward" in vars(layer)) for layer in model.modules()]
        return modes, [value.clone() for value in (*model.state_dict().values(), torch.get_rng_state())]

    before = trace()
    if failing:
        model.decode_head.register_forward_hook(lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            sample(model)
    else:
        sample(model)
    after = trace()
    assert before[0] == after[0] and all(map(torch.equal, before[1], after[1], strict=True))


def test_layers_can_be_narrowed_but_not_to_nothing():
    model = build("gourmetnet")
    layers = sampler_of(model, layers=["*.layer[34].*"]).card.sampling.layers
    assert layers == ("backbone.layer3.dropout", "backbone.layer4.dropout")
    with pytest.raises(InputError, match="matches no dropout layer"):
        sampler_of(model, layers=["neck.*"])


def test_a_model_without_dropout_can_only_be_run_plainly():
    model = build("stock", decode_head=dict(FCN, dropout_ratio=0), auxiliary_head=dict(FCN, num_classes=5))
    assert sampler_of(model).card.sampling.mc_samples == 0
    with pytest.raises(InputError, match="no dropout to sample"):
        sampler_of(model, mc_samples=10)


def test_where_bfloat16_is_native_only_the_measured_families_take_it(monkeypatch):
    monkeypatch.setattr("mmfood.seg.sampler.has_bfloat16", lambda device: True)
    precisions = {name: sampler_of(build(name)).card.sampling.precision for name in ("gourmetnet", "timm", "stock")}
    assert precisions == dict(gourmetnet="bfloat16", timm="bfloat16", stock="float32")
