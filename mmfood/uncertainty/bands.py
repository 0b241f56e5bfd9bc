"""Bilinear enlargement of class planes, a band of rows at a time, so that no big tensor ever exists."""

from collections.abc import Iterator
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

# On a CPU a band should stay in cache through all the steps that use it.
_BAND_ELEMENTS = {"cpu": 2**18}
_LARGE_BAND_ELEMENTS = 2**27


def linear_weights(source: int, target: int, align_corners: bool, device: torch.device) -> Tensor:
    """The matrix [target, source] that resizes one axis as `F.interpolate` does."""
    identity = torch.eye(source, device=device)[None]
    return F.interpolate(identity, target, mode="linear", align_corners=align_corners)[0].T


@lru_cache(maxsize=32)
def _bands(source: int, target: int, align_corners: bool, rows: int) -> list[tuple[slice, slice]]:
    used = linear_weights(source, target, align_corners, torch.device("cpu")) > 0
    bands = [slice(top, top + rows) for top in range(0, target, rows)]
    sources = [used[band].any(0).nonzero()[:, 0].tolist() for band in bands]
    return [(band, slice(needed[0], needed[-1] + 1)) for band, needed in zip(bands, sources, strict=True)]


def widen(planes: Tensor, width: int, align_corners: bool) -> Tensor:
    """Enlarge [N, C, h, w] along its rows only, giving float32 [N, h, width, C]."""
    planes = planes.float().contiguous(memory_format=torch.channels_last)
    wide = F.interpolate(planes, (planes.shape[2], width), mode="bilinear", align_corners=align_corners)
    return wide.permute(0, 2, 3, 1).contiguous()


def row_bands(wide: Tensor, height: int, align_corners: bool) -> Iterator[tuple[slice, slice, Tensor]]:
    """Split the enlargement of `wide` [N, h, W, C] to `height` into bands.

    Yields the band's rows, the source rows that it needs, and the weights [rows, source rows].
    """
    budget = _BAND_ELEMENTS.get(wide.device.type, _LARGE_BAND_ELEMENTS)
    rows = max(1, budget // wide[:, 0].numel())
    weights = linear_weights(wide.shape[1], height, align_corners, wide.device)
    for band, source in _bands(wide.shape[1], height, align_corners, rows):
        yield band, source, weights[band, source]


def mix_rows(weights: Tensor, rows: Tensor) -> Tensor:
    """Combine rows [N, k, W, C] by weights [r, k], giving [N, r, W, C]."""
    return torch.unflatten(weights @ rows.flatten(2), 2, rows.shape[2:])
