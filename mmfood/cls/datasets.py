"""The dish datasets, registered in MMPretrain."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mmpretrain.registry import DATASETS, TRANSFORMS

from mmfood.data.checks import inspect_all
from mmfood.data.dishes import DishListing, DishPhoto, list_mafood, list_own_dishes
from mmfood.data.folders import split_folder
from mmfood.data.photos import read_preview
from mmfood.data.samples import Listing
from mmfood.runtime.datasets import ListedDataset
from mmfood.runtime.pipelines import LoadPhoto

TRANSFORMS.register_module(module=LoadPhoto)


class DishPhotos(ListedDataset[DishPhoto]):
    """Photos of one dish each. The option `cuisine` keeps the dishes of that cuisine alone."""

    listing: DishListing

    def list_dishes(self, root: Path, split: str) -> DishListing:
        raise NotImplementedError

    def list_split(self, root: Path, split: str, cuisine: str | None = None) -> DishListing:
        listing = self.list_dishes(root, split)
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
            inspect_all(split, split.samples, lambda sample: read_preview(sample.photo, side=1).size)
            counts[name] = np.array([sample.dish for sample in split.samples])[:, None] == np.arange(len(split.classes))
        return [problem for split in listings.values() for problem in split.problems], counts


@DATASETS.register_module()
class DishDataset(DishPhotos):
    """The user's own photos: a folder for each dish, and hierarchy.csv."""

    def list_dishes(self, root: Path, split: str) -> DishListing:
        return list_own_dishes(root, split)

    @classmethod
    def has_split(cls, root: Path, split: str) -> bool:
        return split_folder(root, split) is not None


@DATASETS.register_module()
class MAFood121Dataset(DishPhotos):
    def list_dishes(self, root: Path, split: str) -> DishListing:
        return list_mafood(root, split)
