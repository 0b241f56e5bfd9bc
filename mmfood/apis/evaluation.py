"""Tests a checkpoint on a config's test split, and writes metrics, predictions and a report."""

import copy
import logging
import math
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from mmfood.apis.checkpoints import Trained
from mmfood.apis.plugins import dataset_class, list_datasets, plugin_scope
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike, write_csv, write_json
from mmfood.report import classification, segmentation
from mmfood.report.outputs import FORMAT_VERSION, claim_folder
from mmfood.runtime.config import dataset_configs
from mmfood.runtime.hooks import bare_model
from mmfood.runtime.record import require_same_classes
from mmfood.runtime.runner import FoodRunner
from mmfood.runtime.weights import to_plain
from mmfood.uncertainty.masks import check_sample_count


def run_config(trained: Trained) -> Path:
    """The config file that a checkpoint's run saved beside it."""
    path = trained.path.parent / Path(str(trained.record.get("run"))).name / "config.py"
    if not path.is_file():
        raise InputError(f"{trained.path}: its run's config is not beside it. Name a CONFIG before the CHECKPOINT.")
    return path


def evaluate(
    cfg: Config,
    checkpoint: PathLike | Trained | None = None,
    out: PathLike | None = None,
    show_dir: PathLike | None = None,
    **sampling: Any,
) -> dict[str, Any]:
    """Test with MC-dropout, and give the content of metrics.json.

    Args:
        checkpoint: By default, the last one in the config's work directory.
        out: By default, test/ in the work directory.
        sampling: `samples`, `seed`, `stratified` and, for a segmenter, the other options of `MCSampler`.
    """
    cfg = copy.deepcopy(cfg)
    trained = checkpoint if isinstance(checkpoint, Trained) else Trained.open(checkpoint or cfg.work_dir)
    out = Path(out or Path(cfg.work_dir, "test"))
    sampling = {key: value for key, value in sampling.items() if value is not None}
    check_sample_count(sampling.get("samples", 0))
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"):
        cfg[key] = None
    cfg.update(val_dataloader=None, val_cfg=None, val_evaluator=None)
    cfg.update(load_from=str(trained.path), resume=False, work_dir=str(out / "log"))
    with plugin_scope(cfg.get("default_scope")) as plugin:
        if trained.record.get("scope", cfg.default_scope) != cfg.default_scope:
            raise InputError(f"{trained.path}: holds another kind of model. Use the config that trained it.")
        folder = _fit_to_data(cfg, trained, plugin)
        claim_folder(out)
        steps = to_plain(dict(dataset_configs(cfg))["test"].get("pipeline"))
        if steps != (trained.record.get("pipeline") or steps):
            print_log(
                f"The test pipeline is not the one that {trained.path} was trained for.", "current", logging.WARNING
            )

        segmenting = cfg.default_scope == "mmseg"
        if segmenting:
            _add_sampling(cfg, dict(sampling, out_dir=str(out), **({"show_dir": str(show_dir)} if show_dir else {})))
        else:
            cfg.model.head.update({key: value for key, value in sampling.items() if key != "precision"})
        cfg.default_hooks.setdefault("logger", dict(type="LoggerHook"))["interval"] = 10
        cfg.setdefault("log_processor", {})["num_digits"] = 3
        trained.content.pop("state_dict", None)
        runner = FoodRunner.from_cfg(cfg)
        scores = runner.test()
    details: dict[str, Any] = {}
    for metric in runner.test_evaluator.metrics:
        details |= getattr(metric, "details", {})
    if segmenting:
        hook = next(hook for hook in runner.hooks if isinstance(hook, plugin.MCDropoutHook))
        settings = hook.sampler.settings
    else:
        head: Any = bare_model(runner).head
        settings = dict(mc_samples=head.samples, seed=head.seed, stratified=head.stratified)
    settings |= dict(checkpoint=str(trained.path), data=folder, photos=len(runner.test_dataloader.dataset))
    per_photo = details.pop("per_photo", [])
    metrics = _without_nan(to_plain(dict(format_version=FORMAT_VERSION, **scores, settings=settings, **details)))
    if is_main_process():
        write_json(out / "metrics.json", metrics)
        if segmenting:
            segmentation.write_report(out, metrics, per_photo, hook.show_dir)
        else:
            write_csv(out / "predictions.csv", list(per_photo[0]), per_photo)
            classification.write_report(out, metrics, per_photo)
    return metrics


def _fit_to_data(cfg: Config, trained: Trained, plugin: Any) -> str | None:
    """Check the test split against the checkpoint, and size the model for it. Gives the split's folder."""
    for _, options in dataset_configs(cfg):
        if dataset_class(options):
            trained.complete_dataset(options)
    dataset = list_datasets(cfg, ("test",)).get("test")
    if dataset is None:
        return cfg.test_dataloader.dataset.get("data_root")
    listing = dataset.listing
    require_same_classes(trained.path, trained.classes, listing.classes)
    saved = trained.record.get("metainfo", {}).get("cuisine_of_dish")
    if saved and list(saved) != list(listing.cuisine_of_dish):
        raise InputError(f"{trained.path}: was trained with other cuisines for these dishes. Use its hierarchy.")
    raise_problems(dataset.check({"test": listing})[0])
    plugin.fit_to_classes(cfg.model, dataset.metainfo)
    print_log(f"Testing {trained.path} on the {len(listing.samples)} photos of {listing.folder}.", "current")
    return str(listing.folder)


def _add_sampling(cfg: Config, options: dict[str, Any]) -> None:
    hooks = list(cfg.get("custom_hooks") or [])
    given: dict[str, Any] = next((hook for hook in hooks if hook["type"] == "MCDropoutHook"), {})
    cfg.custom_hooks = [hook for hook in hooks if hook is not given] + [{**given, **options, "type": "MCDropoutHook"}]
    ours = ("FoodIoUMetric", "UncertaintyMetric")
    metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
    others = [metric for metric in metrics if metric["type"] not in (*ours, "IoUMetric")]
    cfg.test_evaluator = [*(dict(type=name) for name in ours), *others]


def _without_nan(value: Any) -> Any:
    """JSON has no NaN, so an undefined score becomes null."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
