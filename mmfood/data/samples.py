"""A labelled photo, whatever the format of its annotation, and a split made of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from PIL import Image

from mmfood.data.classes import ids_by_name
from mmfood.data.folders import name_key
from mmfood.data.masks import read_mask
from mmfood.data.photos import Size, image_size, open_image, orientation, size_of, turned
from mmfood.data.shapes import Shape
from mmfood.data.text import expecting
from mmfood.errors import InputError, suggest
from mmfood.files import digest, file_digest

_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class MaskFile:
    path: Path
    red_channel: bool = False

    def to_mask(self, size: Size, classes: tuple[str, ...]) -> np.ndarray:
        return read_mask(self.path, len(classes), self.red_channel)

    def digest(self) -> str:
        return file_digest(self.path)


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

    def digest(self) -> str:
        return digest(*(part for shape in self.shapes for part in shape.content()))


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
        self._require_size(size_of(mask), size)
        return mask

    def truth(self, classes: tuple[str, ...]) -> np.ndarray:
        """The mask, turned to fit the photo as a viewer shows it."""
        mask = self.mask(classes)
        if self.upright:
            return mask
        with open_image(self.photo) as photo:
            return np.asarray(turned(Image.fromarray(mask), orientation(photo)))

    def label_digest(self) -> str:
        return digest(self.annotation.digest(), self.upright)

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


class LabelledPhoto(Protocol):
    """A sample of any task."""

    @property
    def name(self) -> str: ...

    @property
    def photo(self) -> Path: ...

    def truth(self, classes: tuple[str, ...]) -> np.ndarray:
        """The right answer for the photo as a viewer shows it, in ids of `classes`."""

    def label_digest(self) -> str:
        """Changes whenever the label does."""


AnySample = TypeVar("AnySample", bound=LabelledPhoto)


@dataclass
class Listing(Generic[AnySample]):
    """What a split holds. `problems` stop a run, and `notes` tell of what was worked around."""

    folder: Path
    classes: tuple[str, ...]
    samples: list[AnySample] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a fault in one file, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))


def fingerprint(listings: Sequence[Listing]) -> str:
    """A name for the photos and their labels, wherever the folder lies. It reads only each photo's start."""
    parts = []
    for listing in listings:
        for sample in listing.samples:
            with sample.photo.open("rb") as file:
                parts.append(digest(sample.photo.stat().st_size, file.read(_HEAD_BYTES), sample.label_digest()))
    return digest(sorted(parts))
