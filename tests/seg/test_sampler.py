import copy
import itertools

import pytest
import torch
from literal import algorithm_1
from mmengine.config import ConfigDict
from torch import nn

from mmfood import InputError
from mmfood.apis.plugins import plugin_scope
from mmfood.seg import MCSampler, fusion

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
    with plugin_scope("mmseg"):
        model = MODELS.build(cfg)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):  # Statistics that folding could get wrong.
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.3, 0.8)
            nn.init.normal_(layer.bias, 0, 0.2)
    with torch.no_grad():
        model.decode_head(model.extract_feat(torch.randn(8, 3, 40, 52)))
    return model


def sample(model, photo=PHOTO, **options):
    sampler = MCSampler(model, **dict(samples=12, precision="float32") | options)
    return sampler(photo, SegDataSample(metainfo=dict(ori_shape=(80, 90))), dropout_off=True)


def stock_logits(model):
    inputs = model.data_preprocessor(dict(inputs=[PHOTO]))["inputs"]
    with torch.no_grad():
        return model.inference(inputs, [dict(ori_shape=(80, 90), img_shape=inputs.shape[2:])])[0]


@pytest.mark.parametrize("stratified", [True, False])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_sampler_equals_algorithm_1_given_the_same_masks(name, stratified):
    model = build(name).eval()
    result = sample(model, stratified=stratified, chunk_size=5)
    masks = MCSampler(model, 12, stratified=stratified).masks_for(PHOTO)
    torch.testing.assert_close(
        result.dropout_off.probs.permute(2, 0, 1), stock_logits(model).softmax(0), atol=1e-4, rtol=0
    )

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
    ours = result.posterior
    assert information.max() > 1e-5
    torch.testing.assert_close(
        [ours.probs.permute(2, 0, 1), ours.entropy, ours.mutual_information],
        [probs, entropy, information],
        atol=5e-5,
        rtol=0,
        check_dtype=False,
    )
    planes = torch.nn.functional.interpolate(probs[None], (80, 90), mode="bilinear")[0]
    assert (result.mask == planes.argmax(0)).float().mean() > 0.999


def test_the_path_without_onednn_gives_the_same(monkeypatch):
    model = build("gourmetnet")
    expected = sample(model).posterior.probs
    monkeypatch.setattr(fusion, "_HAS_ONEDNN", False)
    torch.testing.assert_close(sample(model).posterior.probs, expected, atol=1e-4, rtol=0)


def test_results_follow_from_the_seed_and_the_photo_alone():
    model = build("gourmetnet")
    expected = sample(model, chunk_size=1).posterior.probs
    sampler, meta = (
        MCSampler(model, 12, chunk_size=7, precision="float32"),
        SegDataSample(metainfo=dict(ori_shape=(9, 9))),
    )
    sampler(PHOTO.flip(1), meta)
    torch.testing.assert_close(sampler(PHOTO, meta).posterior.probs, expected, atol=1e-5, rtol=0)
    assert (sample(model, seed=1).posterior.probs - expected).abs().max() > 1e-3


def test_the_prefix_runs_once(monkeypatch):
    model, calls = build("stock"), []
    monkeypatch.setattr(nn.MaxPool2d, "forward", lambda _, features: calls.append(1) or features[..., ::2, ::2])
    sample(model, chunk_size=2)
    assert len(calls) == 1


@pytest.mark.parametrize("failing", [False, True])
@pytest.mark.parametrize("name", ["gourmetnet", "stock"])
def test_sampling_leaves_no_trace(name, failing):
    model = build(name)
    model.backbone.layer2.eval()

    def trace():
        modes = [(layer.training, "forward" in vars(layer)) for layer in model.modules()]
        return modes, [value.clone() for value in (*model.state_dict().values(), torch.get_rng_state())]

    before = trace()
    if failing:
        model.decode_head.register_forward_hook(lambda *_: torch.rand(1).item() / 0)
        with pytest.raises(ZeroDivisionError):
            sample(model)
    else:
        sample(model)
    after = trace()
    assert before[0] == after[0] and all(map(torch.equal, before[1], after[1]))


def test_layers_can_be_narrowed_but_not_to_nothing():
    model = build("gourmetnet")
    assert MCSampler(model, layers=["*.layer[34].*"]).settings["layers"] == [
        "backbone.layer3.dropout",
        "backbone.layer4.dropout",
    ]
    with pytest.raises(InputError, match="matches no dropout layer"):
        MCSampler(model, layers=["neck.*"])


def test_a_model_without_dropout_can_only_be_run_plainly():
    model = build("stock", decode_head=dict(FCN, dropout_ratio=0), auxiliary_head=dict(FCN, num_classes=5))
    assert MCSampler(model).samples == 0
    with pytest.raises(InputError, match="no dropout to sample"):
        MCSampler(model, 10)


def test_unknown_models_stay_in_float32():
    assert MCSampler(build("stock")).precision == "float32"
