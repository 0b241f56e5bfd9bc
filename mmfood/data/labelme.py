"""Reads a LabelMe file."""

import base64
import io
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from mmfood.data.samples import Drawing
from mmfood.data.shapes import Outline, Patch, Shape, as_points
from mmfood.data.text import expecting, read_json
from mmfood.errors import InputError


def read_labelme(path: Path) -> tuple[str, Drawing]:
    """The file name of the photo that the file was drawn on, and its shapes."""
    content = read_json(path)
    with expecting(path, "LabelMe"):
        shapes = tuple(_shape(path, shape) for shape in content["shapes"])
        width, height = content.get("imageWidth"), content.get("imageHeight")
        size = (int(width), int(height)) if width and height else None
        # Windows paths take both kinds of slash.
        return PureWindowsPath(content.get("imagePath") or "").name, Drawing(path, shapes, size)


def _shape(path: Path, shape: dict[str, Any]) -> Shape:
    label, kind = shape["label"].strip(), (shape.get("shape_type") or "polygon").strip().lower()
    points = as_points(shape["points"])
    if not label:
        raise InputError(f"{path}: a shape has no label. Name its food.")
    if kind == "mask":
        try:
            bitmap = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]).convert("L")
        except (OSError, Image.DecompressionBombError):
            raise InputError(f"{path}: the mask of {label!r} is not a readable PNG. Draw it again.") from None
        return Patch(label, np.asarray(bitmap) > 0, (int(points[0, 0]), int(points[0, 1])))
    if kind == "oriented_rectangle":
        return Outline(label, points)
    if kind not in ("polygon", "rectangle", "circle"):
        raise InputError(f"{path}: {label!r} is a {kind}, which has no area. Draw it as a polygon.")
    if kind != "polygon" and len(points) not in ((2,) if kind == "circle" else (2, 4)):
        raise InputError(f"{path}: the {kind} {label!r} has {len(points)} points, not 2. Draw it again.")
    return Outline(label, points, kind)
