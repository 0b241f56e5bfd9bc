"""Loads a config, and applies the command line to it."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.logging import print_log

from mmfood.errors import InputError, suggest
from mmfood.files import PathLike
from mmfood.runtime.bridges import package_bases
from mmfood.runtime.optim import scale_schedule
from mmfood.shipped import config as shipped_config

SPLITS = ("train", "val", "test")
_DATASET_KEYS = ("data_root", "ann_format", "upright", "cuisine")
_SHORTCUTS = (*_DATASET_KEYS, "input_size", "exclude")
# Any other top-level key is a helper variable, which nothing reads once the file is loaded.
_READ_KEYS = {
    *(f"{split}_{part}" for split in SPLITS for part in ("dataloader", "cfg", "evaluator")),
    *("model", "work_dir", "auto_scale_lr", "optim_wrapper", "param_scheduler", "default_hooks"),
    *("custom_hooks", "data_preprocessor", "load_from", "resume", "launcher", "env_cfg", "log_processor"),
    *("log_level", "visualizer", "default_scope", "randomness", "compile", "sync_bn", "model_wrapper_cfg"),
    *("find_unused_parameters", "activation_checkpointing", "efficient_conv_bn_eval", "amp", *_SHORTCUTS),
}
_ABSENT = object()


def load_config(source: PathLike, options: Mapping[str, Any] | None = None, **settings: Any) -> Config:
    """Load a config file, or a shipped config by name.

    `options` are dotted keys, as `--cfg-options` gives them. `settings` are top-level keys, such as
    `data_root`, and `epochs` or `seed`; None leaves the config's value.
    """
    path = Path(source) if Path(source).is_file() else Path(shipped_config(str(source)))
    try:
        with package_bases():
            cfg = Config.fromfile(path)
    except InputError:
        raise
    except Exception as error:  # A config is a program, and can fail as any does.
        raise InputError(f"{path}: can't be loaded as a config ({type(error).__name__}: {error}).") from None
    if "model" not in cfg:
        raise InputError(f"{path}: names no model. Inherit a whole config, such as bayes_gourmetnet_custom.")
    options = dict(options or {})
    if not any(key.startswith("param_scheduler") for key in options):
        settings["epochs"] = settings.get("epochs") or options.pop("train_cfg.max_epochs", None)
    _merge_options(cfg, options)
    if epochs := settings.pop("epochs", None):
        scale_schedule(cfg, epochs)
    if (seed := settings.pop("seed", None)) is not None:
        cfg.merge_from_dict({"randomness.seed": seed})
    for key, value in settings.items():
        if value is not None:
            cfg[key] = str(value) if isinstance(value, Path) else value
    if settings.get("data_root") or "data_root" in options:
        set_data_root(cfg, cfg.data_root)
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    _apply_shortcuts(cfg)
    return cfg


def _merge_options(cfg: Config, options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        root, *path = key.split(".")
        if root not in _READ_KEYS:
            raise InputError(f"--cfg-options {key} changes nothing: nothing reads {root!r}.{suggest(root, _READ_KEYS)}")
        current, siblings = cfg.get(root, _ABSENT), []
        for part in path:
            if isinstance(current, list | tuple):
                if not part.isdigit() or int(part) >= len(current):
                    raise InputError(f"--cfg-options {key}: {part!r} is no index of a list of {len(current)}.")
                current = current[int(part)]
            elif isinstance(current, Mapping):
                siblings, current = list(current), current.get(part, _ABSENT)
            else:
                current = _ABSENT
        if current == value:
            print_log(f"--cfg-options {key} changes nothing: it is {value!r} already.", "current", logging.WARNING)
        elif current is _ABSENT and path:
            print_log(
                f"--cfg-options {key} is not in the config. It changes nothing unless its component takes "
                f"such an argument.{suggest(path[-1], siblings)}",
                "current",
                logging.WARNING,
            )
        try:
            cfg.merge_from_dict({key: value})
        except (TypeError, KeyError) as error:
            raise InputError(f"--cfg-options {key}: {error}") from None


def dataset_configs(cfg: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each loader's name and the config of its dataset, inside any wrapper."""
    for split in SPLITS:
        pending = [cfg[f"{split}_dataloader"].dataset] if cfg.get(f"{split}_dataloader") else []
        for dataset in pending:
            if inner := dataset.get("datasets") or ([dataset["dataset"]] if "dataset" in dataset else []):
                pending += inner
            else:
                yield split, dataset


def set_data_root(cfg: Config, data_root: PathLike) -> None:
    for _, dataset in dataset_configs(cfg):
        dataset["data_root"] = str(data_root)


def _apply_shortcuts(cfg: Config) -> None:
    """Hand top-level keys down to every mmfood loader. Stock configs have their own `data_root` variable."""
    ours = [(split, dataset) for split, dataset in dataset_configs(cfg) if "split" in dataset]
    values = {key: cfg.pop(key) for key in _SHORTCUTS if ours and cfg.get(key) is not None}
    for split, dataset in ours:
        dataset.update({key: values[key] for key in _DATASET_KEYS if key in values})
        if "exclude" in values and split == "train":
            dataset["exclude"] = values["exclude"]
        # The run's config is read again later, perhaps from another folder.
        for key in ("data_root", "exclude"):
            if dataset.get(key):
                dataset[key] = str(Path(str(dataset[key])).expanduser().resolve())
        for step in dataset.get("pipeline", []):
            if "input_size" in values and "size" in step:
                step["size"] = tuple(values["input_size"])
