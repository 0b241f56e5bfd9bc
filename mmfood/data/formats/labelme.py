"""LabelMe and X-AnyLabeling: a JSON file for each photo, beside it or in a folder of its own."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmfood.data.annotations import Drawing
from mmfood.data.folders import name_key
from mmfood.data.formats.export import Export
from mmfood.data.shapes import Outline, Patch, Shape, as_points
from mmfood.data.text import expecting, read_json
from mmfood.data.tree import Tree, glance
from mmfood.errors import InputError

TITLE = "LabelMe"
_WITHOUT_AREA = ("line", "linestrip", "point", "points")
_POLYGONS = ("polygon", "rotation", "oriented_rectangle", "quadrilateral")


def find(tree: Tree) -> list[Path]:
    """A damaged file counts too, if it has a photo's name and the others are LabelMe's."""
    files = tree.with_suffix(".json")
    certain = {path for path in files if "labelme" in map(str.casefold, path.parts[-2:-1]) or _has_shapes(path)}
    folders = {path.parent for path in certain}
    return [path for path in files if path in certain or (path.parent in folders and tree.has_photo(path.stem))]


def _has_shapes(path: Path) -> bool:
    start = glance(path)
    return b'"shapes"' in start or b'"imageData"' in start


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    export = Export(tree)
    for path in sources:
        with export.collecting(path):
            written, drawing, strays = read_file(path)
            export.add(_photo_of(tree, path, written), drawing)
            export.strays.update(strays)
    # A label that train lacks is likely a slip of the pen, and is reported.
    has_train = any(split in ("train", None) for split in export.splits.values())
    labels = [
        drawing.labels()
        for photo, drawing in export.annotations.items()
        if isinstance(drawing, Drawing) and (export.splits[photo] in ("train", None) or not has_train)
    ]
    export.labels = sorted((label for photo in labels for label in photo), key=name_key)
    return export


def _photo_of(tree: Tree, path: Path, written: str) -> Path:
    """People rename files, and `imagePath` stays as it was. So the file's own name counts first."""
    photo = tree.photo_beside(path, path.stem, written) or (tree.photo_named(path, written) if written else None)
    if photo is None:
        raise tree.missing_photo(path, path.stem)
    return photo


def read_file(path: Path) -> tuple[str, Drawing, list[str]]:
    """The path of the photo that the file was drawn on, its shapes, and the labels of its lines and points."""
    content = read_json(path)
    with expecting(path, TITLE):
        shapes = [(entry["label"].strip(), _shape(path, entry)) for entry in content["shapes"]]
        width, height = content.get("imageWidth"), content.get("imageHeight")
        size = (int(width), int(height)) if width and height else None
        drawing = Drawing(path, tuple(shape for _, shape in shapes if shape), size)
        return (content.get("imagePath") or "").strip(), drawing, [label for label, shape in shapes if not shape]


def _shape(path: Path, entry: dict[str, Any]) -> Shape | None:
    """None for one without an area."""
    label, kind = entry["label"].strip(), (entry.get("shape_type") or "polygon").strip().lower()
    points = as_points(entry["points"])
    if kind in _WITHOUT_AREA or (kind == "polygon" and len(points) < 3):
        return None
    if not label:
        raise InputError(f"{path}: a shape has no label. Name its food.")
    if kind == "mask":
        try:
            bitmap = Image.open(io.BytesIO(base64.b64decode(entry["mask"])), formats=["PNG"]).convert("L")
        except OSError, Image.DecompressionBombError:
            raise InputError(f"{path}: the mask of {label!r} is not a readable PNG. Draw it again.") from None
        return Patch(label, np.asarray(bitmap) > 0, (int(points[0, 0]), int(points[0, 1])))
    if kind not in (*_POLYGONS, "rectangle", "circle"):
        raise InputError(f"{path}: {label!r} is a {kind}, which mmfood doesn't know. Draw it as a polygon.")
    if kind != "polygon" and len(points) not in dict(circle=(2,), rectangle=(2, 4)).get(kind, (4,)):
        raise InputError(f"{path}: the {kind} {label!r} can't have {len(points)} points. Draw it again.")
    return Outline(label, points, "polygon" if kind in _POLYGONS else kind)
