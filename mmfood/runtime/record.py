"""The plain data that travels with the weights, under the key `mmfood` of a checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from mmengine.config import Config, ConfigDict
from mmengine.runner import Runner
from torch import Tensor

import mmfood
from mmfood.answers.card import Hierarchy, ModelCard, TrainingData
from mmfood.answers.dish_familiarity import DishFamiliarity
from mmfood.answers.familiarity import Familiarity
from mmfood.answers.settings import Preprocessing
from mmfood.data.classes import palette
from mmfood.data.samples import fingerprint
from mmfood.errors import InputError
from mmfood.files import PathLike, digest
from mmfood.runtime.config import model_config
from mmfood.runtime.datasets import dataset_configs, listings_of
from mmfood.runtime.pipelines import Step, photo_steps
from mmfood.runtime.run_config import read_run_config
from mmfood.runtime.weights import Content, to_plain

FORMAT_VERSION = 2
RECORD_KEY = "mmfood"


class Metainfo(TypedDict, total=False):
    """A dataset's, under OpenMMLab's names."""

    classes: Sequence[str]
    palette: Sequence[Sequence[int]]
    cuisines: Sequence[str]
    cuisine_of_dish: Sequence[int]


class Training(TypedDict, total=False):
    """What makes a run the same run, beside its model."""

    datasets: list[ConfigDict]
    """The train loader's, with their pipelines."""
    photos: int
    fingerprint: str
    """Of those photos and their labels."""
    signatures: Tensor
    """[photos, bytes], to know those photos again. They include those of the checkpoint that the run started from."""
    excluded: list[str]
    """The photos that a review list left out."""
    excluded_digests: list[str]
    """Of their names. An exported file has these instead."""
    optim_wrapper: ConfigDict
    seed: int | None


class Record(TypedDict, total=False):
    """Empty for a checkpoint that mmfood didn't write."""

    format_version: int
    mmfood_version: str
    scope: str
    model: ConfigDict
    pipeline: list[Step]
    """The test pipeline."""
    dataset: ConfigDict
    """The test dataset, without its pipeline."""
    metainfo: Metainfo
    run: str
    """The name of the run's folder of logs."""
    max_iters: int
    training: Training
    testing: ConfigDict
    """The parts of the config that `test` needs."""
    calibration: dict[str, object]
    familiarity: dict[str, object] | None
    """None if the run's config turned it off."""
    dish_familiarity: dict[str, object] | None


def make_record(runner: Runner, training: Training) -> Record:
    """What is needed to use the weights without their config file."""
    dataset = tested_dataset(runner.cfg)
    record = Record(
        format_version=FORMAT_VERSION,
        mmfood_version=mmfood.__version__,
        scope=runner.cfg.get("default_scope"),
        model=model_config(runner.cfg) if "model" in runner.cfg else {},
        pipeline=dataset.get("pipeline", []),
        dataset={key: value for key, value in dataset.items() if key != "pipeline"},
        metainfo=metainfo_in(runner.train_dataloader.dataset),
        run=runner.timestamp,
        max_iters=runner.max_iters,
        training=training,
        testing=_testing(runner.cfg),
    )
    plain: Record = to_plain(record)
    return plain


def excluded_digests(training: Training) -> set[str]:
    return {*map(digest, training.get("excluded", ())), *training.get("excluded_digests", ())}


def tested_dataset(cfg: Config) -> ConfigDict:
    datasets = dict(dataset_configs(cfg))
    return datasets.get("test") or datasets.get("val") or ConfigDict()


def stored_familiarity(familiarity: Familiarity | DishFamiliarity) -> dict[str, object]:
    fields = asdict(familiarity)
    return {name: torch.from_numpy(item) if isinstance(item, np.ndarray) else item for name, item in fields.items()}


def familiarity_of(record: Record) -> Familiarity | None:
    stored = record.get("familiarity")
    return Familiarity(**_with_arrays(stored)) if stored else None


def with_familiarity(card: ModelCard, record: Record) -> ModelCard:
    stored = record.get("dish_familiarity")
    of_dishes = DishFamiliarity(**_with_arrays(stored)) if stored else None
    return replace(card, familiarity=familiarity_of(record), dish_familiarity=of_dishes)


def _with_arrays(stored: Mapping[str, object]) -> dict[str, Any]:
    return {name: item.numpy() if isinstance(item, Tensor) else item for name, item in stored.items()}


def describe_training(runner: Runner) -> Training:
    dataset = runner.train_dataloader.dataset
    training = _configured_training(runner.cfg)
    training["photos"] = len(dataset)
    if listings := listings_of(dataset):
        training["fingerprint"] = fingerprint(listings)
        training["excluded"] = [name for listing in listings for name in listing.excluded]
    return training


def _configured_training(cfg: Config) -> Training:
    wrapper = cfg.get("optim_wrapper") or {}
    return Training(
        datasets=to_plain([dataset for split, dataset in dataset_configs(cfg) if split == "train"]),
        optim_wrapper=to_plain({key: wrapper.get(key) for key in ("optimizer", "paramwise_cfg")}),
        seed=(cfg.get("randomness") or {}).get("seed"),
    )


def _testing(cfg: Config) -> ConfigDict:
    split = "test" if cfg.get("test_dataloader") else "val"
    return dict(
        test_dataloader=cfg.get(f"{split}_dataloader"),
        test_evaluator=cfg.get(f"{split}_evaluator"),
        custom_hooks=[hook for hook in cfg.get("custom_hooks") or [] if hook["type"] == "MCDropoutHook"],
    )


def record_of(checkpoint: Content, source: PathLike) -> Record:
    """The checkpoint's record, with the keys of today's version."""
    record: Record = checkpoint.get(RECORD_KEY, {})
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{source}: written by mmfood {record.get('mmfood_version')}. Upgrade to open it.")
    return _from_version_1(record, Path(source)) if record.get("format_version") == 1 else record


def _from_version_1(record: Record, path: Path) -> Record:
    """Version 1 left its training and testing to the config that its run saved, which may be gone."""
    run_folder = path.parent / Path(str(record.get("run"))).name
    if cfg := read_run_config(run_folder / "config.py"):
        return {"training": _configured_training(cfg), "testing": to_plain(_testing(cfg)), **record}
    loader = dict(dataset=dict(record.get("dataset", {}), pipeline=record.get("pipeline")))
    return {"testing": dict(test_dataloader=loader), **record}


def metainfo_of(checkpoint: Content) -> Metainfo:
    """The classes that a checkpoint was trained on, also a stock one. Empty if it doesn't say."""
    meta = checkpoint.get("meta") or {}
    metainfo: Metainfo = meta.get("dataset_meta") or Metainfo(classes=meta.get("CLASSES") or ())
    return metainfo


def metainfo_in(dataset: object) -> Metainfo:
    return getattr(dataset, "metainfo", Metainfo())


def has_same_outputs(first: Metainfo, second: Metainfo) -> bool:
    """Whether the classes are the same, and any cuisines that they belong to."""
    same_classes = list(first.get("classes") or ()) == list(second.get("classes") or ())
    return same_classes and list(first.get("cuisine_of_dish") or ()) == list(second.get("cuisine_of_dish") or ())


def make_card(
    metainfo: Metainfo, pipeline: Sequence[Step], model: Mapping[str, object], training: Training | None = None
) -> ModelCard:
    """The card of an uncalibrated model, from the configs of its test pipeline and of itself."""
    classes = tuple(metainfo.get("classes") or ())
    colours = to_plain(metainfo.get("palette")) or palette(len(classes))
    hierarchy = None
    if metainfo.get("cuisines"):
        hierarchy = Hierarchy(tuple(metainfo["cuisines"]), tuple(metainfo["cuisine_of_dish"]))
    training = training or Training()
    datasets = training.get("datasets") or [{}]
    signatures = training["signatures"].numpy() if "signatures" in training else None
    return ModelCard(
        classes=classes,
        palette=tuple(map(tuple, colours)),
        hierarchy=hierarchy,
        preprocessing=Preprocessing(to_plain(photo_steps(pipeline)), to_plain(model.get("data_preprocessor") or {})),
        trained_on=TrainingData(datasets[0].get("data_root"), training.get("photos"), signatures),
    )
