"""COCO: a JSON file for many photos, as COCO 2017, Roboflow, CVAT, Label Studio and LabelMe's script write it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmfood.data.annotations import RegionSet
from mmfood.data.formats.export import Export, refuse_box
from mmfood.data.places import split_at
from mmfood.data.regions import Region
from mmfood.data.shapes import as_points
from mmfood.data.text import expecting, read_json
from mmfood.data.tree import Tree, glance
from mmfood.errors import InputError

TITLE = "COCO"
_TELLING_KEYS = (b'"file_name"', b'"category_id"', b'"supercategory"')
_OTHER_TASKS = ("captions", "person_keypoints", "image_info", "panoptic", "stuff")


@dataclass
class CocoFile:
    photos: list[tuple[list[str], RegionSet]] = field(default_factory=list)
    """The paths that each photo is said to have, and its regions."""
    foods: list[str] = field(default_factory=list)
    """The categories in order of id, without those that only group others."""
    strays: list[str] = field(default_factory=list)


def find(tree: Tree) -> list[Path]:
    files = [path for path in tree.with_suffix(".json") if not path.name.casefold().startswith(_OTHER_TASKS)]
    return [path for path in files if path.name.casefold().endswith("coco.json") or _looks_like_coco(tree, path)]


def _looks_like_coco(tree: Tree, path: Path) -> bool:
    if tree.has_photo(path.stem):
        return False
    start = glance(path)
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{") and any(key in start for key in _TELLING_KEYS)


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    export = Export(tree)
    splits = {path: tree.split_of(path) or split_at(path) for path in sources}
    is_divided = "train" in splits.values()
    for path in sorted(splits, key=lambda path: (splits[path] is None, splits[path] != "train")):
        with export.collecting(path, splits[path]):
            content = read_file(path)
            export.labels += content.foods
            export.strays.update(content.strays)
            for written, regions in content.photos:
                with export.collecting(path, splits[path]):
                    photo = next(filter(None, (tree.photo_named(path, name, splits[path]) for name in written)), None)
                    if photo is None:
                        raise tree.missing_photo(path, written[0])
                    # A file of all photos often lies beside those that were split from it.
                    if splits[path] or not is_divided or photo not in export.annotations:
                        export.add(photo, regions, splits[path])
    return export


def read_file(path: Path) -> CocoFile:
    """`iscrowd` is not read: CVAT sets it on every brushed mask."""
    content, found = read_json(path), CocoFile()
    with expecting(path, TITLE):
        categories = sorted(content["categories"], key=lambda category: int(category["id"]))
        names = {str(category["id"]): category["name"].strip() for category in categories}
        regions: dict[str, list[Region]] = {str(image["id"]): [] for image in content["images"]}
        if len(regions) < len(content["images"]) or len(names) < len(categories):
            raise InputError(f"{path}: two images or two categories share an id. Give each its own.")
        if not all(names.values()):
            raise InputError(f"{path}: a category has no name. Name its food.")
        used = set()
        for entry in content["annotations"]:
            where = f"{path}: annotation {entry.get('id')}"
            image_id, category_id = str(entry["image_id"]), str(entry["category_id"])
            if image_id not in regions or category_id not in names:
                raise InputError(f"{where} names image {image_id} and category {category_id}. List both.")
            if region := _region(where, names[category_id], entry):
                regions[image_id].append(region)
                used.add(category_id)
            else:
                found.strays.append(names[category_id])
        for image in content["images"]:
            width, height = image.get("width"), image.get("height")
            size = (int(width), int(height)) if width and height else None
            written = [image["file_name"].strip(), *filter(None, [image.get("path")])]
            found.photos.append((written, RegionSet(path, tuple(regions[str(image["id"])]), size)))
        # Roboflow's first category is the project's name, which all others have as their supercategory.
        groups = {(str(category["id"]), str(category.get("supercategory")).strip()) for category in categories}
        for category_id, name in names.items():
            is_group = any(group == name and member != category_id for member, group in groups)
            if category_id in used or not is_group:
                found.foods.append(name)
    return found


def _region(where: str, label: str, entry: dict[str, Any]) -> Region | None:
    """None for points and lines."""
    segmentation = entry.get("segmentation")
    if isinstance(segmentation, dict):
        return Region(label, runs=segmentation)
    if not segmentation or not any(segmentation):
        if entry.get("keypoints"):
            return None
        raise refuse_box(where)
    is_one_polygon = not isinstance(segmentation[0], list)
    polygons = [as_points(polygon) for polygon in ([segmentation] if is_one_polygon else segmentation)]
    with_area = tuple(points for points in polygons if len(points) >= 3)
    return Region(label, with_area) if with_area else None
