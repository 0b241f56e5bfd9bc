"""An annotated photo, whatever the format of its annotation, and a split made of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mmfood.data.classes import ids_by_name
from mmfood.data.folders import name_key
from mmfood.data.masks import read_mask
from mmfood.data.photos import Size, image_size
from mmfood.data.shapes import Shape
from mmfood.data.text import expecting
from mmfood.errors import InputError, suggest


@dataclass(frozen=True)
class MaskFile:
    path: Path
    red_channel: bool = False

    def declared_size(self) -> Size | None:
        return image_size(self.path)

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        return read_mask(self.path, len(classes), self.red_channel)


@dataclass(frozen=True)
class Drawing:
    """Shapes from the file at `path`. Later ones cover earlier ones."""

    path: Path
    shapes: tuple[Shape, ...]
    size: Size | None = None

    def declared_size(self) -> Size | None:
        return self.size

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        ids, mask = ids_by_name(classes), Image.new("L", size)
        for shape in self.shapes:
            if name_key(shape.label) not in ids:
                raise InputError(
                    f"{self.path}: label {shape.label!r} is outside the classes, which come from the "
                    f"checkpoint, classes.txt or the train split.{suggest(shape.label, classes)}"
                )
            with expecting(self.path, "annotation"):
                shape.draw(mask, ids[name_key(shape.label)])
        return np.asarray(mask)


@dataclass(frozen=True)
class Sample:
    """`upright` says whether the annotation describes the photo after its EXIF rotation."""

    name: str
    photo: Path
    annotation: MaskFile | Drawing
    upright: bool = True

    def mask(self, classes: tuple[str, ...]) -> np.ndarray:
        """Class ids [H, W] as uint8, at the photo's size."""
        size, declared = image_size(self.photo, self.upright), self.annotation.declared_size()
        if declared not in (None, size):
            assert declared is not None
            fix = "Annotate the photo at its own size."
            if declared == image_size(self.photo, not self.upright):
                fix = (
                    "The photo has an EXIF rotation. If all your annotations describe the pixels "
                    f"{'as stored' if self.upright else 'as shown'}, set upright={not self.upright} in the config."
                )
            raise InputError(
                f"{self.annotation.path}: the annotation is {declared[0]}x{declared[1]}, but "
                f"{self.photo} is {size[0]}x{size[1]}. {fix}"
            )
        return self.annotation.to_mask(size, classes)


@dataclass
class Listing:
    """What a split holds. `problems` stop a run, and `notes` tell of what was worked around."""

    folder: Path
    classes: tuple[str, ...]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a fault in one file, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))


@dataclass
class Split(Listing):
    samples: list[Sample] = field(default_factory=list)
