"""Trains a segmenter or a classifier from a config."""

import copy
import math
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import get_world_size

from mmfood.apis.plugins import dataset_class, list_datasets, plugin_scope
from mmfood.errors import InputError, raise_problems
from mmfood.runtime.devices import join_processes
from mmfood.runtime.optim import apply_amp, drop_empty_phases
from mmfood.runtime.record import last_checkpoint
from mmfood.runtime.runner import FoodRunner


def train(cfg: Config) -> Path | None:
    """Check the data, fit the model's outputs to its classes, and train. Gives the last checkpoint."""
    cfg = copy.deepcopy(cfg)
    join_processes(cfg.get("launcher", "none"))
    with plugin_scope(cfg.get("default_scope")) as plugin:
        datasets = list_datasets(cfg, ("train", "val"))
        if "train" in datasets:
            dataset = datasets["train"]
            raise_problems(dataset.check({name: found.listing for name, found in datasets.items()})[0])
            plugin.fit_to_classes(cfg.model, dataset.metainfo)
            _fit_batches(cfg, len(dataset.listing.samples))
        if cfg.get("val_dataloader") and dataset_class(cfg.val_dataloader.dataset) and "val" not in datasets:
            cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
        apply_amp(cfg)
        FoodRunner.from_cfg(cfg).train()
    return last_checkpoint(cfg.work_dir)


def _fit_batches(cfg: Config, photos: int) -> None:
    loader = cfg.train_dataloader
    if "split" not in loader.dataset:  # A wrapper changes the number of photos.
        return
    per_process = math.ceil(photos / get_world_size())
    if per_process < 2:
        raise InputError(f"{loader.dataset.data_root}: BatchNorm needs 2 training photos for each process.")
    loader.batch_size = min(loader.batch_size, per_process)
    drop_empty_phases(cfg, per_process // loader.batch_size)
