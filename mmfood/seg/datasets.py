"""The segmentation datasets, registered in MMSeg."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmseg.registry import DATASETS

from mmfood.data import checks, own, public
from mmfood.data.classes import palette
from mmfood.data.folders import split_folder
from mmfood.data.samples import Split
from mmfood.errors import InputError
from mmfood.runtime.datasets import ListedDataset


def refuse_zero_reduction(reduce_zero_label: bool | None, where: object) -> None:
    if reduce_zero_label:
        raise InputError(
            f"{where}: class 0 is the background, which reduce_zero_label would discard, shifting every "
            "food's id. Remove reduce_zero_label."
        )


class AnnotatedPhotos(ListedDataset):
    """Photos with a class for each pixel. Class 0 is the background."""

    listing: Split

    def __init__(self, reduce_zero_label: bool = False, **kwargs: Any) -> None:
        refuse_zero_reduction(reduce_zero_label, kwargs.get("data_root"))
        super().__init__(**kwargs)

    def describe(self) -> dict[str, Any]:
        return dict(classes=self.listing.classes, palette=palette(len(self.listing.classes)))

    def load_data_list(self) -> list[dict[str, Any]]:
        return [
            dict(img_path=str(sample.photo), name=sample.name, upright=sample.upright, sample=sample)
            for sample in self.listing.samples
        ]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        return super().get_data_info(idx) | dict(classes=self.listing.classes, seg_fields=[])

    @classmethod
    def check(cls, listings: Mapping[str, Split]) -> tuple[list[str], dict[str, np.ndarray]]:
        counts = {name: checks.count_pixels(split) for name, split in listings.items()}
        return [problem for split in listings.values() for problem in split.problems], counts


@DATASETS.register_module()
class FoodSegDataset(AnnotatedPhotos):
    """The user's own photos, with PNG masks, LabelMe files or a COCO file."""

    def list_split(
        self,
        root: Path,
        split: str,
        ann_format: str | None = None,
        upright: bool = True,
        classes: Sequence[str] = (),
    ) -> Split:
        return own.list_own(root, split, ann_format, upright, tuple(classes))

    @classmethod
    def has_split(cls, root: Path, split: str) -> bool:
        return split_folder(root, split) is not None

    @classmethod
    def check(cls, listings: Mapping[str, Split]) -> tuple[list[str], dict[str, np.ndarray]]:
        problems, counts = super().check(listings)
        return problems + checks.label_problems(listings, counts), counts


class PublicDataset(AnnotatedPhotos):
    """None of them has a validation split."""

    @classmethod
    def has_split(cls, root: Path, split: str) -> bool:
        return split != "val"

    def __init__(self, split: str = "train", **kwargs: Any) -> None:
        if split not in ("train", "test"):
            raise InputError(f"{type(self).__name__} has the splits train and test, not {split!r}.")
        super().__init__(split=split, **kwargs)


@DATASETS.register_module()
class UECFoodPixCompleteDataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Split:
        return public.list_uec(root, split, "UECFoodPIXCOMPLETE")


@DATASETS.register_module()
class UECFoodPixDataset(PublicDataset):
    """The same photos with masks from GrabCut."""

    def list_split(self, root: Path, split: str) -> Split:
        return public.list_uec(root, split, "UECFoodPIX")


@DATASETS.register_module()
class UNIMIB2016Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Split:
        from mmfood.data.unimib import list_unimib

        return list_unimib(root, split)


@DATASETS.register_module()
class Food201Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Split:
        return public.list_food201(root, split)


@DATASETS.register_module()
class FoodSeg103Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Split:
        return public.list_foodseg103(root, split)
