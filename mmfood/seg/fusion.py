"""A copy of a segmentor for inference, with BatchNorm, ReLU and residual sums folded into convolutions."""

import copy
from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from mmseg.models import EncoderDecoder
from mmseg.models.backbones.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmfood.runtime.upstream.torch_private import Convolution, Geometry, can_fuse, is_batch_norm


class FusedConv(nn.Module):
    """relu(norm(conv(x)) + residual), computed in `dtype`."""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d | None, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        weight, bias = conv.weight, conv.bias
        if norm is not None:
            assert norm.running_mean is not None and norm.running_var is not None
            statistics = norm.running_mean, norm.running_var, norm.eps
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)
        convolution = Convolution(
            weight.detach().to(dtype, memory_format=torch.channels_last),
            None if bias is None else bias.detach().to(dtype),
            Geometry(list(map(int, conv.padding)), list(conv.stride), list(conv.dilation), conv.groups),
            relu,
        )
        self._convolve = convolution.fused if weight.is_cpu and can_fuse(dtype) else convolution.plain
        self._dtype = dtype

    def forward(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        return self._convolve(self._laid_out(features), None if residual is None else self._laid_out(residual))

    def _laid_out(self, features: Tensor) -> Tensor:
        return features.to(self._dtype, memory_format=torch.channels_last)


class FusedBlock(nn.Module):
    """A ResNet block of either kind."""

    def __init__(self, block: BasicBlock | Bottleneck, dtype: torch.dtype) -> None:
        super().__init__()
        convs = [FusedConv(conv, norm, True, dtype) for conv, norm in _block_layers(block)]
        self.body, self.last = nn.Sequential(*convs[:-1]), convs[-1]
        self.shortcut = nn.Identity() if block.downsample is None else _fuse(block.downsample, dtype)

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = self.last(self.body(features), self.shortcut(features))
        return summed


def inference_copy(model: EncoderDecoder, dtype: torch.dtype, fused_parts: Sequence[str]) -> EncoderDecoder:
    """An eval-mode twin that shares the model's tensors and never writes to them.

    The children that `fused_parts` names are fused, and compute in `dtype`.
    """
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    twin = copy.deepcopy(model, shared)
    twin.eval()
    with torch.no_grad():
        for name in fused_parts:
            setattr(twin, name, _fuse(getattr(twin, name), dtype))
    if "decode_head" in fused_parts:
        # Logits rounded to 8 bits would show up as mutual information.
        twin.decode_head.conv_seg = FusedConv(twin.decode_head.conv_seg, None, False, torch.float32)
    return twin


def _block_layers(block: BasicBlock | Bottleneck) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    numbers = (1, 2, 3) if isinstance(block, Bottleneck) else (1, 2)
    return [(getattr(block, f"conv{number}"), getattr(block, f"norm{number}")) for number in numbers]


def _foldable(conv: nn.Module, norm: nn.Module | None) -> bool:
    plain = type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return plain and is_batch_norm(norm) and getattr(norm, "track_running_stats", False)


def _fuse(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    if type(module) in (BasicBlock, Bottleneck):
        if not getattr(module, "with_plugins", False) and all(_foldable(*pair) for pair in _block_layers(module)):
            return FusedBlock(module, dtype)
    elif type(module) is ConvModule:
        if fused := _fused_conv_module(module, dtype):
            return fused
    elif type(module) is nn.Sequential:
        _fuse_neighbours(module, dtype)
    for name, inner in module.named_children():
        setattr(module, name, _fuse(inner, dtype))
    return module


def _fused_conv_module(module: ConvModule, dtype: torch.dtype) -> FusedConv | None:
    relu = module.with_activation and type(module.activate) is nn.ReLU
    plain = module.order == ("conv", "norm", "act") and not module.with_explicit_padding
    if plain and relu == module.with_activation and _foldable(module.conv, module.norm):
        return FusedConv(module.conv, module.norm, relu, dtype)
    return None


def _fuse_neighbours(layers: nn.Sequential, dtype: torch.dtype) -> None:
    for index in range(len(layers) - 1):
        if _foldable(layers[index], layers[index + 1]):
            relu = index + 2 < len(layers) and type(layers[index + 2]) is nn.ReLU
            layers[index] = FusedConv(layers[index], layers[index + 1], relu, dtype)  # type: ignore[arg-type]
            for absorbed in range(index + 1, index + 2 + relu):
                layers[absorbed] = nn.Identity()
