"""Turns a checkpoint alone into a model, its preprocessing and its data, running no code from the file."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS

from mmfood.apis.plugins import plugin_scope
from mmfood.apis.vetting import vetted_model, vetted_steps
from mmfood.data.folders import data_folder, split_folder
from mmfood.data.own import formats_in
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.runtime.devices import with_fast_layout
from mmfood.runtime.record import classes_of, last_checkpoint, record_of, require_fit
from mmfood.runtime.weights import read_checkpoint, weights_of

LABEL_STEPS = ("LoadMask", "LoadAnnotations")


@dataclass(frozen=True)
class Trained:
    """An opened checkpoint."""

    path: Path
    content: dict[str, Any]
    record: dict[str, Any]

    @classmethod
    def open(cls, path: PathLike) -> "Trained":
        """Open a checkpoint file, or the last one of a work directory."""
        path = Path(path)
        if path.is_dir():
            if not (last := last_checkpoint(path)):
                raise InputError(f"{path}: holds no last_checkpoint file. Train first, or name a CHECKPOINT.")
            path = last
        content = read_checkpoint(path)
        for key in ("optimizer", "param_schedulers", "message_hub"):
            content.pop(key, None)
        return cls(path, content, record_of(content, path))

    @property
    def classes(self) -> list[str]:
        return classes_of(self.content)

    def _require_record(self) -> dict[str, Any]:
        if not self.record.get("pipeline") or not self.classes:
            raise InputError(
                f"{self.path}: lacks the model's config and preprocessing, which `mmfood train` stores. Use "
                "`mmfood test CONFIG CHECKPOINT` for it."
            )
        return self.record

    @property
    def scope(self) -> str:
        return self._require_record()["scope"]

    def build_model(self, device: torch.device) -> Any:
        with plugin_scope(self.scope):
            model = MODELS.build(ConfigDict(vetted_model(self.record["model"], self.path)))
        return self.load_into(model, device)

    def load_into(self, model: torch.nn.Module, device: torch.device) -> Any:
        require_fit(self.path, self.content, model)
        model.load_state_dict(weights_of(self.content), strict=False)
        return with_fast_layout(revert_sync_batchnorm(model)).to(device).eval()

    def build_pipeline(self) -> Compose:
        """The test pipeline without its labels. It takes `img_path`, or a PIL image as `photo`."""
        steps = [step for step in self._require_record()["pipeline"] if step["type"] not in LABEL_STEPS]
        steps = [dict(type="LoadPhoto") if step["type"] == "LoadImageFromFile" else step for step in steps]
        with plugin_scope(self.scope):
            return Compose(vetted_steps(steps, self.path))

    def dataset_config(self, data_root: PathLike | None, ann_format: str | None = None) -> dict[str, Any]:
        """The checkpoint's kind of dataset, under another root, with no pipeline."""
        dataset = copy.deepcopy(self._require_record()["dataset"])
        dataset = {key: dataset[key] for key in ("type", "data_root", "upright", "cuisine") if key in dataset}
        if data_root:
            dataset["data_root"] = str(data_root)
        if ann_format:
            dataset["ann_format"] = ann_format
        self.complete_dataset(dataset)
        return dataset

    def complete_dataset(self, dataset: dict[str, Any]) -> None:
        """Fill in what a dataset's config leaves open, as it was in training."""
        trained_on = self.record.get("dataset", {})
        dataset["data_root"] = dataset.get("data_root") or trained_on.get("data_root")
        if dataset["type"] == "FoodSegDataset":
            dataset["classes"] = self.classes
            root = data_folder(dataset["data_root"])
            folder = split_folder(root, dataset.get("split", "test")) or root
            if not dataset.get("ann_format") and trained_on.get("ann_format") in formats_in(folder):
                dataset["ann_format"] = trained_on["ann_format"]
