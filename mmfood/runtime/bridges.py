"""Lets OpenMMLab's last releases run on today's PyTorch. Each bridge first looks for its fault."""

import importlib.util
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import mmengine.device.utils
import mmengine.runner.checkpoint
from mmengine.config import Config

from mmfood.errors import InputError
from mmfood.runtime.weights import download, read_checkpoint
from mmfood.shipped import config


def install() -> None:
    if importlib.util.find_spec("mmcv._ext") is None:
        sys.modules.setdefault("mmcv.ops", _MissingOps("mmcv.ops"))
    if mmengine.device.utils.DEVICE == "mps" and os.environ.get("MMFOOD_DEVICE") != "mps":
        mmengine.device.utils.DEVICE = "cpu"
    _load_checkpoints_safely()
    # Upstream warns of its own code here, and no user can act on it.
    for start in (
        "Fail to import ``MultiScaleDeformable",
        "``build_loss`` would be",
        "When align_corners=True",
        "Default ``avg_non_ignore``",
    ):
        warnings.filterwarnings("ignore", start)


class _MissingOps(types.ModuleType):
    """MMSeg imports compiled operators at start-up, though few of its models call one."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise InputError(f"this model needs mmcv.ops.{name}. Replace mmcv-lite with a compiled mmcv.")

        return missing


def _load_checkpoints_safely() -> None:
    """mmengine can't open its own files under `weights_only`, and runs pickled code from downloads."""

    def from_file(filename: str, map_location: Any = None) -> dict[str, Any]:
        return read_checkpoint(filename, map_location or "cpu")

    def from_url(url: str, map_location: Any = None, **_: Any) -> dict[str, Any]:
        return read_checkpoint(download(url), map_location or "cpu")

    mmengine.runner.checkpoint.CheckpointLoader.register_scheme("", from_file, force=True)
    mmengine.runner.checkpoint.load_url = from_url


@contextmanager
def package_bases() -> Iterator[None]:
    """Resolve `mmfood::` and `mmseg::` in `_base_`. mmengine knows no mmfood, and needs pkg_resources."""
    stock = Config._get_cfg_path

    def resolve(path: str, filename: str) -> tuple[str, str | None]:
        package, _, name = path.partition("::")
        if name and package == "mmfood":
            return config(name), None
        spec = importlib.util.find_spec(package) if name and package.isidentifier() else None
        if spec and spec.origin:
            return str(Path(spec.origin).parent / ".mim" / "configs" / name), None
        return stock(path, filename)

    Config._get_cfg_path = staticmethod(resolve)
    try:
        yield
    finally:
        Config._get_cfg_path = staticmethod(stock)
