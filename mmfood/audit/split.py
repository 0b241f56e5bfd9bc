"""The split under audit, read without augmentation, and a second annotation of it."""

import numpy as np
from mmengine.config import Config
from mmengine.dataset import Compose

from mmfood.apis.splits import list_as_trained, split_options
from mmfood.data.checks import inspect_all
from mmfood.data.classes import IGNORE, ids_by_name
from mmfood.data.folders import data_folder, name_key
from mmfood.data.own import formats_in
from mmfood.data.photos import resize_map, size_of
from mmfood.data.samples import Listing, Sample
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike
from mmfood.runtime.components import building
from mmfood.runtime.datasets import dataset_class, dataset_configs, list_dataset, tell_of
from mmfood.runtime.estimator import Packed
from mmfood.runtime.pipelines import photo_steps
from mmfood.runtime.saved import Checkpoint
from mmfood.runtime.weights import to_plain


class AuditedSplit:
    """Build it inside the task's scope. `fingerprints` change whenever a photo or its annotation does."""

    def __init__(self, cfg: Config, split: str, checkpoint: Checkpoint | None) -> None:
        self.options = split_options(cfg, split)
        kind = dataset_class(self.options)
        if kind and kind.is_users_own and split == "train":
            self.options.hold_out = 0  # Held-out photos can be badly labelled too.
        dataset = list_as_trained(self.options, checkpoint) if checkpoint else list_dataset(self.options)
        self.listing: Listing[Sample] = dataset.listing
        self.samples, self.classes = self.listing.samples, self.listing.classes
        self.steps = to_plain(photo_steps(dict(dataset_configs(cfg))["test"]["pipeline"]))
        with building("the test pipeline"):
            self._pipeline = Compose(self.steps)
        self.fingerprints = inspect_all(self.listing, self.samples, lambda sample: sample.fingerprint(self.classes))
        raise_problems(self.listing.problems)
        tell_of([self.listing])

    def pack(self, sample: Sample) -> Packed:
        """Any photo, ready for the model."""
        packed: Packed = self._pipeline(dict(img_path=str(sample.photo), upright=sample.upright))
        return packed

    def load(self, index: int) -> tuple[Packed, np.ndarray]:
        """A photo packed for the model, and its labels [H, W] at its own size."""
        return self.pack(self.samples[index]), self.samples[index].mask(self.classes)

    def true_errors(self, clean_root: PathLike) -> dict[str, float]:
        """For each photo that `clean_root` has too, the share of its pixels that is labelled otherwise there."""
        clean = self._list_clean(clean_root)
        by_name = {name_key(sample.name): sample for sample in clean.samples}
        shared = [sample for sample in self.samples if name_key(sample.name) in by_name]
        if not shared:
            raise InputError(f"{clean.folder}: has none of the photos of {self.listing.folder}, by name.")
        # The two may number their classes differently. One that only the clean copy has matches nothing.
        own_id = np.arange(IGNORE + 1)
        if clean.classes != self.classes:
            ids = ids_by_name(self.classes)
            own_id[: len(clean.classes)] = [ids.get(name_key(name), -1) for name in clean.classes]

        def error(sample: Sample) -> float:
            labels = sample.mask(self.classes)
            truth = own_id[resize_map(by_name[name_key(sample.name)].mask(clean.classes), size_of(labels))]
            counted = (labels != IGNORE) & (truth != IGNORE)
            return float(((labels != truth) & counted).sum() / max(counted.sum(), 1))

        errors = inspect_all(clean, shared, error)
        raise_problems(clean.problems)
        return {sample.name: share or 0.0 for sample, share in zip(shared, errors, strict=True)}

    def _list_clean(self, clean_root: PathLike) -> Listing[Sample]:
        options = {key: value for key, value in self.options.items() if key not in ("indices", "exclude")}
        options["data_root"] = root = data_folder(str(clean_root), "--clean-root")
        if options["type"] == "UECFoodPixDataset":
            options["type"] = "UECFoodPixCompleteDataset"
        if options["type"] == "FoodSegDataset":
            options["classes"] = self.classes
            if options.get("ann_format") not in formats_in(root):
                options["ann_format"] = None
        return list_dataset(options).listing
