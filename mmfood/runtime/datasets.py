"""What the datasets of both plugins share, and how a config's are found and listed."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Generic

import numpy as np
from mmengine.config import Config, ConfigDict
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from mmfood.data.cache import PhotoCache
from mmfood.data.folders import data_folder
from mmfood.data.review import excluded_names
from mmfood.data.samples import AnySample, Listing
from mmfood.errors import raise_problems
from mmfood.runtime.components import building, registered

SPLITS = ("train", "val", "test")


class ListedDataset(BaseDataset, Generic[AnySample]):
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
        pipeline: Sequence[object] = (),
        exclude: str | None = None,
        indices: int | Sequence[int] | None = None,
        strict: bool = True,
        test_mode: bool = False,
        lazy_init: bool = False,
        **options: object,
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
            PhotoCache().drop_stale()
        super().__init__(data_root=str(root), pipeline=list(pipeline), test_mode=test_mode, lazy_init=lazy_init)
        self._metainfo = self.describe()

    def list_split(self, root: Path, split: str) -> Listing[AnySample]:
        raise NotImplementedError

    def describe(self) -> dict[str, object]:
        """The metainfo: the classes and what belongs to them."""
        raise NotImplementedError

    @classmethod
    def has_split(cls, root: Path, split: str) -> bool:
        return True

    @classmethod
    def follow_training(cls, options: ConfigDict, trained_on: Mapping[str, object], classes: Sequence[str]) -> None:
        """Fill in what the dataset's `options` leave open, as it was for a trained model."""
        options["data_root"] = options.get("data_root") or trained_on.get("data_root")

    @classmethod
    def check(cls, listings: Mapping[str, Listing[AnySample]]) -> tuple[list[str], dict[str, np.ndarray]]:
        """Open every file. Gives all problems, and for each split the counts [photos, classes] of labels."""
        raise NotImplementedError


def dataset_configs(cfg: Config) -> Iterator[tuple[str, ConfigDict]]:
    """Each loader's name and the config of its dataset, inside any wrapper."""
    for split in SPLITS:
        pending = [cfg[f"{split}_dataloader"].dataset] if cfg.get(f"{split}_dataloader") else []
        for dataset in pending:
            if inner := dataset.get("datasets") or ([dataset["dataset"]] if "dataset" in dataset else []):
                pending += inner
            else:
                yield split, dataset


def dataset_class(dataset: Mapping[str, object]) -> type[ListedDataset] | None:
    """The class of a dataset's config, if it is one of mmfood's. Call it inside a task's `scope`."""
    kind = dataset["type"]
    found = kind if isinstance(kind, type) else registered(DATASETS, kind)
    return found if isinstance(found, type) and issubclass(found, ListedDataset) else None


def list_dataset(options: Mapping[str, object]) -> ListedDataset:
    """List one of mmfood's datasets. Faults stay in its listing."""
    with building("the dataset"):
        dataset: ListedDataset = DATASETS.build(dict(options, pipeline=[], strict=False, lazy_init=True))
    return dataset


def list_datasets(cfg: Config, splits: Sequence[str], required: bool = True) -> dict[str, ListedDataset]:
    """List the named splits that mmfood reads.

    The first split must exist if `required`. Others that the data lacks are left out.
    """
    datasets = {}
    for split, options in dataset_configs(cfg):
        if split in splits and (kind := dataset_class(options)):
            optional = split != splits[0] or not required
            if not optional or kind.has_split(data_folder(options.get("data_root")), options["split"]):
                datasets[split] = list_dataset(options)
    return datasets


def listings_of(dataset: object) -> list[Listing]:
    """What a built dataset lists, inside any wrapper. Empty for a stock one."""
    if isinstance(dataset, ListedDataset):
        return [dataset.listing]
    inner = getattr(dataset, "datasets", None) or ([dataset.dataset] if hasattr(dataset, "dataset") else [])
    return [listing for wrapped in inner for listing in listings_of(wrapped)]
