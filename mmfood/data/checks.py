"""Opens every file of a dataset, so that bad data fails before a run and not in the middle of it."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from mmfood.data.classes import IGNORE
from mmfood.data.masks import pixel_counts
from mmfood.data.photos import read_preview
from mmfood.data.samples import Listing, Sample
from mmfood.errors import InputError

Item = TypeVar("Item")
Found = TypeVar("Found")


def inspect_all(listing: Listing, items: Sequence[Item], inspect: Callable[[Item], Found]) -> list[Found | None]:
    """Inspect items on a few threads. A faulty item adds to the listing's problems and gives None."""

    def attempt(item: Item) -> Found | InputError:
        try:
            return inspect(item)
        except InputError as error:
            return error

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = pool.map(attempt, items)
        found = list(tqdm(results, f"Checking {listing.folder.name}", len(items), unit="photo", delay=1))
    listing.problems.extend(dict.fromkeys(str(result) for result in found if isinstance(result, InputError)))
    return [None if isinstance(result, InputError) else result for result in found]


def count_pixels(split: Listing[Sample]) -> np.ndarray:
    """Pixels [photos, 256] of each label. A faulty sample's row is 0, and its fault is recorded."""

    def count(sample: Sample) -> np.ndarray:
        read_preview(sample.photo, side=1)
        return pixel_counts(sample.mask(split.classes))

    rows = inspect_all(split, split.samples, count)
    return np.array([np.zeros(256, int) if row is None else row for row in rows]).reshape(-1, 256)


def label_problems(splits: Mapping[str, Listing[Sample]], counts: Mapping[str, np.ndarray]) -> list[str]:
    """Faults that show only across photos. `counts` are those of `count_pixels`, by split."""
    if "train" not in splits or not counts["train"].any():
        return []
    train, learned = splits["train"], counts["train"].sum(0)
    if not learned[1:IGNORE].any():
        if learned[IGNORE]:
            return [
                f"{train.folder}: the masks hold only 0 and {IGNORE}, and {IGNORE} means ignore, so no "
                "food would be learned. Save food as 1."
            ]
        return [f"{train.folder}: no annotation marks any food."]
    problems = []
    for name, split in splits.items():
        for class_id in np.flatnonzero((counts[name].sum(0) > 0) & (learned == 0)):
            if 0 < class_id < IGNORE:
                sample = split.samples[int(counts[name][:, class_id].argmax())]
                problems.append(
                    f"{sample.annotation.path}: {split.classes[class_id]!r} is in {name}, but in no photo "
                    "of train, so it can't be learned. Move a photo of it to train, or relabel it."
                )
    return problems
