"""Shapes as LabelMe draws them: a polygon runs through the centres of its outer pixels."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

_MAX_COORDINATE = 1e6


def as_points(coordinates: ArrayLike) -> np.ndarray:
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


Shape = Outline | Patch
