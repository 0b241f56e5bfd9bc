"""CVAT for images 1.1: one XML file for a task or a project."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from mmfood.data.annotations import RegionSet
from mmfood.data.formats.export import Export, refuse_box
from mmfood.data.photos import MAX_PIXELS, Size
from mmfood.data.places import split_at, split_named
from mmfood.data.regions import Region, runs_of
from mmfood.data.shapes import as_points
from mmfood.data.text import expecting, read_xml
from mmfood.data.tree import Tree, glance
from mmfood.errors import InputError

TITLE = "CVAT XML"
_WITHOUT_AREA = ("polyline", "points", "skeleton")
_ELLIPSE_POINTS = 180


def find(tree: Tree) -> list[Path]:
    # A file with a photo's name holds Pascal VOC's boxes.
    files = [path for path in tree.with_suffix(".xml") if not tree.has_photo(path.stem)]
    return [path for path in files if b"<annotations" in glance(path)]


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    export = Export(tree)
    for path in sources:
        with export.collecting(path), expecting(path, TITLE):
            content = read_xml(path)
            if content.find("track") is not None:
                raise InputError(f"{path}: holds a video's tracks. Export as 'CVAT for images'.")
            export.labels += [(name.text or "").strip() for name in content.iterfind("meta//labels/label/name")]
            files_split = split_at(path)
            for image in content.iterfind("image"):
                subset = image.get("subset", "")
                split = split_named(subset) or files_split
                with export.collecting(path, split):
                    regions, strays = read_image(path, image)
                    photo = tree.photo_named(path, f"{subset}/{image.attrib['name']}".lstrip("/"), split)
                    if photo is None:
                        raise tree.missing_photo(path, image.attrib["name"])
                    export.add(photo, regions, split)
                    export.labels += regions.labels()
                    export.strays.update(strays)
    return export


def read_image(path: Path, image: Element) -> tuple[RegionSet, list[str]]:
    """An <image>'s regions, and the labels of its lines and points."""
    size = int(image.attrib["width"]), int(image.attrib["height"])
    regions, strays = [], []
    for shape in image:
        label, layer = shape.get("label", "").strip(), int(shape.get("z_order", 0))
        if shape.tag == "polygon":
            points = as_points(shape.attrib["points"].replace(";", ",").split(","))
            regions += [Region(label, (points,), layer=layer)] if len(points) >= 3 else []
        elif shape.tag == "ellipse":
            regions.append(Region(label, (_ellipse(shape),), layer=layer))
        elif shape.tag == "mask":
            regions.append(Region(label, runs=runs_of(_brushed(shape, size)), layer=layer))
        elif shape.tag in _WITHOUT_AREA:
            strays.append(label)
        elif shape.tag in ("box", "cuboid"):
            raise refuse_box(f"{path}: {label!r} in {image.attrib['name']}")
    return RegionSet(path, tuple(regions), size), strays


def _ellipse(shape: Element) -> np.ndarray:
    centre_x, centre_y, radius_x, radius_y = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    turn = np.exp(1j * np.radians(float(shape.get("rotation", 0))))  # Clockwise on the screen, where y points down.
    points = (radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)) * turn
    return as_points(np.column_stack([centre_x + points.real, centre_y + points.imag]))


def _brushed(shape: Element, size: Size) -> np.ndarray:
    """The photo's pixels [height, width] under a mask, whose run lengths go row by row through its box."""
    left, top, width, height = (round(float(shape.attrib[name])) for name in ("left", "top", "width", "height"))
    counts = np.array(shape.attrib["rle"].split(","), int)
    if max(width * height, size[0] * size[1]) > MAX_PIXELS or min(left, top) < 0 or counts.sum() != width * height:
        raise ValueError("a mask's run lengths don't fit its box")
    box = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)
    pixels = np.zeros(size[::-1], bool, order="F")
    inside = pixels[top : top + height, left : left + width]
    inside[:] = box[: inside.shape[0], : inside.shape[1]]
    return pixels
