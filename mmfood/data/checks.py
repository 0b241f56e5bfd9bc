"""Opens every file of a dataset, so that bad data fails before a run and not in the middle of it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mmfood.data.classes import IGNORE
from mmfood.data.duplicates import copies_among, signature, signatures_of
from mmfood.data.masks import pixel_counts
from mmfood.data.parallel import attempt_all
from mmfood.data.samples import Listing, Sample
from mmfood.errors import InputError


class Leak(NamedTuple):
    """A picture that two splits share."""

    image: str
    split: str
    copy: str
    copy_split: str


def inspect_all[Item, Found](
    listing: Listing, items: Sequence[Item], inspect: Callable[[Item], Found]
) -> list[Found | None]:
    """Inspect items on a few threads. A faulty item adds to the listing's problems and gives None."""
    found = attempt_all(items, inspect, f"Checking {listing.folder.name}")
    listing.problems.extend(dict.fromkeys(str(result) for result in found if isinstance(result, InputError)))
    return [None if isinstance(result, InputError) else result for result in found]


def count_pixels(listing: Listing[Sample]) -> np.ndarray:
    """Pixels [photos, 256] of each label. A faulty sample's row is 0, and its fault is recorded."""

    def count(sample: Sample) -> np.ndarray:
        signature(sample.photo)
        return pixel_counts(sample.mask(listing.classes))

    rows = inspect_all(listing, listing.samples, count)
    return np.array([np.zeros(256, int) if row is None else row for row in rows]).reshape(-1, 256)


def label_problems(splits: Mapping[str, Listing[Sample]], counts: Mapping[str, np.ndarray]) -> list[str]:
    """Faults that show only across photos. `counts` are those of `count_pixels`, by split."""
    if "train" not in splits or not counts["train"].any():
        return []
    train, learned = splits["train"], counts["train"].sum(0)
    if not learned[1:IGNORE].any():
        if learned[IGNORE]:
            return [
                f"{train.folder}: the masks hold only 0 and {IGNORE}. With several foods in the class list, "
                f"{IGNORE} means ignore, so none would be learned. Save each food as its id."
            ]
        return [f"{train.folder}: no annotation marks any food."]
    learned[: train.known] = 1
    problems = []
    for name, split in splits.items():
        for class_id in np.flatnonzero((counts[name].sum(0)[1:IGNORE] > 0) & (learned[1:IGNORE] == 0)) + 1:
            sample = split.samples[int(counts[name][:, class_id].argmax())]
            fact = f"{sample.annotation.path}: {split.classes[class_id]!r} is in {name}, but in no photo of train"
            if split.hold_out:  # The user chose no split, so it is no fault of theirs.
                split.notes.append(f"{fact}, so it won't be learned. Label more photos of it.")
            else:
                problems.append(f"{fact}, so it can't be learned. Move a photo of it to train, or relabel it.")
    return problems


def find_leaks(splits: Mapping[str, Listing]) -> list[Leak]:
    """Each photo that has a copy in an earlier split, with one such copy."""
    signatures = {name: signatures_of([sample.photo for sample in split.samples]) for name, split in splits.items()}
    leaks = []
    for earlier, later in combinations(splits, 2):
        nearest_last = copies_among(signatures[later], signatures[earlier])[::-1]
        for index, copy in sorted(dict(nearest_last.tolist()).items()):
            leaks.append(Leak(splits[later].samples[index].name, later, splits[earlier].samples[copy].name, earlier))
    return leaks
