"""Outlines and run-length regions, and how each is drawn into a mask."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

_MAX_COORDINATE = 1e6


def as_points(coordinates: Any) -> np.ndarray:
    """Points [N, 2] as x, y in pixels, from nested or flat numbers."""
    points = np.asarray(coordinates, np.float64).reshape(-1, 2)
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a number below a million")
    return points


@dataclass(frozen=True)
class Outline:
    """A polygon, or a rectangle or circle given by two points, drawn as LabelMe draws it."""

    label: str
    points: np.ndarray
    kind: str = "polygon"

    def draw(self, mask: Image.Image, class_id: int) -> None:
        pen = ImageDraw.Draw(mask)
        if self.kind == "circle":
            centre, rim = self.points
            radius = math.dist(centre, rim)
            pen.ellipse([*(centre - radius), *(centre + radius)], fill=class_id)
        elif self.kind == "rectangle":
            pen.rectangle([*self.points.min(0), *self.points.max(0)], fill=class_id)
        elif len(self.points) >= 3:
            pen.polygon(self.points.ravel().tolist(), fill=class_id, outline=class_id)

    def content(self) -> tuple[object, ...]:
        return self.label, self.kind, self.points.tobytes()


@dataclass(frozen=True)
class Patch:
    """A bitmap [h, w] whose top left corner lies at `corner` (x, y)."""

    label: str
    bitmap: np.ndarray
    corner: tuple[int, int]

    def draw(self, mask: Image.Image, class_id: int) -> None:
        mask.paste(class_id, self.corner, Image.fromarray(self.bitmap))

    def content(self) -> tuple[object, ...]:
        return self.label, self.corner, self.bitmap.shape, self.bitmap.tobytes()


@dataclass(frozen=True)
class CocoRegion:
    """A COCO segmentation: polygons, or run lengths as a list or a string."""

    label: str
    segmentation: Any

    def draw(self, mask: Image.Image, class_id: int) -> None:
        width, height = mask.size
        runs = self.segmentation
        if isinstance(runs, list):
            polygons = [points.ravel().tolist() for points in map(as_points, runs) if len(points) >= 3]
            if not polygons:
                return
            runs = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
        elif list(runs["size"]) != [height, width]:
            raise ValueError(f"a region's size {runs['size']} is not the photo's [{height}, {width}]")
        elif isinstance(runs["counts"], list):
            if sum(runs["counts"]) != height * width:
                raise ValueError("a region's run lengths don't add up to the photo's pixels")
            runs = coco_mask.frPyObjects(runs, height, width)
        left, top, box_width, box_height = map(int, coco_mask.toBbox(runs))
        bitmap = coco_mask.decode(runs)[top : top + box_height, left : left + box_width] > 0
        if bitmap.size:
            Patch(self.label, np.ascontiguousarray(bitmap), (left, top)).draw(mask, class_id)

    def content(self) -> tuple[object, ...]:
        return self.label, self.segmentation


Shape = Outline | Patch | CocoRegion
