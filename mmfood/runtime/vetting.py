"""Decides what may be built from the config inside a checkpoint. Call these inside the task's scope."""

from collections.abc import Mapping, Sequence

from mmengine.config import ConfigDict
from mmengine.registry import DATASETS, METRICS, MODELS, TRANSFORMS, Registry

from mmfood.answers.settings import SamplingOptions
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.runtime.components import registered

# These matter only in training, and some of their options open files.
_TRAINING_KEYS = {"init_cfg", "pretrained", "checkpoint_path", "loss_decode", "loss", "sampler"}
_TRAINING_KEYS |= {"auxiliary_head", "train_cfg", "batch_augments", "_scope_"}
# These would write files, or read them from elsewhere than the disk.
_REACHING_KEYS = {"output_dir", "format_only", "collect_dir", "backend_args", "file_client_args", "_scope_"}

_UPSTREAM = ("mmseg.", "mmpretrain.", "mmcv.", "mmengine.")
# Upstream components elsewhere, such as the multimodal ones, evaluate or unpickle their options.
_SAFE_PACKAGES = (
    *(f"mmseg.models.{part}" for part in ("segmentors", "backbones", "necks", "decode_heads", "data_preprocessor")),
    *(f"mmpretrain.models.{part}" for part in ("backbones", "necks", "utils.data_preprocessor")),
    "mmcv.cnn.bricks",
    "mmengine.utils.dl_utils",
)
_UNSAFE_NAMES = ("VPD", "TIMMBackbone", "DSDLSegDataset", "MultiImageMixDataset")
_SAFE_NAMES = (
    *("ImageClassifier", "ClsHead", "LinearClsHead", "StackedLinearClsHead", "VisionTransformerClsHead"),
    *("LoadImageFromFile", "LoadAnnotations", "PackSegInputs", "PackInputs"),
    *("Resize", "ResizeEdge", "CenterCrop", "ResizeToMultiple", "CLAHE"),
    *("CustomDataset", "ConcatDataset"),
    *("IoUMetric", "Accuracy", "SingleLabelMetric", "ConfusionMatrix"),
)
_MOST_WORKERS = 8


def vetted_model(config: object, source: PathLike) -> object:
    """A model's config without its training options."""
    if isinstance(config, list | tuple):
        return type(config)(vetted_model(item, source) for item in config)
    if not isinstance(config, dict):
        return config
    if "type" in config:
        _require_trusted(MODELS, config["type"], source)
    return {key: vetted_model(item, source) for key, item in config.items() if key not in _TRAINING_KEYS}


def vetted_steps(steps: Sequence[Mapping[str, object]], source: PathLike) -> list[ConfigDict]:
    return [_vetted(TRANSFORMS, step, source) for step in steps]


def vetted_testing(testing: ConfigDict, source: PathLike) -> ConfigDict:
    """The test loader, the metrics and the sampling options that a run stored."""
    loader = testing.get("test_dataloader")
    if not loader:
        raise InputError(f"{source}: its run had no test data. Name a CONFIG before the CHECKPOINT.")
    metrics = testing.get("test_evaluator") or []
    metrics = metrics if isinstance(metrics, list | tuple) else [metrics]
    sampling_keys = ("type", *SamplingOptions.__annotations__)
    hooks = [hook for hook in testing.get("custom_hooks") or [] if hook["type"] == "MCDropoutHook"]
    return ConfigDict(
        test_dataloader=dict(
            batch_size=loader.get("batch_size", 1),
            num_workers=min(loader.get("num_workers", 0), _MOST_WORKERS),
            sampler=dict(type="DefaultSampler", shuffle=False),
            dataset=vetted_dataset(loader["dataset"], source),
        ),
        test_evaluator=[_vetted(METRICS, metric, source) for metric in metrics],
        custom_hooks=[{key: hook[key] for key in sampling_keys if key in hook} for hook in hooks],
    )


def vetted_dataset(dataset: ConfigDict, source: PathLike) -> ConfigDict:
    vetted = _vetted(DATASETS, dataset, source)
    if "pipeline" in vetted:
        vetted.pipeline = vetted_steps(vetted.pipeline, source)
    if "datasets" in vetted:
        vetted.datasets = [vetted_dataset(inner, source) for inner in vetted.datasets]
    return vetted


def _vetted(registry: Registry, config: Mapping[str, object], source: PathLike) -> ConfigDict:
    _require_trusted(registry, config.get("type"), source)
    return ConfigDict({key: value for key, value in config.items() if key not in _REACHING_KEYS})


def _require_trusted(registry: Registry, name: object, source: PathLike) -> None:
    component = registered(registry, name)
    module = getattr(component, "__module__", "")
    safe_packages = ("mmseg.datasets.",) if registry is DATASETS else _SAFE_PACKAGES
    is_known = name in _SAFE_NAMES or (module.startswith(safe_packages) and name not in _UNSAFE_NAMES)
    if component is None or (module.startswith(_UPSTREAM) and not is_known):
        raise InputError(
            f"{source}: its config names {name!r}, which is not a registered component that is safe to build "
            "from a checkpoint. If it is your own, import its module first, or give `mmfood test` your CONFIG."
        )
