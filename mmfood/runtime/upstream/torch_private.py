"""PyTorch's private calls. Each is checked before use, and has a plain path to fall back on."""

from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def cpu_has_bfloat16() -> bool:
    """Whether bfloat16 is native on this CPU. Where PyTorch can't tell, float32 is the safe answer."""
    is_supported = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return bool(is_supported and torch.backends.mkldnn.is_available() and is_supported())


def is_batch_norm(module: nn.Module | None) -> bool:
    """mmengine turns SyncBatchNorm into a class of its own, which shares only the private base."""
    return isinstance(module, getattr(nn.modules.batchnorm, "_BatchNorm", nn.BatchNorm2d))


class Geometry(NamedTuple):
    """A convolution's, in oneDNN's order."""

    padding: list[int]
    stride: list[int]
    dilation: list[int]
    groups: int


class Convolution:
    """conv(x), then an optional residual sum and ReLU. On a CPU this is one oneDNN call on packed weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool) -> None:
        self._weight, self._bias, self._geometry, self._relu = weight, bias, geometry, relu
        self._packed_for: torch.Size | None = None

    def plain(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        padding, stride, dilation, groups = self._geometry
        with torch.autocast(features.device.type, enabled=False):
            out = F.conv2d(features, self._weight, self._bias, stride, padding, dilation, groups)
        if residual is not None:
            out.add_(residual)
        return out.relu_() if self._relu else out

    def fused(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        """Only where `can_fuse`, and never mixed with `plain`. A residual sum always has its ReLU."""
        onednn, weight = torch.ops.mkldnn, self._weight
        if features.shape != self._packed_for:
            # The best packing depends on the input, and another costs a slow reordering in every call.
            # Threads that race here store the same numbers.
            weight = onednn._reorder_convolution_weight(weight.to_dense(), *self._geometry, features.shape)
            self._weight, self._packed_for = weight, features.shape
        layer = weight, self._bias, *self._geometry
        if residual is None:
            out: Tensor = onednn._convolution_pointwise(features, *layer, "relu" if self._relu else "none", [], "")
        else:
            out = onednn._convolution_pointwise.binary(features, residual, *layer, "add", 1.0, "relu", [], "")
        return out


@cache
def can_fuse(dtype: torch.dtype) -> bool:
    """Whether `Convolution.fused` runs on this CPU, and gives what `plain` does."""
    if dtype == torch.bfloat16 and not cpu_has_bfloat16():
        return False
    generator = torch.Generator().manual_seed(0)

    def whole_numbers(*shape: int) -> Tensor:  # Their sums are exact in any precision.
        return torch.randint(-2, 3, shape, generator=generator).to(dtype, memory_format=torch.channels_last)

    weight, features, residual = whole_numbers(4, 2, 3, 3), whole_numbers(2, 4, 6, 6), whole_numbers(2, 4, 3, 3)
    layer = Convolution(weight, torch.ones(4, dtype=dtype), Geometry([2, 2], [2, 2], [2, 2], 2), relu=True)
    # The second batch is larger, so the weights are packed again.
    expected = layer.plain(features[:1]), layer.plain(features, residual)
    try:
        found = layer.fused(features[:1]), layer.fused(features, residual)
    except AttributeError, RuntimeError, TypeError:
        return False
    return all(map(torch.equal, found, expected, strict=True))
