"""GourmetNet's head (Sharma, Artacho and Savakis, 2021): two attention gates and WASPv2.

The paper's network enlarges the deepest features to stride 4 and gates them there. Everything that
reads that tensor is linear in it, so this head never builds it, and gives the same result.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule, build_norm_layer
from mmengine.config import ConfigDict
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmfood.uncertainty.bands import linear_weights

_BATCH_NORM = dict(type="BN")


def _conv_bn_relu(norm_cfg: ConfigDict) -> Callable[..., nn.Module]:
    return partial(ConvModule, norm_cfg=norm_cfg)


@MODELS.register_module()
class ChannelAttention(nn.Module):
    """A gate [N, channels, 1, 1] in 0..1, from deep features [N, in_channels, h, w]."""

    def __init__(self, in_channels: int, channels: int, norm_cfg: ConfigDict = _BATCH_NORM) -> None:
        super().__init__()
        block = _conv_bn_relu(norm_cfg)
        self.project = nn.Conv2d(in_channels, 2 * channels, 1, bias=False)
        self.squeeze = block(2 * channels, channels, 1)
        self.gate = block(channels, channels, 1, act_cfg=None)

    def forward(self, deep: Tensor) -> Tensor:
        pooled = self.project(deep.mean((2, 3), keepdim=True))
        return torch.sigmoid(self.gate(self.squeeze(pooled)))


@MODELS.register_module()
class SpatialAttention(nn.Module):
    """A gate [N, 1, H, W] in 0..1, from shallow features [N, channels, H, W]."""

    def __init__(self, channels: int, norm_cfg: ConfigDict = _BATCH_NORM) -> None:
        super().__init__()
        block = _conv_bn_relu(norm_cfg)
        self.squeeze = block(channels, channels // 2, 1)
        self.gate = block(2, 1, 5, padding=2, act_cfg=None)

    def forward(self, shallow: Tensor) -> Tensor:
        squeezed = self.squeeze(shallow)
        pooled = torch.cat([squeezed.amax(1, keepdim=True), squeezed.mean(1, keepdim=True)], 1)
        return torch.sigmoid(self.gate(pooled))


@MODELS.register_module()
class WASPv2(nn.Module):
    """A waterfall of dilated convolutions on the gated deep features, and the decoder after it."""

    def __init__(
        self,
        in_channels: int,
        channels: int,
        dilations: Sequence[int] = (6, 12, 18),
        norm_cfg: ConfigDict = _BATCH_NORM,
    ) -> None:
        super().__init__()
        block = _conv_bn_relu(norm_cfg)
        self.entry = nn.Conv2d(in_channels, channels, 1, bias=False)
        self.entry_norm = build_norm_layer(norm_cfg, channels)[1]
        self.waterfall = nn.ModuleList(block(channels, channels, 3, padding=d, dilation=d) for d in dilations)
        self.pooled = block(in_channels, channels, 1)
        self.merge = block((len(dilations) + 2) * channels, channels, 1)
        self.skip = block(channels, channels // 8, 1)
        self.decoder = nn.Sequential(
            block(channels + channels // 8, channels, 3, padding=1), block(channels, channels, 3, padding=1)
        )

    def forward(self, deep: Tensor, gate: Tensor, low: Tensor) -> Tensor:
        """Features [N, channels, H, W], from deep [N, C, h, w], gate [N, 1, H, W] and low [N, channels, H, W]."""
        entry = F.interpolate(self.entry(deep), gate.shape[2:], mode="bilinear", align_corners=True)
        branches = [self.entry_norm(entry * gate).relu_()]
        for conv in self.waterfall:
            branches.append(conv(branches[-1]))
        pooled = self.pooled(_gated_mean(deep, gate))
        # `cat` keeps the fast channels-last layout only if every part has it.
        branches.append(pooled.expand_as(entry).contiguous(memory_format=torch.channels_last))
        merged = self.merge(torch.cat(branches, 1))
        decoded: Tensor = self.decoder(torch.cat([merged, self.skip(low)], 1))
        return decoded


def _gated_mean(deep: Tensor, gate: Tensor) -> Tensor:
    """The mean [N, C, 1, 1] of `deep` enlarged and times `gate`, by shrinking the gate instead."""
    rows, columns = (
        linear_weights(deep.shape[axis], gate.shape[axis], True, deep.device).to(gate.dtype) for axis in (2, 3)
    )
    weights = (rows.T @ gate @ columns) / gate[0].numel()
    return (weights.flatten(2) @ deep.flatten(2).mT).mT[..., None]


@MODELS.register_module()
class GourmetNetHead(BaseDecodeHead):
    """Logits at stride 4, from the backbone's first and last stages.

    Args:
        in_channels: The widths of those two stages.
        channels: The head's width; 256 in the paper.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (256, 2048),
        channels: int = 256,
        dilations: Sequence[int] = (6, 12, 18),
        **kwargs: object,
    ) -> None:
        defaults = dict(in_index=(0, -1), dropout_ratio=0, align_corners=True, norm_cfg=_BATCH_NORM, init_cfg=None)
        super().__init__(in_channels, channels, input_transform="multiple_select", **defaults | kwargs)
        shallow_channels, deep_channels = in_channels
        self.low = ConvModule(shallow_channels, channels, 3, padding=1, norm_cfg=self.norm_cfg)
        self.channel_attention = ChannelAttention(deep_channels, channels, self.norm_cfg)
        self.spatial_attention = SpatialAttention(channels, self.norm_cfg)
        self.wasp = WASPv2(deep_channels, channels, dilations, self.norm_cfg)
        # From MMSeg's near-zero start, every channel first learns to say "background", and foods take long
        # to part. So the output layer keeps PyTorch's wider start, and its bias knows the background.
        nn.init.constant_(self.conv_seg.bias[:1], math.log(4 * self.out_channels))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        shallow, deep = self._transform_inputs(inputs)
        low = self.low(shallow)
        features = self.wasp(deep, self.spatial_attention(low), low * self.channel_attention(deep))
        logits: Tensor = self.cls_seg(features)
        return logits
