"""Reads a COCO file."""

from pathlib import Path

from mmfood.data.samples import Drawing
from mmfood.data.shapes import CocoRegion, Shape
from mmfood.data.text import expecting, read_json
from mmfood.errors import InputError


def read_coco(path: Path) -> tuple[list[str], list[tuple[str, Drawing]]]:
    """The categories' names in order of id, and each photo's file name with its regions.

    A crowd region is food of its class, drawn below the single servings.
    """
    content = read_json(path)
    with expecting(path, "COCO"):
        categories = sorted(content["categories"], key=lambda category: int(category["id"]))
        names = {str(category["id"]): category["name"].strip() for category in categories}
        regions: dict[str, list[Shape]] = {str(image["id"]): [] for image in content["images"]}
        if len(regions) < len(content["images"]) or len(names) < len(categories):
            raise InputError(f"{path}: two images or two categories share an id. Give each its own.")
        for entry in sorted(content["annotations"], key=lambda entry: not int(entry.get("iscrowd") or 0)):
            where = f"{path}: annotation {entry.get('id')}"
            image_id, category_id = str(entry["image_id"]), str(entry["category_id"])
            if image_id not in regions or category_id not in names:
                raise InputError(f"{where} names image {image_id} and category {category_id}. List both.")
            if not entry.get("segmentation"):
                raise InputError(f"{where} has no segmentation. Export outlines, not only boxes.")
            regions[image_id].append(CocoRegion(names[category_id], entry["segmentation"]))
        drawings = []
        for image in content["images"]:
            width, height = image.get("width"), image.get("height")
            size = (int(width), int(height)) if width and height else None
            drawing = Drawing(path, tuple(regions[str(image["id"])]), size)
            drawings.append((image["file_name"].strip().replace("\\", "/"), drawing))
    return list(names.values()), drawings
