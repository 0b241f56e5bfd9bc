import copy

import pytest
import torch
from literal import gourmetnet_logits
from mmengine.logging import MessageHub
from mmengine.structures import PixelData

from mmfood import InputError
from mmfood.runtime.task import task_for
from mmfood.seg import BayesResNet, BayesResNetV1c, BayesTimmBackbone, FoodSegmentor, GourmetNetHead

# isort: split
from mmseg.models import EncoderDecoder, ResNet, ResNetV1c
from mmseg.structures import SegDataSample


@pytest.fixture(autouse=True)
def in_mmseg():
    with task_for("mmseg").scope():
        yield


@pytest.mark.parametrize(("classes", "parameters"), [(103, 6_307_547), (74, 6_281_076 + 257 * 74)])
def test_parameter_count(classes, parameters):
    assert sum(weight.numel() for weight in GourmetNetHead(num_classes=classes).parameters()) == parameters


@pytest.mark.parametrize("training", [True, False])
def test_the_head_equals_the_literal_one_with_its_gradients(training):
    fast = GourmetNetHead((6, 20), 16, (2, 4, 6), num_classes=5).double().train(training)
    literal = copy.deepcopy(fast)
    inputs = [torch.randn(3, *shape, dtype=torch.float64, requires_grad=True) for shape in ((6, 23, 30), (20, 6, 8))]
    direction, results = torch.randn(3, 5, 23, 30), []
    for head, logits in ((fast, fast(inputs)), (literal, gourmetnet_logits(literal, *inputs))):
        gradients = torch.autograd.grad((logits * direction).sum(), [*inputs, *head.parameters()])
        results.append([logits, *gradients, *head.buffers()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("ours", "stock"), [(BayesResNet, ResNet), (BayesResNetV1c, ResNetV1c)])
def test_backbones_are_mmsegs_with_dropout_after_each_stage(ours, stock):
    options = dict(depth=18, stem_channels=8, base_channels=8)
    bayesian, plain, photos = ours(**options, dropout=0.5), stock(**options), torch.randn(2, 3, 64, 64)
    plain.load_state_dict(bayesian.state_dict())
    plain.eval()
    torch.testing.assert_close(bayesian.eval()(photos), plain(photos))
    for name in bayesian.res_layers:
        getattr(bayesian, name).dropout.train()
    first, expected = bayesian(photos)[0], plain(photos)[0]
    assert ((first == 0) | torch.isclose(first, 2 * expected)).all()
    assert (first[expected > 0] == 0).float().mean() == pytest.approx(0.5, abs=0.05)


def test_a_timm_backbone_drops_where_the_config_says():
    backbone, photos = BayesTimmBackbone("convnext_atto", ["stages_2"]), torch.randn(1, 3, 64, 64)
    same = [torch.equal(first, second) for first, second in zip(backbone(photos), backbone(photos), strict=True)]
    assert same == [True, True, False, False]
    with pytest.raises(InputError, match=r"'layer1' is not in convnext_atto.*stages_0"):
        BayesTimmBackbone("convnext_atto", ["layer1"])


def tiny(kind, loss=(), **options):
    torch.manual_seed(0)
    head = dict(type="GourmetNetHead", in_channels=(8, 64), channels=16, num_classes=5)
    return kind(
        backbone=dict(type="BayesResNet", depth=18, stem_channels=8, base_channels=8, dropout=0),
        decode_head=dict(head, loss_decode=dict(loss, type="CrossEntropyLoss")),
        **options,
    )


def batch(ignoring):
    labels = torch.randint(5, (2, 1, 45, 61))
    labels[:, :, :9] = 255 if ignoring else 0
    return torch.randn(2, 3, 45, 61), [SegDataSample(gt_sem_seg=PixelData(data=mask)) for mask in labels]


@pytest.mark.parametrize("loss", [{}, dict(avg_non_ignore=True, loss_weight=0.4), dict(class_weight=[1, 2, 3, 4, 0.5])])
def test_the_loss_equals_mmsegs_with_its_gradients(loss):
    data, results = batch(ignoring="class_weight" not in loss), []  # MMSeg's class weights fail on 255.
    for model in (tiny(FoodSegmentor, loss), tiny(EncoderDecoder, loss)):
        value = model.loss(*data)["decode.loss_ce"]
        results.append([value, *torch.autograd.grad(value, list(model.decode_head.wasp.decoder.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("step", "power"), [(0, -0.5), (60, -0.2), (100, 0.0)])
def test_balance_weights_classes_by_their_share_and_fades(step, power):
    MessageHub.get_instance(f"step {step}").update_info_dict(dict(iter=step, max_iters=100))
    photos, samples = batch(ignoring=False)
    counts = torch.cat([sample.gt_sem_seg.data for sample in samples]).flatten().bincount()
    weighted = tiny(EncoderDecoder, dict(class_weight=(counts**power).tolist()))
    expected = weighted.loss(photos, samples)["decode.loss_ce"]
    assert tiny(FoodSegmentor, balance=0.5).loss(photos, samples)["decode.loss_ce"].item() == pytest.approx(
        expected.item(), rel=1e-4
    )
