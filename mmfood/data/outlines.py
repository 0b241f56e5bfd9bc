"""From a mask to polygons that a person can edit: few points, and each hole kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from mmfood.data.masks import pixel_counts
from mmfood.data.photos import Size
from mmfood.data.regions import Region, paint_regions
from mmfood.data.shapes import Outline

_LEAST_OVERLAP = 0.99  # The IoU of each polygon with the piece that it outlines.
_SPECKS_SHARE = 0.002  # Of a class's area. Its smallest pieces and holes are dropped, up to this much.
# How far a polygon may stray, as a share of the square root of its area. The largest that keeps the overlap is taken.
_TOLERANCES = (0.04, 0.028, 0.02, 0.014, 0.01, 0.007, 0.005, 0.0035, 0.0025, 0.001, 0)


@dataclass(frozen=True)
class Convention:
    """Where a format's polygon lies: through the centres of a piece's outer pixels, or along their edges."""

    along_edges: bool
    fill: Callable[[np.ndarray, Size], np.ndarray]
    """The pixels [height, width] that a polygon [N, 2] holds."""


def _fill_as_labelme(points: np.ndarray, size: Size) -> np.ndarray:
    image = Image.new("L", size)
    Outline("", points).draw(image, 1)
    return np.asarray(image)


def _fill_as_coco(points: np.ndarray, size: Size) -> np.ndarray:
    return paint_regions([Region("", (points,))], [1], size)


LABELME = Convention(False, _fill_as_labelme)
COCO = Convention(True, _fill_as_coco)


@dataclass(frozen=True)
class Piece:
    class_id: int
    points: np.ndarray
    """[N, 2] as x, y. A cut of no width leads to each hole and back, since neither format has holes."""
    area: int
    """In pixels."""


def outline_pieces(mask: np.ndarray, convention: Convention) -> list[Piece]:
    """Each connected piece of each class but the background, largest first, so that later ones lie on top."""
    pieces = []
    for class_id in np.flatnonzero(pixel_counts(mask)[1:]) + 1:
        for corner, pixels in _pieces_of((mask == class_id).view(np.uint8)):
            pieces.append(Piece(int(class_id), _polygon(pixels, convention) + corner, int(pixels.sum())))
    return sorted(pieces, key=lambda piece: -piece.area)


def edge_rings(pixels: np.ndarray) -> list[np.ndarray]:
    """The outer ring [N, 2] of one connected piece [h, w], then those of its holes, within a pixel of its edges."""
    outer_first = sorted(_rings(pixels, along_edges=True), key=cv2.contourArea, reverse=True)
    return [_simplified(ring, 0.8) for ring in outer_first]


def _pieces_of(food: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The top left corner (x, y) of each piece's box, and its pixels [h, w] there."""
    left, top, width, height = cv2.boundingRect(food)
    food = np.ascontiguousarray(food[top : top + height, left : left + width])
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(food)
    areas = boxes[1:, cv2.CC_STAT_AREA]
    smallest_first = np.argsort(areas, kind="stable")
    for number in smallest_first[areas[smallest_first].cumsum() > _SPECKS_SHARE * areas.sum()] + 1:
        x, y, w, h, _ = boxes[number]
        yield np.array([left + x, top + y]), (numbers[y : y + h, x : x + w] == number).view(np.uint8)


def _polygon(pixels: np.ndarray, convention: Convention) -> np.ndarray:
    area, size = int(pixels.sum()), (pixels.shape[1], pixels.shape[0])
    outer, *holes = _rings(pixels, convention.along_edges)
    smallest_first = sorted(holes, key=cv2.contourArea)
    hole_areas = np.cumsum([cv2.contourArea(hole) for hole in smallest_first])
    holes = [hole for hole, total in zip(smallest_first, hole_areas, strict=True) if total > _SPECKS_SHARE * area]
    for tolerance in _TOLERANCES:
        points = _simplified(outer, tolerance * area**0.5)
        for hole in reversed(holes):
            points = _with_hole(points, _simplified(hole, tolerance * area**0.5))
        filled = convention.fill(points, size)
        if np.count_nonzero(filled & pixels) >= _LEAST_OVERLAP * np.count_nonzero(filled | pixels):
            break
    return points


def _rings(pixels: np.ndarray, along_edges: bool) -> list[np.ndarray]:
    """A piece's outer ring, then those of its holes, each with points [N, 2]."""
    if along_edges:  # At twice the size, each outer pixel rounds to the corner that it touches.
        pixels = pixels.repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [np.asarray(contour).reshape(-1, 2) for contour in contours]
    return [(ring + 1) // 2 for ring in rings] if along_edges else rings


def _simplified(ring: np.ndarray, tolerance: float) -> np.ndarray:
    simple = cv2.approxPolyDP(ring, tolerance, closed=True).reshape(-1, 2)
    if len(simple) >= 3:
        return np.asarray(simple)
    return ring if len(ring) >= 3 else np.resize(ring, (3, 2))  # A dot or a line, which repeats a point.


def _with_hole(points: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """The polygon, with a cut to the hole where the two come nearest."""
    distances = np.linalg.norm(points[:, None] - hole, axis=-1)
    at, to = np.unravel_index(distances.argmin(), distances.shape)
    return np.concatenate([points[: at + 1], hole[to:], hole[: to + 1], points[at:]])
