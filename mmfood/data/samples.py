"""A labelled photo, whatever the format of its annotation, and a split made of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypedDict

import numpy as np
from PIL import Image

from mmfood.data.annotations import Annotation
from mmfood.data.photos import Size, image_size, open_image, orientation, read_preview, size_of, turned
from mmfood.errors import InputError
from mmfood.files import digest, file_digest

_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Sample:
    """`upright` says whether the annotation describes the photo after its EXIF rotation."""

    name: str
    photo: Path
    annotation: Annotation
    upright: bool = True

    def mask(self, classes: tuple[str, ...]) -> np.ndarray:
        """Class ids [H, W] as uint8, at the photo's size."""
        size = image_size(self.photo, self.upright)
        self._require_size(self.annotation.size or size, size)
        mask = self.annotation.to_mask(size, classes)
        if size_of(mask) != size and not mask.any():  # Roboflow gives a photo without food a mask of any size.
            return np.zeros(size[::-1], np.uint8)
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

    def fingerprint(self, classes: tuple[str, ...]) -> str:
        """Changes whenever the photo or its mask does. Making it finds any damage in either."""
        read_preview(self.photo, side=1)
        return digest(file_digest(self.photo), self.upright, self.mask(classes).tobytes())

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


class HoldOut(TypedDict):
    """How photos were held out of a dataset that names no split for that."""

    share: float
    crossed: list[str]
    """The photos that are on the other side than their names put them, to stay with a copy."""


@dataclass
class Listing[AnySample: LabelledPhoto]:
    """What a split holds. `problems` stop a run, and `notes` tell of what was worked around."""

    folder: Path
    classes: tuple[str, ...]
    samples: list[AnySample] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: str = ""
    """One line on what was recognised."""
    hold_out: HoldOut | None = None
    all_names: list[str] = field(default_factory=list)
    """Where photos were held out, the names on both sides."""
    excluded: list[str] = field(default_factory=list)
    """The photos that a review list left out."""
    known: int = 0
    """How many of the first classes a model has learned already, so that they need no photo."""
    unknown: int = 0
    """How many of the last classes are foods that the model under test doesn't know."""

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
