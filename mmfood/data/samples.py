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

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        return read_mask(self.path, len(classes), self.red_channel)


@dataclass(frozen=True)
class Drawing:
    """Shapes from the file at `path`. Later ones cover earlier ones."""

    path: Path
    shapes: tuple[Shape, ...]
    size: Size | None = None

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
        size = image_size(self.photo, self.upright)
        if isinstance(self.annotation, Drawing):
            self._require_size(self.annotation.size or size, size)
        mask = self.annotation.to_mask(size, classes)
        self._require_size((mask.shape[1], mask.shape[0]), size)
        return mask

    def _require_size(self, annotated: Size, size: Size) -> None:
        if annotated == size:
            return
        fix = "Annotate the photo at its own size."
        if annotated == image_size(self.photo, not self.upright):
            fix = (
                "The photo has an EXIF rotation. If all your annotations describe the pixels "
                f"{'as stored' if self.upright else 'as shown'}, set upright={not self.upright} in the config."
            )
        raise InputError(
            f"{self.annotation.path}: the annotation is {annotated[0]}x{annotated[1]}, but "
            f"{self.photo} is {size[0]}x{size[1]}. {fix}"
        )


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
