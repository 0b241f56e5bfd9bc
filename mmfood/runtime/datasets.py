"""What the datasets of both plugins share, and how a config's are found and listed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from mmengine.config import Config, ConfigDict
from mmengine.dataset import BaseDataset
from mmengine.registry import DATASETS

from mmfood.data.cache import PhotoCache
from mmfood.data.folders import data_folder
from mmfood.data.review import excluded_names
from mmfood.data.samples import LabelledPhoto, Listing
from mmfood.data.splits import SPLITS, MissingSplit
from mmfood.errors import raise_problems
from mmfood.runtime.components import building, registered
from mmfood.runtime.terminal import tell, warn


class ListedDataset[AnySample: LabelledPhoto](BaseDataset):
    """A split of a dataset on disk.

    Args:
        split: 'train', 'val' or 'test'.
        exclude: A review list from the audit. Photos marked fix or drop are left out.
        only: The names of the photos to keep.
        strict: Whether a fault in the listing is raised at once, or left in `listing.problems`.
        options: Those of the subclass's `list_split`.
    """

    is_users_own: ClassVar[bool] = False
    """Whether it takes `classes` and `hold_out`. A public dataset's classes and splits are fixed."""

    def __init__(
        self,
        data_root: str | None = None,
        split: str = "train",
        pipeline: Sequence[object] = (),
        exclude: str | None = None,
        indices: int | Sequence[int] | None = None,
        only: Collection[str] | None = None,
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
            # The audit also ranks the photos that are held out, so its list may name them.
            marked = excluded_names(Path(exclude), listing.all_names or [sample.name for sample in listing.samples])
            listing.samples, count = (
                [sample for sample in listing.samples if sample.name not in marked],
                len(listing.samples),
            )
            listing.excluded = sorted(marked)
            listing.notes.append(f"{exclude}: left out {count - len(listing.samples)} photos marked fix or drop.")
        if only is not None:
            kept = set(only)
            listing.samples = [sample for sample in listing.samples if sample.name in kept]
        if not listing.samples and not listing.problems:
            listing.problems.append(f"{listing.folder}: no photos found for the split {split!r}.")
        if strict:
            raise_problems(listing.problems)
            PhotoCache().drop_stale()
        super().__init__(data_root=str(root), pipeline=list(pipeline), test_mode=test_mode, lazy_init=lazy_init)
        self._metainfo = self.describe()

    def list_split(self, root: Path, split: str) -> Listing[AnySample]:
        raise NotImplementedError

    def describe(self) -> dict[str, object]:
        """The metainfo: the classes and what belongs to them."""
        raise NotImplementedError

    @classmethod
    def follow_training(cls, options: ConfigDict, trained_on: Mapping[str, object], classes: Sequence[str]) -> None:
        """Fill in what the dataset's `options` leave open, as it was for a trained model."""
        options["data_root"] = options.get("data_root") or trained_on.get("data_root")
        if cls.is_users_own:
            options["classes"] = tuple(classes)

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


def tell_of(listings: Iterable[Listing]) -> None:
    """Log what was recognised in a dataset's splits, and what was worked around, once each."""
    listings = list(listings)
    for summary in dict.fromkeys(listing.summary for listing in listings if listing.summary):
        tell(summary)
    for note in dict.fromkeys(note for listing in listings for note in listing.notes):
        warn(note)


def list_datasets(cfg: Config, splits: Sequence[str], required: bool = True) -> dict[str, ListedDataset]:
    """List the named splits that mmfood reads.

    The first split must exist if `required`. Others that the data lacks are left out.
    """
    datasets = {}
    for split, options in dataset_configs(cfg):
        if split in splits and dataset_class(options):
            try:
                datasets[split] = list_dataset(options)
            except MissingSplit:
                if required and split == splits[0]:
                    raise
    return datasets


def listings_of(dataset: object) -> list[Listing]:
    """What a built dataset lists, inside any wrapper. Empty for a stock one."""
    if isinstance(dataset, ListedDataset):
        return [dataset.listing]
    inner = getattr(dataset, "datasets", None) or ([dataset.dataset] if hasattr(dataset, "dataset") else [])
    return [listing for wrapped in inner for listing in listings_of(wrapped)]


def problems_in(listings: Mapping[str, Listing]) -> list[str]:
    return list(dict.fromkeys(problem for listing in listings.values() for problem in listing.problems))
