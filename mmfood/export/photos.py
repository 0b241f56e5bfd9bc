"""Which photos an export learns from, and on which others it is checked."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from mmengine.config import ConfigDict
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
from mmfood.runtime.terminal import tell

_MOST_CHECKED, _MOST_LEARNED = 8, 5000
_CHECKED_ONE_IN = 5  # of the photos, where the data holds none out


@dataclass(frozen=True)
class ExportPhotos:
    learning: list[Path]
    """None of them is held out, or a copy of a held-out photo. Empty for an export that learns nothing."""
    checking: list[Path]
    held_out: Listing | None
    """Labelled photos for a calibration."""
    views: int

    @classmethod
    def choose(cls, offered: list[Path], held_out: Listing | None, is_learning: bool, views: int) -> ExportPhotos:
        offered = _shuffled(offered)[:_MOST_LEARNED]
        if not held_out:
            checking = offered[: min(_MOST_CHECKED, 1 + len(offered) // _CHECKED_ONE_IN)]
            return cls(_without(offered, checking) if is_learning else [], checking, None, views)
        learning = _without(offered, _paths(held_out)) if is_learning else []
        if is_learning and not learning:  # The held-out photos are all there is, so half of them go.
            offered, held_out = _paths(held_out)[1::2], replace(held_out, samples=held_out.samples[::2])
            learning = _without(offered, _paths(held_out))
        return cls(learning, _shuffled(_paths(held_out))[:_MOST_CHECKED], held_out, views)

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
        tell("There are no photos, so the file is checked on random patterns. Name some with --photos.")
        patterns = np.random.default_rng(0).integers(0, 256, (_MOST_CHECKED, 6, 8, 3), np.uint8)
        return [Image.fromarray(pattern).resize((320, 240)) for pattern in patterns]


def data_root_of(model: SavedModel) -> str | None:
    """The data that the model was trained on, if that is still there."""
    folder = model.card().trained_on.folder
    return folder if folder and Path(folder).is_dir() else None


def read_data(model: SavedModel, root: PathLike, ann_format: str | None) -> tuple[list[Path], Listing | None]:
    """The training photos and the held-out ones. In a folder without labels, all are for training."""
    if task_of(model).has_masks and Path(root).is_dir() and _lacks_labels(model, Path(root)):
        return list(find_photos([root]).values()), None
    training, held_out = [], None
    with suppress(MissingSplit, AllSeen):
        held_out = held_out_split(model, root, ann_format)
    with suppress(MissingSplit):
        training = _paths(held_out_split(model, root, ann_format, "train"))
    return training, held_out


def _lacks_labels(model: SavedModel, root: Path) -> bool:
    """Only asked of a user's own data. A public dataset's labels may be in a layout that `formats_in` misses."""
    return model.first.record.get("dataset", ConfigDict()).get("type") == "FoodSegDataset" and not formats_in(root)


def _paths(listing: Listing) -> list[Path]:
    return [sample.photo for sample in listing.samples]


def _shuffled(photos: list[Path]) -> list[Path]:
    return [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]


def _without(photos: list[Path], others: list[Path]) -> list[Path]:
    """Those that are neither among the others, nor copies of them."""
    copies = set(copies_among(signatures_of(photos), signatures_of(others))[:, 0].tolist()) if photos else set()
    return [path for index, path in enumerate(photos) if index not in copies]
