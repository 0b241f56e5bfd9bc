"""Opens checkpoint files, local or downloaded, without running code from them."""

import pickle
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import numpy as np
import safetensors.torch
import torch

from mmfood.errors import InputError
from mmfood.files import PathLike, digest

# What a stock mmengine checkpoint pickles beside its tensors: the history of the log.
_STOCK_NAMES = (
    "mmengine.logging.history_buffer.HistoryBuffer",
    "builtins.getattr",
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
)


class _Inert:
    """Takes the place of a known pickled object, and does nothing."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read_checkpoint(path: PathLike, map_location: Any = "cpu") -> dict[str, Any]:
    """The tensors and plain data of a .pth or .safetensors file. Other pickled objects are refused."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint file.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals([(_Inert, name) for name in _STOCK_NAMES]):
            checkpoint = torch.load(path, map_location, weights_only=True)
    except Exception as error:  # A damaged file fails in many ways.
        unknown = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if unknown:
            raise InputError(
                f"{path}: refused, because it holds the pickled object {unknown[1]}, and opening that could "
                "run code. Ask its author for the state_dict alone."
            ) from None
        raise InputError(
            f"{path}: truncated, damaged or not a checkpoint. Copy it again, or use an earlier one."
        ) from error
    if not isinstance(checkpoint, dict):
        raise InputError(f"{path}: holds a {type(checkpoint).__name__}, not a checkpoint.")
    if isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"].pop("config", None)  # Runner.resume would run this text.
    return checkpoint


def download(url: str) -> Path:
    """Fetch a file into torch's cache, once."""
    path = Path(torch.hub.get_dir(), "checkpoints", f"{digest(url)[:8]}-{Path(urlparse(url).path).name}")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise InputError(f"{url}: can't be downloaded ({error}).") from None
    return path


def to_plain(value: Any) -> Any:
    """`value` in the types that `torch.load(weights_only=True)` opens."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        plain = {to_plain(key): to_plain(item) for key, item in value.items()}
        return Counter(plain) if isinstance(value, Counter) else plain  # MultiStepLR keeps a Counter.
    if isinstance(value, list | tuple | range):
        return (tuple if isinstance(value, tuple) else list)(map(to_plain, value))
    return value if value is None or isinstance(value, torch.Tensor | int | float | str) else str(value)


def weights_of(checkpoint: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """The state dict, whether the file wraps it or not."""
    state = checkpoint.get("state_dict", checkpoint)
    return {key.removeprefix("module."): value for key, value in state.items() if torch.is_tensor(value)}


def misfits(weights: Mapping[str, torch.Tensor], module: torch.nn.Module) -> list[str]:
    """How the weights differ from what the module needs. Empty if they fit."""
    needed = {key: value for key, value in module.state_dict().items() if "num_batches_tracked" not in key}
    return [
        *(
            f"{key} is {list(weights[key].shape)}, not {list(value.shape)}"
            for key, value in needed.items()
            if key in weights and weights[key].shape != value.shape
        ),
        *(f"{key} is missing" for key in needed if key not in weights),
        *(f"{key} has no place" for key in weights if key not in needed and "num_batches_tracked" not in key),
    ]
