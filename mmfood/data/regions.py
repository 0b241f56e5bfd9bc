"""Regions as COCO measures them: a polygon runs along the pixels' edges, and holds those whose centre is inside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from mmfood.data.photos import Size

Runs = Mapping[str, Any]
"""COCO's run lengths, column by column: `size` as [height, width], and `counts` as a list or a string."""


@dataclass(frozen=True)
class Region:
    """Either `polygons` or `runs`."""

    label: str
    polygons: tuple[np.ndarray, ...] = ()
    """Each has points [N, 2] as x, y."""
    runs: Runs | None = None
    in_shares: bool = False
    """Whether the points are shares of the photo's sides, and not pixels."""
    layer: int = 0
    """Higher ones cover lower ones."""

    def pixels(self, size: Size) -> tuple[tuple[slice, slice], np.ndarray]:
        """Its box on a photo of that size, and its boolean pixels in there."""
        if self.runs is not None:
            runs = _compressed(self.runs, size)
            left, top, width, height = map(int, coco_mask.toBbox(runs))
            box = np.s_[top : top + height, left : left + width]
            return box, coco_mask.decode(runs)[box] > 0
        # Drawn in its box alone, which is much smaller than the photo.
        polygons = [points * size for points in self.polygons] if self.in_shares else self.polygons
        points = np.concatenate(polygons)
        left, top = (min(max(int(lowest) - 1, 0), side - 1) for lowest, side in zip(points.min(0), size, strict=True))
        right, bottom = (min(max(int(highest) + 2, 1), side) for highest, side in zip(points.max(0), size, strict=True))
        shifted = [(points - (left, top)).ravel().tolist() for points in polygons]
        runs = coco_mask.merge(coco_mask.frPyObjects(shifted, bottom - top, right - left))
        return np.s_[top:bottom, left:right], coco_mask.decode(runs).view(bool)

    def content(self) -> tuple[object, ...]:
        return self.label, self.layer, self.runs, *(points.tobytes() for points in self.polygons)


def _compressed(runs: Runs, size: Size) -> Runs:
    width, height = size
    if list(runs["size"]) != [height, width]:
        raise ValueError(f"a region's size {runs['size']} is not the photo's [{height}, {width}]")
    if not isinstance(runs["counts"], list):
        return runs
    if sum(runs["counts"]) != height * width:
        raise ValueError("a region's run lengths don't add up to the photo's pixels")
    return dict(coco_mask.frPyObjects(runs, height, width))


def paint_regions(regions: Sequence[Region], class_ids: Sequence[int], size: Size) -> np.ndarray:
    """Class ids [height, width], with higher layers and then smaller regions on top."""
    mask = np.zeros(size[::-1], np.uint8)
    drawn = [region.pixels(size) for region in regions]
    depths = [(region.layer, -np.count_nonzero(pixels)) for region, (_, pixels) in zip(regions, drawn, strict=True)]
    for index in sorted(range(len(regions)), key=depths.__getitem__):
        box, pixels = drawn[index]
        np.copyto(mask[box], class_ids[index], where=pixels)
    return mask


def runs_of(pixels: np.ndarray) -> Runs:
    """The run lengths of boolean pixels [height, width]."""
    return dict(coco_mask.encode(np.asfortranarray(pixels).view(np.uint8)))
