"""The segmentation datasets, registered in MMSeg."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from mmengine.config import ConfigDict
from mmseg.registry import DATASETS

from mmfood.data import checks, own, public
from mmfood.data.classes import palette
from mmfood.data.folders import data_folder
from mmfood.data.samples import HoldOut, Listing, Sample
from mmfood.data.splits import MissingSplit
from mmfood.errors import InputError, abridge
from mmfood.runtime.datasets import ListedDataset, problems_in


def refuse_zero_reduction(reduce_zero_label: bool | None, where: object) -> None:
    if reduce_zero_label:
        raise InputError(
            f"{where}: class 0 is the background, which reduce_zero_label would discard, shifting every "
            "food's id. Remove reduce_zero_label."
        )


class AnnotatedPhotos(ListedDataset[Sample]):
    """Photos with a class for each pixel. Class 0 is the background."""

    def __init__(self, reduce_zero_label: bool = False, **kwargs: object) -> None:
        refuse_zero_reduction(reduce_zero_label, kwargs.get("data_root"))
        super().__init__(**kwargs)  # type: ignore[arg-type]

    def describe(self) -> dict[str, object]:
        count = len(self.listing.classes) - self.listing.unknown
        return dict(classes=self.listing.classes[:count], palette=palette(count))

    def load_data_list(self) -> list[dict[str, object]]:
        return [
            dict(img_path=str(sample.photo), name=sample.name, upright=sample.upright, sample=sample)
            for sample in self.listing.samples
        ]

    def get_data_info(self, idx: int) -> dict[str, object]:
        return dict(super().get_data_info(idx), classes=self.listing.classes, seg_fields=[])

    @classmethod
    def check(cls, listings: Mapping[str, Listing[Sample]]) -> tuple[list[str], dict[str, np.ndarray]]:
        counts = {name: checks.count_pixels(split) for name, split in listings.items()}
        return problems_in(listings), counts


@DATASETS.register_module()
class FoodSegDataset(AnnotatedPhotos):
    """The user's own photos, as a labelling tool exported them."""

    is_users_own = True

    def list_split(
        self,
        root: Path,
        split: str,
        ann_format: str | None = None,
        upright: bool = True,
        classes: Sequence[str] = (),
        hold_out: float | HoldOut | None = None,
        extends: Sequence[str] = (),
        with_unknown: bool = False,
    ) -> Listing[Sample]:
        listing = own.list_own(root, split, ann_format, upright, tuple(classes), hold_out, tuple(extends), with_unknown)
        if listing.unknown:
            unknown = abridge(listing.classes[-listing.unknown :])
            listing.notes.append(f"{root}: {unknown} are no classes of the model, and count as unknown food.")
        return listing

    @classmethod
    def follow_training(cls, options: ConfigDict, trained_on: Mapping[str, object], classes: Sequence[str]) -> None:
        super().follow_training(options, trained_on, classes)
        chosen = trained_on.get("ann_format")
        if chosen and not options.get("ann_format") and chosen in own.formats_in(data_folder(options["data_root"])):
            options["ann_format"] = chosen

    @classmethod
    def check(cls, listings: Mapping[str, Listing[Sample]]) -> tuple[list[str], dict[str, np.ndarray]]:
        problems, counts = super().check(listings)
        return problems + checks.label_problems(listings, counts), counts


class PublicDataset(AnnotatedPhotos):
    """None of them has a validation split."""

    def __init__(self, split: str = "train", **kwargs: object) -> None:
        if split not in ("train", "test"):
            raise MissingSplit(f"{type(self).__name__} has the splits train and test, not {split!r}.")
        super().__init__(split=split, **kwargs)  # type: ignore[arg-type]


@DATASETS.register_module()
class UECFoodPixCompleteDataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Listing[Sample]:
        return public.list_uec(root, split, "UECFoodPIXCOMPLETE")


@DATASETS.register_module()
class UECFoodPixDataset(PublicDataset):
    """The same photos with masks from GrabCut."""

    def list_split(self, root: Path, split: str) -> Listing[Sample]:
        return public.list_uec(root, split, "UECFoodPIX")


@DATASETS.register_module()
class UNIMIB2016Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Listing[Sample]:
        from mmfood.data.unimib import list_unimib

        return list_unimib(root, split)


@DATASETS.register_module()
class Food201Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Listing[Sample]:
        return public.list_food201(root, split)


@DATASETS.register_module()
class FoodSeg103Dataset(PublicDataset):
    def list_split(self, root: Path, split: str) -> Listing[Sample]:
        return public.list_foodseg103(root, split)


@DATASETS.register_module()
class MyFoodDataset(AnnotatedPhotos):
    def list_split(self, root: Path, split: str, ann_format: str | None = None) -> Listing[Sample]:
        return public.list_myfood(root, split, ann_format)
