"""The top-level keys that users may set, and the mmengine keys that each stands for."""

from collections.abc import Mapping
from pathlib import Path

from mmengine.config import Config, ConfigDict

from mmfood.data.photos import checked_size
from mmfood.errors import InputError
from mmfood.runtime.datasets import dataset_configs
from mmfood.runtime.precision import set_mixed_precision

_DATASET_KEYS = ("data_root", "ann_format", "upright", "cuisine", "exclude", "hold_out")
SHORTCUTS = (*_DATASET_KEYS, "input_size", "amp")
# Copies of the test pipeline, which MMSeg's `inference_model` and `--tta` read.
_UPSTREAM_PIPELINES = ("test_pipeline", "tta_pipeline")


def take_shortcuts(cfg: Config) -> dict[str, object]:
    """Remove a config file's top-level keys, and give them."""
    is_stock = not any("split" in dataset for _, dataset in dataset_configs(cfg))
    # A stock config has `data_root` as a variable of its own, which it has used already.
    keys = [key for key in SHORTCUTS if not (is_stock and key == "data_root")]
    values = {key: cfg.pop(key, None) for key in keys}
    return {key: value for key, value in values.items() if value is not None}


def hand_down(cfg: Config, shortcuts: Mapping[str, object]) -> None:
    """Set what each key stands for. One that has nothing to reach is an error."""
    for key, value in shortcuts.items():
        if key == "input_size":
            _set_input_size(cfg, value)
        elif key != "amp":
            _set_dataset_option(cfg, key, value)
        elif cfg.get("optim_wrapper"):
            set_mixed_precision(cfg.optim_wrapper, value)


def _set_dataset_option(cfg: Config, key: str, value: object) -> None:
    datasets = [dataset for split, dataset in dataset_configs(cfg) if key != "exclude" or split == "train"]
    if key != "data_root":
        datasets = [dataset for dataset in datasets if "split" in dataset]
    if not datasets:
        raise InputError(f"{key} works on mmfood's datasets, and this config has none that takes it.")
    if key in ("data_root", "exclude"):
        value = str(Path(str(value)).expanduser().resolve())
    for dataset in datasets:
        dataset[key] = value


def _set_input_size(cfg: Config, value: object) -> None:
    size = checked_size(value)
    pipelines = [dataset.get("pipeline", []) for _, dataset in dataset_configs(cfg)]
    found = [(loader, steps) for steps in pipelines if (loader := _photo_loader(steps))]
    if not found:
        raise InputError("input_size sets the size of LoadPhoto, and this config has no such step. Change its Resize.")
    for loader, steps in found:
        if loader.get("size"):
            old_size = checked_size(loader.size)
            for step in steps:
                if "crop_size" in step:
                    _scale_crop(step, size[0] / old_size[0], size[1] / old_size[1])
        loader.size = size


def _scale_crop(step: ConfigDict, across: float, down: float) -> None:
    """A crop keeps its share of the photo. CenterCrop names its width first, and RandomCrop its height."""
    first, second = (step.crop_size, step.crop_size) if isinstance(step.crop_size, int) else step.crop_size
    factors = (across, down) if step.type == "CenterCrop" else (down, across)
    step.crop_size = round(first * factors[0]), round(second * factors[1])


def _photo_loader(steps: list[ConfigDict]) -> ConfigDict | None:
    return next((step for step in steps if isinstance(step, dict) and step["type"] == "LoadPhoto"), None)


def align_upstream_pipelines(cfg: Config) -> None:
    """Have MMSeg's own tools load photos as the test loader does."""
    test_steps = dict(dataset_configs(cfg)).get("test", {}).get("pipeline", [])
    if wanted := _photo_loader(test_steps):
        for key in _UPSTREAM_PIPELINES:
            if loader := _photo_loader(cfg.get(key) or []):
                loader.update(wanted)
