"""Which photos an export learns from, and on which others it is checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mmengine.logging import print_log
from PIL import Image

from mmfood.answers.inputs import find_photos
from mmfood.apis.opening import task_of
from mmfood.apis.splits import AllSeen, held_out_split
from mmfood.data.duplicates import copies_among, signatures_of
from mmfood.data.own import formats_in
from mmfood.data.photos import read_photo
from mmfood.data.samples import Listing
from mmfood.data.splits import MissingSplit
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.runtime.saved import SavedModel

_MOST_CHECKED, _MOST_LEARNED = 8, 5000
_CHECKED_ONE_IN = 5  # of the photos, where the data holds none out


@dataclass(frozen=True)
class ExportPhotos:
    learning: list[Path]
    checking: list[Path]
    held_out: Listing | None
    """Labelled photos for a calibration."""
    views: int

    @classmethod
    def find(
        cls,
        model: SavedModel,
        data_root: PathLike | None,
        ann_format: str | None,
        given: Iterable[PathLike],
        views: int,
    ) -> "ExportPhotos":
        """Without `data_root`, the data that the model was trained on, if that is still there."""
        learning, held_out = list(find_photos(given).values()), None
        remembered = model.card().trained_on.folder
        root = data_root or (remembered if remembered and Path(remembered).is_dir() else None)
        try:
            if root:
                held_out = _held_out(model, root, ann_format)
                learning = learning or _paths(held_out_split(model, root, ann_format, "train"))
        except MissingSplit:
            learning = _paths(held_out) if held_out else []
        except InputError:
            if data_root and task_of(model).has_masks and Path(data_root).is_dir() and not formats_in(Path(data_root)):
                learning = learning or list(find_photos([data_root]).values())  # photos without labels
            elif data_root or not learning:
                raise
        return cls(*_set_apart(learning, _paths(held_out) if held_out else []), held_out, views)

    def to_learn_from(self) -> list[Path]:
        if not self.learning:
            raise InputError(
                "this export needs at least 2 photos like those that the model will see, and its training data wasn't "
                "found. Name that with --data-root, or any photos with --photos. They need no labels."
            )
        return self.learning

    def to_check_on(self) -> list[Image.Image]:
        """A model that needs no photos to learn from is checked on drawn patterns, if there are no others."""
        if self.checking:
            return [read_photo(path) for path in self.checking]
        print_log("There are no photos, so the file is checked on random patterns. Name some with --photos.", "current")
        patterns = np.random.default_rng(0).integers(0, 256, (_MOST_CHECKED, 6, 8, 3), np.uint8)
        return [Image.fromarray(pattern).resize((320, 240)) for pattern in patterns]


def _held_out(model: SavedModel, root: PathLike, ann_format: str | None) -> Listing | None:
    try:
        return held_out_split(model, root, ann_format)
    except (MissingSplit, AllSeen):
        return None


def _paths(listing: Listing) -> list[Path]:
    return [sample.photo for sample in listing.samples]


def _set_apart(learning: list[Path], held_out: list[Path]) -> tuple[list[Path], list[Path]]:
    """The photos to learn from, without any copy of those to check on, and the latter."""
    shuffled = np.random.default_rng(0).permutation
    pool = held_out or learning
    count = _MOST_CHECKED if held_out and set(held_out) != set(learning) else 1 + len(pool) // _CHECKED_ONE_IN
    checking = [pool[index] for index in shuffled(len(pool))[: min(count, _MOST_CHECKED)]]
    learning = [learning[index] for index in shuffled(len(learning))[:_MOST_LEARNED]]
    if not learning:
        return [], checking
    copies = set(copies_among(signatures_of(learning), signatures_of(checking))[:, 0].tolist())
    return [path for index, path in enumerate(learning) if index not in copies], checking
