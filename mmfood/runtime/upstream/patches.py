"""Lets OpenMMLab's last releases run on today's Python and PyTorch. Each patch first looks for its fault."""

import importlib.util
import multiprocessing
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NoReturn

import mmengine.device.utils
import mmengine.runner.checkpoint
import mmengine.runner.runner
import mmengine.utils.dl_utils.misc
from mmengine.config import Config

from mmfood.errors import InputError
from mmfood.runtime.weights import Content, download, read_checkpoint
from mmfood.shipped import config

# Upstream warns of its own code here, and no user can act on it.
_IDLE_WARNINGS = (
    "Fail to import ``MultiScaleDeformable",
    "``build_loss`` would be",
    "When align_corners=True",
    "Default ``avg_non_ignore``",
    "The draw is False",
)


@cache
def install() -> None:
    if importlib.util.find_spec("mmcv._ext") is None:
        sys.modules.setdefault("mmcv.ops", _MissingOps("mmcv.ops"))
    if mmengine.device.utils.DEVICE == "mps" and os.environ.get("MMFOOD_DEVICE") != "mps":
        mmengine.device.utils.DEVICE = "cpu"
    _replace_find_loader()
    _load_checkpoints_safely()
    _survive_a_missing_compiler()
    _install_in_spawned_workers()
    for start in _IDLE_WARNINGS:
        warnings.filterwarnings("ignore", start)


class _MissingOps(types.ModuleType):
    """MMSeg imports compiled operators at start-up, though few of its models call one."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: object, **kwargs: object) -> NoReturn:
            raise InputError(f"this model needs mmcv.ops.{name}. Replace mmcv-lite with a compiled mmcv.")

        return missing


def _replace_find_loader() -> None:
    """mmengine looks for a compiled mmcv with `pkgutil.find_loader`, which Python 3.14 removed."""
    caller = mmengine.utils.dl_utils.misc
    if hasattr(caller, "pkgutil"):
        caller.pkgutil = types.SimpleNamespace(find_loader=importlib.util.find_spec)


def _load_checkpoints_safely() -> None:
    """mmengine can't open its own files under `weights_only`, and runs pickled code from downloads."""

    def from_file(filename: str, map_location: str | None = None) -> Content:
        return read_checkpoint(filename, map_location or "cpu")

    def from_url(url: str, map_location: str | None = None, **_: object) -> Content:
        return read_checkpoint(download(url), map_location or "cpu")

    mmengine.runner.checkpoint.CheckpointLoader.register_scheme("", from_file, force=True)
    mmengine.runner.checkpoint.load_url = from_url


def _survive_a_missing_compiler() -> None:
    """A Runner describes the machine for its log, and dies on Windows if it finds no Visual Studio."""
    collect_env = mmengine.runner.runner.collect_env

    def collect_what_works() -> dict[str, object]:
        try:
            return dict(collect_env())
        except Exception as error:  # setuptools has changed the error's class more than once.
            return {"sys.platform": sys.platform, "Python": sys.version, "Not collected": str(error)}

    mmengine.runner.runner.collect_env = collect_what_works


def _install_in_spawned_workers() -> None:
    """A spawned worker imports MMSeg to unpickle a stock dataset, and would never import mmfood.

    It unpickles its parent's settings first, so naming this function there imports the patches in time.
    """
    settings = getattr(multiprocessing.current_process(), "_config", None)
    if isinstance(settings, dict):
        settings["mmfood"] = install


@contextmanager
def package_bases() -> Iterator[list[Path]]:
    """Resolve `mmfood::` and `mmseg::` in `_base_`. mmengine knows no mmfood, and needs pkg_resources.

    Yields a list that gains each base file as it is loaded.
    """
    stock = Config._get_cfg_path
    bases: list[Path] = []

    def resolve(path: str, filename: str) -> tuple[str, str | None]:
        found, scope = (in_package, None) if (in_package := _in_package(path)) else stock(path, filename)
        bases.append(Path(found))
        return found, scope

    Config._get_cfg_path = staticmethod(resolve)
    try:
        yield bases
    finally:
        Config._get_cfg_path = staticmethod(stock)


def _in_package(base: str) -> str | None:
    package, _, name = base.partition("::")
    if name and package == "mmfood":
        return config(name)
    spec = importlib.util.find_spec(package) if name and package.isidentifier() else None
    return str(Path(spec.origin).parent / ".mim" / "configs" / name) if spec and spec.origin else None
