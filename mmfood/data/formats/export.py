"""What every reader gives, and the protocol that it follows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mmfood.data.annotations import Annotation
from mmfood.data.folders import name_key
from mmfood.data.tree import Tree
from mmfood.errors import InputError


@dataclass
class Export:
    """A dataset as one reader found it. A split of None means that the export names none."""

    tree: Tree
    annotations: dict[Path, Annotation] = field(default_factory=dict)
    """By photo."""
    splits: dict[Path, str | None] = field(default_factory=dict)
    """By photo."""
    labels: list[str] = field(default_factory=list)
    """The foods that its shapes can name, in the order of their ids."""
    classes: tuple[str, ...] = ()
    """Instead of `labels`, where the annotations hold numbers whose meaning is fixed."""
    is_unnamed: bool = False
    """Whether they are masks without a class list."""
    problems: dict[str | None, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By split."""
    notes: list[str] = field(default_factory=list)
    strays: Counter[str] = field(default_factory=Counter)
    """How many lines and points, which have no area, each label has."""

    faulty: set[str] = field(default_factory=set)
    """The `name_key` of the stem of each file with a problem."""

    def add(self, photo: Path, annotation: Annotation, split: str | None = None) -> None:
        """Without a `split`, the photo's folder tells it, or else the annotation's."""
        if photo in self.annotations:
            earlier = self.annotations[photo]
            if (
                self.tree.outputs.corrected & {earlier.path, annotation.path}
                and earlier.digest() == annotation.digest()
            ):
                return  # A corrected draft, and its copy beside the photo.
            raise InputError(f"{annotation.path}: {photo} is already annotated in {earlier.path}.")
        self.annotations[photo] = annotation
        self.splits[photo] = split or self.tree.split_of(photo) or self.tree.split_of(annotation.path)

    @contextmanager
    def collecting(self, source: Path, split: str | None = None) -> Iterator[None]:
        """Record a fault in one file or photo, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.problems[split or self.tree.split_of(source)].append(str(error))
            self.faulty.add(name_key(source.stem))


class Reader(Protocol):
    TITLE: str

    def find(self, tree: Tree) -> list[Path]:
        """The files that hold this format's annotations, told by a glance at their contents."""

    def read(self, tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
        """Read those files. `trained` are the classes of a model that will meet the data, if there is one."""


def refuse_box(where: str) -> InputError:
    return InputError(f"{where} is a box without an outline. Export outlines (segmentation), not boxes.")
