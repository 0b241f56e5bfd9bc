"""Trains a segmenter or a classifier from a config."""

import copy
import math
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import get_world_size

from mmfood import shipped
from mmfood.data.samples import HoldOut
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike
from mmfood.runtime.config import model_config
from mmfood.runtime.datasets import dataset_class, dataset_configs, list_datasets, tell_of
from mmfood.runtime.hooks.resume import checkpoint_to_resume
from mmfood.runtime.normalisation import settle_normalisation
from mmfood.runtime.runner import FoodRunner, join_processes_of
from mmfood.runtime.saved import Checkpoint, SavedModel
from mmfood.runtime.schedules import drop_empty_phases
from mmfood.runtime.task import task_for
from mmfood.runtime.work_dirs import last_checkpoint


def train(cfg: Config, extend: PathLike | None = None) -> Path | None:
    """Check the data, fit the model's outputs to its classes, and train. Gives the last checkpoint.

    Args:
        extend: A model with a frozen backbone, which learns the data's foods and keeps its own.
    """
    cfg = copy.deepcopy(cfg)
    task = task_for(cfg.get("default_scope"))
    join_processes_of(cfg)
    _make_paths_absolute(cfg)
    with task.scope():
        if cfg.get("load_from"):
            cfg.load_from = str(shipped.model(cfg.load_from) or cfg.load_from)
        if extend:
            task.extend(cfg, _to_extend(cfg, extend))
        _follow_the_start(cfg)
        datasets = list_datasets(cfg, ("train", "val"))
        if "train" in datasets:
            dataset = datasets["train"]
            raise_problems(dataset.check({split: found.listing for split, found in datasets.items()})[0])
            tell_of(found.listing for found in datasets.values())
            _pin_hold_out(cfg, dataset.listing.hold_out)
            task.fit_training(cfg, dataset.metainfo)
            _fit_batches(cfg, len(dataset.listing.samples))
        if cfg.get("val_dataloader") and dataset_class(cfg.val_dataloader.dataset) and "val" not in datasets:
            cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
        FoodRunner.for_training(cfg).train()
    return last_checkpoint(cfg.work_dir)


def _to_extend(cfg: Config, source: PathLike) -> Checkpoint:
    model = SavedModel.open(source)
    if cfg.get("load_from") or len(model.checkpoints) > 1:
        raise InputError(f"{model.name}: --extend starts from a single model, so it takes no load_from or ensemble.")
    if model.first.path.resolve().parent == Path(cfg.work_dir).resolve():
        raise InputError(f"{cfg.work_dir}: holds the model to extend, which stays as it is. Name a new --work-dir.")
    return model.first


def _make_paths_absolute(cfg: Config) -> None:
    """The checkpoint remembers them, and may be used from another folder."""
    for _, dataset in dataset_configs(cfg):
        for key in ("data_root", "exclude"):
            if dataset.get(key):
                dataset[key] = str(Path(dataset[key]).expanduser().resolve())


def _follow_the_start(cfg: Config) -> None:
    """Take over from the run's first weights what the config leaves open."""
    load_from = cfg.get("load_from")
    resumed = checkpoint_to_resume(cfg.work_dir, load_from) if cfg.get("resume") else None
    start = resumed or (load_from if load_from and Path(load_from).is_file() else None)
    checkpoint = SavedModel.open(start).first if start else None
    settle_normalisation(model_config(cfg), checkpoint.record if checkpoint else None)
    if checkpoint and resumed and checkpoint.record:
        _read_data_as_before(cfg, checkpoint)


def _read_data_as_before(cfg: Config, checkpoint: Checkpoint) -> None:
    """A resumed run keeps the photos that it had. One of version 1 also keeps its classes, which may differ today."""
    trained_on = checkpoint.record["dataset"]
    for _, options in dataset_configs(cfg):
        kind = dataset_class(options)
        if kind and kind.is_users_own and not options.get("hold_out"):
            options.hold_out = trained_on.get("hold_out") or 0
        if kind and checkpoint.record["format_version"] == 1:
            kind.follow_training(options, trained_on, checkpoint.metainfo["classes"])


def _pin_hold_out(cfg: Config, hold_out: HoldOut | None) -> None:
    """Write into every loader's config, and so into the checkpoint, how photos were held out."""
    for _, options in dataset_configs(cfg):
        if hold_out and (kind := dataset_class(options)) and kind.is_users_own:
            options.hold_out = hold_out


def _fit_batches(cfg: Config, photos: int) -> None:
    loader = cfg.train_dataloader
    if "split" not in loader.dataset:  # A wrapper changes the number of photos.
        return
    per_process = math.ceil(photos / get_world_size())
    if per_process < 2:
        raise InputError(f"{loader.dataset.data_root}: BatchNorm needs 2 training photos for each process.")
    loader.batch_size = min(loader.batch_size, per_process)
    drop_empty_phases(cfg, per_process // loader.batch_size)
