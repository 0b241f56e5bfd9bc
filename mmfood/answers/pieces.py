"""The connected pieces of a mask, and the patch features under one."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmfood.answers.arrays import dot
from mmfood.data.classes import IGNORE
from mmfood.data.masks import pixel_counts

SPECK_SHARE = 0.003
"""A piece that covers less of the photo is no serving."""


class Pixels(NamedTuple):
    """Where a piece lies. It indexes a map [H, W]."""

    rows: np.ndarray
    columns: np.ndarray


def pieces_of(region: np.ndarray, least_share: float = SPECK_SHARE) -> Iterator[Pixels]:
    """The connected pieces of a boolean map [H, W] that cover at least this share of it."""
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(region).view(np.uint8))
    for number in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= least_share * region.size) + 1:
        left, top, width, height, _ = boxes[number]
        rows, columns = np.nonzero(numbers[top : top + height, left : left + width] == number)
        yield Pixels(rows + top, columns + left)


def servings_in(mask: np.ndarray) -> Iterator[tuple[int, Pixels]]:
    """The class and the pixels of each piece of food in class ids [H, W], without the specks."""
    large_enough = pixel_counts(mask)[1:IGNORE] >= SPECK_SHARE * mask.size
    for class_id in (np.flatnonzero(large_enough) + 1).tolist():
        yield from ((class_id, pixels) for pixels in pieces_of(mask == class_id))


def pooled(patches: np.ndarray, pixels: Pixels, shape: tuple[int, ...]) -> np.ndarray:
    """The mean [channels] of features [h, w, channels] under a piece of a map of this shape.

    A patch counts by the square of how much the piece covers of it, since one on the rim also shows other things.
    """
    height, width = patches.shape[:2]
    patch_of_pixel = pixels.rows * height // shape[0] * width + pixels.columns * width // shape[1]
    weights = np.bincount(patch_of_pixel, minlength=height * width).astype(np.float32) ** 2
    return np.asarray(dot(patches.reshape(height * width, -1).T, weights) / weights.sum())


def majority(labels: np.ndarray, pixels: Pixels) -> int:
    return int(np.bincount(labels[pixels]).argmax())
