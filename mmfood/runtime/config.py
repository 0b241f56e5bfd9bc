"""Loads a config, and applies the command line to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mmengine.config import Config, ConfigDict

from mmfood.data.splits import SPLITS
from mmfood.errors import InputError, suggest
from mmfood.files import PathLike
from mmfood.runtime.schedules import scale_schedule, stage_ends
from mmfood.runtime.shortcuts import SHORTCUTS, align_upstream_pipelines, hand_down, take_shortcuts
from mmfood.runtime.terminal import warn
from mmfood.runtime.upstream.patches import package_bases
from mmfood.shipped import CONFIG_DIR
from mmfood.shipped import config as shipped_config

# Any other top-level key is a helper variable, which nothing reads once the file is loaded.
_READ_KEYS = {
    *(f"{split}_{part}" for split in SPLITS for part in ("dataloader", "cfg", "evaluator")),
    *("model", "work_dir", "auto_scale_lr", "optim_wrapper", "param_scheduler", "default_hooks"),
    *("custom_hooks", "data_preprocessor", "load_from", "resume", "launcher", "env_cfg", "log_processor"),
    *("log_level", "visualizer", "default_scope", "randomness", "compile", "sync_bn", "model_wrapper_cfg"),
    *("find_unused_parameters", "activation_checkpointing", "efficient_conv_bn_eval", *SHORTCUTS),
}
_SETTINGS = {*_READ_KEYS, "epochs", "seed"}
_ABSENT = object()


def load_config(source: PathLike, options: Mapping[str, object] | None = None, **settings: object) -> Config:
    """Load a config file, or a shipped config by name.

    Args:
        options: Keys as `--cfg-options` gives them. Dotted ones are applied last.
        settings: Top-level keys, such as `data_root`, and `epochs` or `seed`. None leaves the config's value.
    """
    path = Path(source) if Path(source).is_file() else Path(shipped_config(str(source)))
    cfg, bases = _read(path)
    if "model" not in cfg:
        raise InputError(f"{path}: names no model. Inherit a whole config, such as bayes_gourmetnet_custom.")
    if path.resolve().parent != CONFIG_DIR:
        _fit_inherited_schedule(cfg, bases)
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    return configure(cfg, options, **settings)


def configure(cfg: Config, options: Mapping[str, object] | None = None, **settings: object) -> Config:
    """Apply the arguments of `load_config`. What remains uses mmengine's own keys alone."""
    for key in settings.keys() - _SETTINGS:
        raise InputError(f"load_config has no setting {key!r}.{suggest(key, _SETTINGS)}")
    settings = {key: value for key, value in settings.items() if value is not None}
    options = dict(options or {})

    def take(setting: str, option: str) -> object:
        """The value of something that can be given in both ways."""
        value, option_value = settings.pop(setting, None), options.pop(option, None)
        if value is not None and option_value is not None and str(value) != str(option_value):
            raise InputError(f"{setting} is {value}, but --cfg-options says {option}={option_value}. Keep one.")
        return option_value if value is None else value

    shortcuts = take_shortcuts(cfg)
    for key in SHORTCUTS:
        if (value := take(key, key)) is not None:
            shortcuts[key] = value
    hand_down(cfg, shortcuts)

    epochs = take("epochs", "train_cfg.max_epochs")
    local_begin = options.pop("train_cfg.local_begin", None)
    if epochs is not None or local_begin is not None:
        scale_schedule(cfg, cfg.train_cfg.get("max_epochs") if epochs is None else epochs, local_begin)  # type: ignore[arg-type]
    if (seed := take("seed", "randomness.seed")) is not None:
        cfg.merge_from_dict({"randomness.seed": seed})
    cfg.update({key: str(value) if isinstance(value, Path) else value for key, value in settings.items()})

    for key, value in options.items():
        _merge_option(cfg, key, value)
    align_upstream_pipelines(cfg)
    return cfg


def model_config(cfg: Config) -> ConfigDict:
    """The model's config. MMPretrain's stock configs keep its preprocessor beside it."""
    model = cfg.model.get("module", cfg.model)  # Test-time augmentation wraps it.
    if cfg.get("data_preprocessor"):
        model.setdefault("data_preprocessor", cfg.data_preprocessor)
    return model


def _read(path: Path) -> tuple[Config, list[Path]]:
    """A config, and the files that it inherits from, nearest first."""
    try:
        with package_bases() as bases:
            return Config.fromfile(path), bases
    except InputError:
        raise
    except Exception as error:  # A config is a program, and can fail as any does.
        raise InputError(f"{path}: can't be loaded as a config ({type(error).__name__}: {error}).") from None


def _fit_inherited_schedule(cfg: Config, bases: Sequence[Path]) -> None:
    """If a child changed the run's length but not its schedule, scale the schedule along."""
    loop = cfg.get("train_cfg") or ConfigDict()
    if "max_epochs" not in loop:
        return
    for path in reversed(bases):
        base = _read(path)[0]
        written_for = base.get("train_cfg") or ConfigDict()
        if "max_epochs" in written_for and base.get("param_scheduler") == cfg.get("param_scheduler"):
            if stage_ends(written_for) != stage_ends(loop):
                epochs, local_begin = loop.max_epochs, loop.get("local_begin")
                loop.update({key: written_for[key] for key in ("max_epochs", "local_begin") if key in written_for})
                scale_schedule(cfg, epochs, None if local_begin == written_for.get("local_begin") else local_begin)
            return


def _merge_option(cfg: Config, key: str, value: object) -> None:
    root, *path = key.split(".")
    if root not in _READ_KEYS or root in SHORTCUTS:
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
        warn(f"--cfg-options {key} changes nothing: it is {value!r} already.")
    elif current is _ABSENT and path:
        warn(
            f"--cfg-options {key} is not in the config. It changes nothing unless its component takes "
            f"such an argument.{suggest(path[-1], siblings)}"
        )
    try:
        cfg.merge_from_dict({key: value})
    except (TypeError, KeyError) as error:
        raise InputError(f"--cfg-options {key}: {error}") from None
