"""Decides what may be built from the config inside a checkpoint. Call these inside `plugin_scope`."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.registry import MODELS, TRANSFORMS, Registry

from mmfood.errors import InputError
from mmfood.files import PathLike

# These matter only in training, and some of their options open files.
_TRAINING_KEYS = {"init_cfg", "pretrained", "checkpoint_path", "loss_decode", "loss", "sampler"}
_TRAINING_KEYS |= {"auxiliary_head", "train_cfg", "batch_augments", "_scope_"}
_UPSTREAM = ("mmseg.", "mmpretrain.", "mmcv.", "mmengine.")
# Upstream components elsewhere, such as the multimodal ones, evaluate or unpickle their options.
_MODEL_PACKAGES = (
    *(f"mmseg.models.{part}" for part in ("segmentors", "backbones", "necks", "decode_heads", "data_preprocessor")),
    *(f"mmpretrain.models.{part}" for part in ("backbones", "necks", "utils.data_preprocessor")),
    "mmcv.cnn.bricks",
    "mmengine.utils.dl_utils",
)
_UNSAFE_MODELS = ("VPD", "TIMMBackbone")
_STOCK_STEPS = ("Resize", "ResizeEdge", "CenterCrop", "ResizeToMultiple", "CLAHE", "PackSegInputs", "PackInputs")


def registered(registry: Registry, name: Any) -> Any:
    """Look a name up in the current scope. `Registry.get` would also import a dotted name."""
    with registry.switch_scope_and_registry(None) as scoped:
        scoped.import_from_location()
        registry.import_from_location()
        return {**registry.module_dict, **scoped.module_dict}.get(name) if isinstance(name, str) else None


def vetted_model(config: Any, source: PathLike) -> Any:
    """A model's config without its training options."""
    if isinstance(config, list | tuple):
        return type(config)(vetted_model(item, source) for item in config)
    if not isinstance(config, dict):
        return config
    if "type" in config:
        _require_trusted(MODELS, config["type"], source)
    return {key: vetted_model(item, source) for key, item in config.items() if key not in _TRAINING_KEYS}


def vetted_steps(steps: Sequence[Mapping[str, Any]], source: PathLike) -> list[dict[str, Any]]:
    for step in steps:
        _require_trusted(TRANSFORMS, step["type"], source)
    return [{key: value for key, value in step.items() if key != "_scope_"} for step in steps]


def _require_trusted(registry: Registry, name: Any, source: PathLike) -> None:
    component = registered(registry, name)
    module = getattr(component, "__module__", "")
    known = name in _STOCK_STEPS or (module.startswith(_MODEL_PACKAGES) and name not in _UNSAFE_MODELS)
    if component is None or (module.startswith(_UPSTREAM) and not known):
        raise InputError(
            f"{source}: its config names {name!r}, which is not a registered component that is safe to build "
            "from a checkpoint. If it is your own, import its module first."
        )
