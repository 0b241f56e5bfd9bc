"""A copy of a segmentor for inference, with BatchNorm, ReLU and residual sums folded into convolutions."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.models.backbones.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils.fusion import fuse_conv_bn_weights

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_convolution_pointwise")


class FusedConv(nn.Module):
    """relu(norm(conv(x)) + residual), which on a CPU is one oneDNN call on pre-packed weights."""

    def __init__(self, conv: Any, norm: Any, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        weight, bias = conv.weight, conv.bias
        if norm is not None:
            statistics = norm.running_mean, norm.running_var, norm.eps
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)
        self._weight = weight.detach().to(dtype, memory_format=torch.channels_last)
        self._geometry = list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups
        self._relu, self._dtype, self._onednn = relu, dtype, _HAS_ONEDNN and weight.is_cpu
        self._bias = None if bias is None else bias.detach().to(dtype)

    def forward(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        features = features.to(self._dtype, memory_format=torch.channels_last)
        if not self._onednn:
            padding, stride, dilation, groups = self._geometry
            with torch.autocast(features.device.type, enabled=False):
                out = F.conv2d(features, self._weight, self._bias, stride, padding, dilation, groups)
            out = out if residual is None else out.add_(residual)
            return out.relu_() if self._relu else out
        onednn = torch.ops.mkldnn
        if not self._weight.is_mkldnn:
            self._weight = onednn._reorder_convolution_weight(self._weight, *self._geometry, features.shape)
        layer = self._weight, self._bias, *self._geometry
        if residual is None:
            return onednn._convolution_pointwise(features, *layer, "relu" if self._relu else "none", [], "")
        residual = residual.to(self._dtype, memory_format=torch.channels_last)
        return onednn._convolution_pointwise.binary(features, residual, *layer, "add", 1.0, "relu", [], "")


class FusedBlock(nn.Module):
    """A ResNet block of either kind."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        convs = [FusedConv(conv, norm, True, dtype) for conv, norm in _block_layers(block)]
        self.body, self.last = nn.Sequential(*convs[:-1]), convs[-1]
        self.shortcut = nn.Identity() if block.downsample is None else _fuse(block.downsample, dtype)

    def forward(self, features: Tensor) -> Tensor:
        return self.last(self.body(features), self.shortcut(features))


def inference_copy(model: nn.Module, dtype: torch.dtype, fused_parts: Sequence[str]) -> Any:
    """An eval-mode twin that shares the model's tensors and never writes to them.

    The children that `fused_parts` names are fused, and compute in `dtype`.
    """
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    twin: Any = copy.deepcopy(model, shared)
    twin.eval()
    with torch.no_grad():
        for name in fused_parts:
            setattr(twin, name, _fuse(getattr(twin, name), dtype))
    if "decode_head" in fused_parts:
        # Logits rounded to 8 bits would show up as mutual information.
        twin.decode_head.conv_seg = FusedConv(twin.decode_head.conv_seg, None, False, torch.float32)
    return twin


def _block_layers(block: Any) -> list[tuple[nn.Module, nn.Module]]:
    numbers = (1, 2, 3) if isinstance(block, Bottleneck) else (1, 2)
    return [(getattr(block, f"conv{number}"), getattr(block, f"norm{number}")) for number in numbers]


def _foldable(conv: nn.Module, norm: nn.Module | None) -> bool:
    plain = type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return plain and isinstance(norm, _BatchNorm) and norm.track_running_stats


def _fuse(module: Any, dtype: torch.dtype) -> nn.Module:
    if type(module) in (BasicBlock, Bottleneck):
        if not getattr(module, "with_plugins", False) and all(_foldable(*pair) for pair in _block_layers(module)):
            return FusedBlock(module, dtype)
    elif type(module) is ConvModule:
        relu = module.with_activation and type(module.activate) is nn.ReLU
        plain = module.order == ("conv", "norm", "act") and not module.with_explicit_padding
        if plain and relu == module.with_activation and _foldable(module.conv, module.norm):
            return FusedConv(module.conv, module.norm, relu, dtype)
    elif type(module) is nn.Sequential:
        for index in range(len(module) - 1):
            if _foldable(module[index], module[index + 1]):
                relu = index + 2 < len(module) and type(module[index + 2]) is nn.ReLU
                module[index] = FusedConv(module[index], module[index + 1], relu, dtype)
                for absorbed in range(index + 1, index + 2 + relu):
                    module[absorbed] = nn.Identity()
    for name, inner in module.named_children():
        setattr(module, name, _fuse(inner, dtype))
    return module
