"""Names each patch of a frozen backbone, with dropout, and has the guide draw the outlines."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmfood.answers.familiarity import COLOUR_CHANNELS
from mmfood.seg.backbones import checked_dropout
from mmfood.seg.frozen.descriptions import describe, fit_to_patches
from mmfood.seg.frozen.examples import PatchExamples
from mmfood.seg.frozen.guide import OutlineGuide, enlarge

_FEATURE_NOISE = 0.2  # The share of a description that training hides. It matters most with few photos.
_SMALLEST_PROBABILITY = 1e-8


class Patches(NamedTuple):
    """All that the head needs of some photos, before any dropout."""

    descriptions: Tensor
    """[N, h, w, channels]: each patch's features and colour."""
    guide: Tensor
    """[N, h, w, cells, 9], for `enlarge`."""


@MODELS.register_module()
class PatchHead(BaseDecodeHead):
    """Takes the outputs of a `FrozenViT`.

    Args:
        in_channels: The width of its features.
        channels: The width of the last hidden layer. The first is twice as wide.
        dropout: After both hidden layers.
    """

    def __init__(self, in_channels: int, channels: int = 128, dropout: float = 0.1, **kwargs: object) -> None:
        super().__init__(in_channels, channels, **dict(dropout_ratio=0, init_cfg=None) | kwargs)
        self.entry = _hidden_layer(in_channels + COLOUR_CHANNELS, 2 * channels)
        self.entry_dropout = checked_dropout(dropout)
        self.hidden = _hidden_layer(2 * channels, channels)
        self.hidden_dropout = checked_dropout(dropout)
        self.guide = OutlineGuide(in_channels)
        self.examples = PatchExamples(self.out_channels, in_channels + COLOUR_CHANNELS)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """The logarithm of each cell's probabilities [N, classes, 7h, 7w], which serves MMSeg as logits."""
        patches = self.look_at(inputs)
        probs = self.logits_of(patches.descriptions).softmax(-1)
        return enlarge(probs, patches.guide).clamp(min=_SMALLEST_PROBABILITY).log()

    def look_at(self, inputs: Sequence[Tensor]) -> Patches:
        photos, features = inputs
        photos = fit_to_patches(photos, features)
        return Patches(describe(photos, features), self.guide(photos, features))

    def logits_of(self, descriptions: Tensor) -> Tensor:
        """Float32 logits [..., classes] of patches [..., channels]."""
        return self.decide(self.entry(F.dropout(descriptions, _FEATURE_NOISE, self.training)))

    def decide(self, entered: Tensor) -> Tensor:
        """The part of `logits_of` that has dropout, from the output of `entry`."""
        hidden = self.hidden_dropout(self.hidden(self.entry_dropout(entered)))
        # Logits rounded to bfloat16 would show up as mutual information.
        with torch.autocast(hidden.device.type, enabled=False):
            return F.linear(hidden.float(), self.conv_seg.weight.flatten(1), self.conv_seg.bias)


def _hidden_layer(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, channels), nn.LayerNorm(channels), nn.ReLU(inplace=True))
