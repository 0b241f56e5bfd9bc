"""A photo's annotation, in the three forms that formats have, and how each becomes a mask."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mmfood.data.classes import IGNORE, ids_by_name, is_background, is_unnamed
from mmfood.data.folders import name_key
from mmfood.data.masks import Colour, read_mask
from mmfood.data.photos import Size
from mmfood.data.regions import Region, paint_regions
from mmfood.data.shapes import Shape
from mmfood.data.text import expecting
from mmfood.errors import InputError, suggest
from mmfood.files import digest, file_digest

SERVING_NUMBER = re.compile(r"(.*\S)-(\d{1,3})")
"""LabelMe's users tell servings apart as egg-1 and egg-2."""


@dataclass(frozen=True)
class Legend:
    """What the values of a mask file mean."""

    names: tuple[str, ...]
    """The class of each value, from 0."""
    colours: tuple[Colour, ...] = ()
    """Where the masks are colour pictures, the colour of each value."""
    white_is_food: bool = False
    """Whether 255 marks the one food, and no ignored pixels."""


@dataclass(frozen=True)
class MaskFile:
    """Without a `legend`, its values are the class ids."""

    path: Path
    red_channel: bool = False
    legend: Legend | None = None
    size: None = None

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        if not self.legend:
            return read_mask(self.path, len(classes), self.red_channel)
        names = self.legend.names
        values = read_mask(self.path, len(names), colours=self.legend.colours)
        if names == classes and not self.legend.white_is_food:
            return values
        ids, class_of_value = ids_by_name(classes), np.full(IGNORE + 1, IGNORE, np.uint8)
        ids = dict.fromkeys(filter(is_unnamed, names), IGNORE) | ids
        if not any(map(is_background, names)):  # Then the first is, under a name of its own.
            ids[name_key(names[0])] = 0
        class_of_value[: len(names)] = [_class_id(self.path, name, ids, classes) for name in names]
        if self.legend.white_is_food:
            class_of_value[IGNORE] = class_of_value[: len(names)].max()
        return np.asarray(class_of_value[values])

    def digest(self) -> str:
        return digest(file_digest(self.path), self.legend)


@dataclass(frozen=True)
class Drawing:
    """Shapes from the file at `path`, drawn on a photo of `size`. Later ones cover earlier ones."""

    path: Path
    shapes: tuple[Shape, ...]
    size: Size | None = None

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        ids, mask = ids_by_name(classes), Image.new("L", size)
        with expecting(self.path, "annotation"):
            for shape in self.shapes:
                shape.draw(mask, _class_id(self.path, shape.label, ids, classes))
        return np.asarray(mask)

    def labels(self) -> list[str]:
        return [shape.label for shape in self.shapes]

    def digest(self) -> str:
        return digest(*(part for shape in self.shapes for part in shape.content()))


@dataclass(frozen=True)
class RegionSet:
    """Regions whose order means nothing. In each layer smaller ones lie on top, so a bowl can't hide its food."""

    path: Path
    regions: tuple[Region, ...]
    size: Size | None = None

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        ids = ids_by_name(classes)
        with expecting(self.path, "annotation"):
            class_ids = [_class_id(self.path, region.label, ids, classes) for region in self.regions]
            return paint_regions(self.regions, class_ids, size)

    def labels(self) -> list[str]:
        return [region.label for region in self.regions]

    def digest(self) -> str:
        return digest(*(part for region in self.regions for part in region.content()))


Annotation = MaskFile | Drawing | RegionSet


def class_key(label: str, ids: Mapping[str, int]) -> str:
    """The key to look a label up by: its own, or else that of the food whose serving it numbers."""
    key = name_key(label)
    numbered = SERVING_NUMBER.fullmatch(key)
    return numbered[1] if numbered and key not in ids else key


def _class_id(path: Path, label: str, ids: Mapping[str, int], classes: tuple[str, ...]) -> int:
    key = class_key(label, ids)
    if key not in ids:
        raise InputError(
            f"{path}: label {label!r} is outside the classes, which come from the checkpoint, classes.txt or the "
            f"train split.{suggest(label, classes)}"
        )
    return ids[key]
