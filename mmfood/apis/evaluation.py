"""Tests a model on a config's test split, and writes metrics, predictions and a report."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from mmengine.config import Config, ConfigDict

from mmfood.answers.exported import ExportedEstimator
from mmfood.answers.prediction import OUTPUT_NAMES
from mmfood.answers.settings import Sampling, SamplingOptions
from mmfood.apis.opening import task_of
from mmfood.apis.splits import list_unseen
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics
from mmfood.runtime.agreement import model_differences, pipeline_differences, require_same_settings
from mmfood.runtime.components import building
from mmfood.runtime.config import configure, model_config
from mmfood.runtime.datasets import dataset_class, dataset_configs
from mmfood.runtime.devices import default_device
from mmfood.runtime.estimator import TorchEstimator
from mmfood.runtime.exported import PackedExportEstimator
from mmfood.runtime.normalisation import settle_normalisation
from mmfood.runtime.record import make_card, with_familiarity
from mmfood.runtime.runner import FoodRunner, join_processes_of
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.task import Task, task_for
from mmfood.runtime.terminal import tell
from mmfood.runtime.upstream.mmengine_private import replace_test_loop
from mmfood.runtime.vetting import vetted_model, vetted_testing


def saved_config(checkpoint: ModelSource, options: Mapping[str, object] | None = None, **settings: object) -> Config:
    """A config for `evaluate`, from what the checkpoint stores. The other arguments are those of `load_config`."""
    model = SavedModel.open(checkpoint)
    record, task = model.first.require_record(), task_of(model)
    with task.scope():
        testing = vetted_testing(record["testing"], model.name)
        cfg = Config(dict(testing, model=vetted_model(record["model"], model.name)))
    cfg.update(default_scope=task.name, work_dir=str(model.work_dir), env_cfg=dict(cudnn_benchmark=True))
    return configure(cfg, options, **settings)


def evaluate(
    cfg: Config,
    checkpoint: ModelSource | None = None,
    out: PathLike | None = None,
    show_dir: PathLike | None = None,
    chunk_size: int | None = None,
    allow_changes: bool = False,
    **sampling: Unpack[SamplingOptions],
) -> Metrics:
    """Test with MC-dropout, and give the content of metrics.json.

    Args:
        checkpoint: By default, the chosen one of the config's work directory. A list is an ensemble.
        out: By default, test/ in the work directory.
        show_dir: Where a segmenter's panels go. By default, panels/ in `out`.
        allow_changes: Whether the model may be tested under other settings than it was trained with.
        chunk_size, sampling: As for `Inferencer`. By default, those of the calibration or else of the config.
    """
    cfg = copy.deepcopy(cfg)
    task, model = task_for(cfg.get("default_scope")), SavedModel.open(checkpoint or cfg.work_dir)
    if model.first.record.get("scope", task.name) != task.name:
        raise InputError(f"{model.name}: holds another kind of model. Use the config that trained it.")
    if not cfg.get("test_dataloader"):
        raise InputError(f"{cfg.filename}: has no test_dataloader. Add one.")
    folder = OutputFolder(out or Path(cfg.work_dir, "test"), "test", OUTPUT_NAMES)
    configured = task.take_test_options(cfg)
    configured_show_dir, configured_chunk_size = configured.pop("show_dir", None), configured.pop("chunk_size", None)
    show_dir, chunk_size = show_dir or configured_show_dir, chunk_size or configured_chunk_size
    calibration = model.card().calibration if model.stored_calibration else None
    default = calibration.sampling if calibration else Sampling().changed(**configured)
    chosen = default.changed(**sampling)

    join_processes_of(cfg)
    with task.scope():
        data = _fit_to_data(cfg, model, task)
        network_cfg, pipeline = model_config(cfg), dict(dataset_configs(cfg))["test"].get("pipeline", [])
        settle_normalisation(network_cfg, model.first.record)
        networks = [] if model.exported else model.build(default_device(), network_cfg)
        changes = model_differences(model.first.record, network_cfg) + pipeline_differences(
            model.first.record, pipeline
        )
        if model.exported:
            require_same_settings(model.name, changes)
        elif not allow_changes:
            require_same_settings(model.name, changes, " To study such a change, pass --allow-changes.")
        settings = dict(task=task.name, checkpoint=model.name, data=data, changes=changes)
        training = model.first.record.get("training")

        loader_cfg = cfg.pop("test_dataloader")  # It names every photo, which the log doesn't need.
        runner = FoodRunner.for_testing(cfg, networks[0] if networks else None, folder.path / "log")
        with building("the test loader"):
            loader = runner.build_dataloader(loader_cfg)
        # The loader packs the photos, so the estimator needs no pipeline of its own.
        card = replace(make_card(loader.dataset.metainfo, [], network_cfg, training), sampling=chosen)
        card = replace(with_familiarity(card, model.first.record), calibration=None if changes else calibration)
        estimator: TorchEstimator
        if model.exported:
            estimator = PackedExportEstimator(ExportedEstimator(model.first.path, sampling))
        else:
            estimator = task.estimator(networks, card, chunk_size)
        estimator.announce()
        with building("test_evaluator"):
            loop = task.test_loop(runner, loader, task.metrics(_metrics_of(cfg)), estimator, folder, show_dir, settings)
        del model  # Its copy of the weights is no longer needed.
        replace_test_loop(runner, loop)
        runner.test()
    return loop.metrics


def _metrics_of(cfg: Config) -> list[ConfigDict]:
    configured = cfg.get("test_evaluator") or []
    if isinstance(configured, dict):
        configured = configured.get("metrics", configured)
    return [configured] if isinstance(configured, dict) else list(configured)


def _fit_to_data(cfg: Config, model: SavedModel, task: Task) -> str | None:
    """Check the test split against the checkpoint, and size the network for it. Gives the split's folder."""
    folder = None
    for split, options in dataset_configs(cfg):
        if split != "test":
            continue
        folder = options.get("data_root")
        if kind := dataset_class(options):
            if kind.is_users_own and model.tells_unknown_servings:
                options.with_unknown = True
            options.setdefault("split", "train")
            dataset = list_unseen(options, model, keep_public_split=True)
            task.fit_to_classes(model_config(cfg), dataset.metainfo)
            folder = str(dataset.listing.folder)
            tell(f"Testing {model.name} on the {len(dataset.listing.samples)} photos of {folder}.")
    return folder
