"""A small head that learns what sampling would add to a network's pass with dropout off."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmseg.models import EncoderDecoder
from torch import Tensor, nn

from mmfood.seg.photo_passes import pooled_features
from mmfood.seg.sampled_network import for_softmax
from mmfood.uncertainty.passes import tensors_in

_WIDTH = 48
_STAGES_READ = 4
_LEAST_DOUBT = 1e-3  # under a logarithm


class PlainPass(NamedTuple):
    logits: Tensor
    """[N, classes, h, w]"""
    maps: list[Tensor]
    """The backbone's stages and the decoder's last features, each [N, channels, ...]."""
    features: Tensor
    """[N, channels], for the test for unfamiliar photos."""


class Maps(NamedTuple):
    """An estimate's, as tensors."""

    probs: Tensor
    entropy: Tensor
    mutual_information: Tensor | None


def plain_pass(model: EncoderDecoder, inputs: Tensor) -> PlainPass:
    """A pass that also gives what a student reads."""
    stages, head = model.extract_feat(inputs), model.decode_head
    maps = [stage for stage in tensors_in(stages) if stage.ndim == 4][-_STAGES_READ:]
    with getattr(head, "conv_seg", head).register_forward_pre_hook(lambda _, given: maps.extend(tensors_in(given))):
        logits = for_softmax(head(stages))
    return PlainPass(logits, maps, pooled_features(stages))


def plain_maps(logits: Tensor) -> Maps:
    """From logits [..., classes]."""
    log_probs = logits.log_softmax(-1)
    probs = log_probs.exp()
    return Maps(probs, -(probs * log_probs).sum(-1), None)


class Student(nn.Module):
    """It corrects the logits, and gives the mutual information as a share of the entropy, which bounds it."""

    def __init__(self, example: PlainPass) -> None:
        super().__init__()
        classes = example.logits.shape[1]
        widths = [values.shape[1] for values in _inputs(example.logits, example.maps)]
        self.entries = nn.ModuleList(_layer(width, 1) for width in widths)
        self.body = nn.ModuleList([_layer(_WIDTH, 3), _layer(_WIDTH, 3, dilation=2)])
        self.output = nn.Conv2d(_WIDTH, classes + 2, 1)
        nn.init.zeros_(self.output.weight)
        self.output.bias = nn.Parameter(torch.zeros(classes + 2))
        self.share_by_entropy = nn.Parameter(torch.tensor([-3.0, 0.0, 0.0]))

    def forward(self, logits: Tensor, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The corrected logits [N, classes, h, w], and the logit of the share [N, 1, h, w]."""
        entered = [entry(values) for entry, values in zip(self.entries, _inputs(logits, maps), strict=True)]
        first, *others = (F.interpolate(values, logits.shape[2:], mode="bilinear") for values in entered)
        hidden = sum(others, first).relu()
        for layer in self.body:
            hidden = hidden + layer(hidden).relu()
        shift, sharpness, share = self.output(hidden).split([logits.shape[1], 1, 1], 1)
        return (logits - logits.amax(1, keepdim=True)) * sharpness.exp() + shift, share

    def information(self, share: Tensor, entropy: Tensor) -> Tensor:
        """The mutual information [...] at some pixels, from the second output of `forward` there."""
        # Across an outline the share changes faster than the head's coarse grid can follow, but as the entropy does.
        bias, by_logarithm, by_value = self.share_by_entropy
        return entropy * torch.sigmoid(
            share + bias + by_logarithm * (entropy + _LEAST_DOUBT).log() + by_value * entropy
        )


def _inputs(logits: Tensor, maps: Sequence[Tensor]) -> list[Tensor]:
    powers = (logits - logits.amax(1, keepdim=True)).exp()  # ONNX Runtime's softmax is slow along this axis.
    probs = powers / powers.sum(1, keepdim=True)
    doubt = 1 - probs.square().sum(1, keepdim=True)
    return [probs, torch.cat([doubt, (doubt + _LEAST_DOUBT).log()], 1), *maps]


def _layer(in_channels: int, kernel: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(
        in_channels, _WIDTH, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(_WIDTH))
