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
    return (weights @ rows.flatten(2)).unflatten(2, rows.shape[2:])


def _neighbours(source: int, target: int, align_corners: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each target position, the source index before it and the weight of the one after."""
    indices = torch.arange(source, dtype=torch.float64)[None, None]
    position = F.interpolate(indices, target, mode="linear", align_corners=align_corners)[0, 0]
    return position.long().to(device), position.frac().float().to(device)


def enlarged_argmax(scores: Tensor, size: tuple[int, int], align_corners: bool = False) -> Tensor:
    """The best class [height, width] after enlarging scores [H, W, C] bilinearly to `size`.

    Where four neighbours agree, so does every point between them. Only the rest is interpolated.
    """
    best = scores.argmax(-1).to(torch.uint8 if scores.shape[-1] <= 256 else torch.int32)
    if best.shape == size:
        return best
    (top, down), (left, across) = (
        _neighbours(source, target, align_corners, scores.device)
        for source, target in zip(best.shape, size, strict=True)
    )
    last_row, last_column = best.shape[0] - 1, best.shape[1] - 1
    below = torch.cat([best[1:], best[-1:]])
    disputed = best != below
    for row in (best, below):
        disputed[:, :-1] |= row[:, 1:] != best[:, :-1]
    mask = best[:, left][top]
    disputed = disputed[:, left]
    budget = 4 * _BAND_ELEMENTS.get(scores.device.type, _LARGE_BAND_ELEMENTS // 16)
    band_rows = max(1, budget // size[1])
    for start in range(0, size[0], band_rows):
        for pixels in disputed[top[start : start + band_rows]].nonzero().split(budget // scores.shape[-1]):
            y, x = pixels[:, 0] + start, pixels[:, 1]
            columns = left[x], (left[x] + 1).clamp(max=last_column)
            upper, lower = (
                scores[row, columns[0]].lerp_(scores[row, columns[1]], across[x, None])
                for row in (top[y], (top[y] + 1).clamp(max=last_row))
            )
            mask[y, x] = upper.lerp_(lower, down[y, None]).argmax(-1).to(mask.dtype)
    return mask
