"""What the datasets of both plugins share: a listed split, and the transform that loads its photos."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log

from mmfood.data.cache import shrunken
from mmfood.data.folders import data_folder
from mmfood.data.photos import Size, image_size, read_photo, resize
from mmfood.data.review import excluded_names
from mmfood.errors import InputError, raise_problems
from mmfood.files import file_stamp


class ListedDataset(BaseDataset):
    """A split of a dataset on disk.

    Args:
        split: 'train', 'val' or 'test'.
        exclude: A review list from the audit. Photos marked fix or drop are left out.
        strict: Whether a fault in the listing is raised at once, or left in `listing.problems`.
        options: Those of the subclass's `list_split`.
    """

    def __init__(
        self,
        data_root: str | None = None,
        split: str = "train",
        pipeline: Sequence[Any] = (),
        exclude: str | None = None,
        indices: int | Sequence[int] | None = None,
        strict: bool = True,
        test_mode: bool = False,
        lazy_init: bool = False,
        **options: Any,
    ) -> None:
        root = data_folder(data_root)
        self.listing = listing = self.list_split(root, split, **options)
        if indices is not None:
            chosen = range(len(listing.samples))[:indices] if isinstance(indices, int) else indices
            listing.samples = [listing.samples[index] for index in chosen]
        if exclude:
            left_out = excluded_names(Path(exclude), [sample.name for sample in listing.samples])
            listing.samples = [sample for sample in listing.samples if sample.name not in left_out]
            listing.notes.append(f"{exclude}: left out {len(left_out)} photos marked fix or drop.")
        if not listing.samples and not listing.problems:
            listing.problems.append(f"{listing.folder}: no photos found for the split {split!r}.")
        if strict:
            raise_problems(listing.problems)
            for note in listing.notes:
                print_log(note, "current", logging.WARNING)
        super().__init__(data_root=str(root), pipeline=list(pipeline), test_mode=test_mode, lazy_init=lazy_init)
        self._metainfo = self.describe()

    def list_split(self, root: Path, split: str) -> Any:
        """A `Listing` with `samples`, each with a `name` and a `photo`."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """The metainfo: the classes and what belongs to them."""
        raise NotImplementedError

    @classmethod
    def has_split(cls, root: Path, split: str) -> bool:
        return True

    @classmethod
    def check(cls, listings: Mapping[str, Any]) -> tuple[list[str], dict[str, np.ndarray]]:
        """Open every file. Gives all problems, and for each split the counts [photos, classes] of labels."""
        raise NotImplementedError


class LoadPhoto(BaseTransform):
    """Loads a photo at `size` (width, height) as BGR, OpenMMLab's order. None keeps its own size.

    Reads `img_path`, or a PIL image under `photo`.
    """

    def __init__(self, size: Size | None = None, resample: str = "nearest") -> None:
        if size is not None and (len(size) != 2 or not all(16 <= side <= 8192 for side in size)):
            raise InputError(f"size={size} must be a width and a height from 16 to 8192, such as (320, 320).")
        self.size, self.resample = size and (size[0], size[1]), resample

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if (photo := results.pop("photo", None)) is not None:
            full_size = photo.size
            pixels = np.asarray(resize(photo, self.size or full_size, self.resample))
        else:
            path, upright = results["img_path"], results.get("upright", True)
            full_size = image_size(path, upright)
            size = self.size or full_size
            pixels = shrunken(
                (file_stamp(path), upright, self.resample),
                full_size,
                size,
                lambda: np.asarray(resize(read_photo(path, upright), size, self.resample)),
            )
        results.update(img=pixels[..., ::-1].copy(), img_shape=pixels.shape[:2], ori_shape=full_size[::-1])
        return results
