"""The split under audit, read without augmentation, and a second annotation of it."""

import copy
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DATASETS

from mmfood.apis.checkpoints import LABEL_STEPS, Trained
from mmfood.apis.plugins import dataset_class
from mmfood.data.checks import inspect_all
from mmfood.data.classes import IGNORE, ids_by_name
from mmfood.data.folders import data_folder, name_key, split_folder
from mmfood.data.own import formats_in
from mmfood.data.photos import resize_map, verify_photo
from mmfood.data.samples import Sample, Split
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike, digest, file_digest
from mmfood.runtime.config import dataset_configs
from mmfood.runtime.record import require_same_classes


class Subject:
    """Build it inside `plugin_scope`. `fingerprints` change whenever a photo or its annotation does."""

    def __init__(self, cfg: Config, split: str, trained: Trained | None) -> None:
        datasets = dict(dataset_configs(cfg))
        self._dataset = copy.deepcopy(datasets.get(split) or dict(datasets["test"], split=split))
        if not dataset_class(self._dataset):
            raise InputError(f"{cfg.filename}: the audit reads mmfood's datasets, not {self._dataset['type']}.")
        self._dataset.update(pipeline=[], lazy_init=True)
        if trained:
            trained.complete_dataset(self._dataset)
        self.listing: Split = DATASETS.build(self._dataset).listing
        self.samples, self.classes = self.listing.samples, self.listing.classes
        if trained:
            require_same_classes(trained.path, trained.classes, self.classes)
        self.steps = [step for step in datasets["test"]["pipeline"] if step["type"] not in LABEL_STEPS]
        self._pipeline = Compose(self.steps)
        self.fingerprints = inspect_all(self.listing, self.samples, self._fingerprint)
        raise_problems(self.listing.problems)

    def _fingerprint(self, sample: Sample) -> str:
        verify_photo(sample.photo)
        return digest(file_digest(sample.photo), sample.upright, sample.mask(self.classes).tobytes())

    def load(self, index: int) -> tuple[Any, np.ndarray]:
        """A photo packed for the model, and its labels [H, W] at its own size."""
        sample = self.samples[index]
        return self._pipeline(dict(img_path=str(sample.photo), upright=sample.upright)), sample.mask(self.classes)

    def true_errors(self, clean_root: PathLike) -> dict[str, float]:
        """For each photo that `clean_root` has too, the share of its pixels that is labelled otherwise there."""
        dataset = {key: value for key, value in self._dataset.items() if key not in ("indices", "exclude")}
        dataset["data_root"] = root = data_folder(str(clean_root))
        if dataset["type"] == "UECFoodPixDataset":
            dataset["type"] = "UECFoodPixCompleteDataset"
        if dataset["type"] == "FoodSegDataset":
            dataset["classes"] = self.classes
            if dataset.get("ann_format") not in formats_in(split_folder(root, dataset["split"]) or root):
                dataset["ann_format"] = None
        clean: Split = DATASETS.build(dataset).listing
        by_name = {name_key(sample.name): sample for sample in clean.samples}
        shared = [sample for sample in self.samples if name_key(sample.name) in by_name]
        if not shared:
            raise InputError(f"{clean.folder}: has none of the photos of {self.listing.folder}, by name.")
        # The two may number their classes differently. One that only the clean copy has matches nothing.
        ids, own_ids = np.full(256, IGNORE, np.int32), ids_by_name(self.classes)
        ids[: len(clean.classes)] = [own_ids.get(name_key(name), -1) for name in clean.classes]
        if clean.classes == self.classes:
            ids = np.arange(256, dtype=np.int32)

        def error(sample: Sample) -> float:
            labels = sample.mask(self.classes)
            truth = ids[resize_map(by_name[name_key(sample.name)].mask(clean.classes), labels.shape[::-1])]
            counted = (labels != IGNORE) & (truth != IGNORE)
            return float(((labels != truth) & counted).sum() / max(counted.sum(), 1))

        errors = inspect_all(clean, shared, error)
        raise_problems(clean.problems)
        return {sample.name: share or 0.0 for sample, share in zip(shared, errors, strict=True)}
