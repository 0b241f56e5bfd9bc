"""The dish datasets, registered in MMPretrain."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from mmpretrain.registry import DATASETS, TRANSFORMS

from mmfood.data.checks import inspect_all
from mmfood.data.dishes import DishListing, DishPhoto, list_mafood
from mmfood.data.duplicates import signature
from mmfood.data.own_dishes import list_own_dishes
from mmfood.data.samples import HoldOut, Listing
from mmfood.runtime.datasets import ListedDataset, problems_in
from mmfood.runtime.pipelines import LoadPhoto

TRANSFORMS.register_module(module=LoadPhoto)


class DishPhotos(ListedDataset[DishPhoto]):
    """Photos of one dish each. The option `cuisine` keeps the dishes of that cuisine alone."""

    listing: DishListing

    def list_dishes(self, root: Path, split: str) -> DishListing:
        raise NotImplementedError

    def list_split(self, root: Path, split: str, cuisine: str | None = None, **options: object) -> DishListing:
        listing = self.list_dishes(root, split, **options)
        return listing.only(cuisine) if cuisine else listing

    def describe(self) -> dict[str, object]:
        return {name: getattr(self.listing, name) for name in ("classes", "cuisines", "cuisine_of_dish")}

    def load_data_list(self) -> list[dict[str, object]]:
        samples = self.listing.samples
        return [dict(img_path=str(sample.photo), name=sample.name, gt_label=sample.dish) for sample in samples]

    @classmethod
    def check(cls, listings: Mapping[str, Listing[DishPhoto]]) -> tuple[list[str], dict[str, np.ndarray]]:
        counts = {}
        for name, split in listings.items():
            inspect_all(split, split.samples, lambda sample: signature(sample.photo))
            counts[name] = np.array([sample.dish for sample in split.samples])[:, None] == np.arange(len(split.classes))
        if (train := listings.get("train")) and train.hold_out:
            for dish in np.flatnonzero(~counts["train"].any(0)):
                train.notes.append(
                    f"{train.classes[dish]!r} won't be learned: its few photos are all held out. Add more."
                )
        return problems_in(listings), counts


@DATASETS.register_module()
class DishDataset(DishPhotos):
    """The user's own photos: a folder for each dish, and optionally hierarchy.csv."""

    is_users_own = True

    def list_dishes(
        self, root: Path, split: str, classes: Sequence[str] = (), hold_out: float | HoldOut | None = None
    ) -> DishListing:
        return list_own_dishes(root, split, tuple(classes), hold_out)


@DATASETS.register_module()
class MAFood121Dataset(DishPhotos):
    def list_dishes(self, root: Path, split: str) -> DishListing:
        return list_mafood(root, split)
