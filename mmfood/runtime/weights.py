"""Opens checkpoint files, local or downloaded, without running code from them."""

import io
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
from torch import Tensor, nn

from mmfood.errors import InputError
from mmfood.files import PathLike, digest
from mmfood.runtime.stand_ins import STAND_INS, resolved

Content = dict[str, Any]
"""What `torch.load` gives for a checkpoint."""

Weights = Mapping[str, Tensor]


def read_checkpoint(path: PathLike, map_location: str = "cpu") -> Content:
    """The tensors and plain data of a .pth or .safetensors file. Other pickled objects are refused."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint file.")
    try:
        if path.suffix == ".safetensors":
            return dict(safetensors.torch.load_file(path))
        with torch.serialization.safe_globals(STAND_INS):
            checkpoint = resolved(torch.load(path, map_location, weights_only=True))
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
    if isinstance(checkpoint.get("message_hub"), dict):
        checkpoint["message_hub"]["log_scalars"] = {}  # The log's history is not rebuilt.
    return checkpoint


def checkpoint_bytes(content: Content) -> bytes:
    """Saved in memory first, since `torch.save` hides a full disk behind an error of its own."""
    saved = io.BytesIO()
    torch.save(content, saved)
    return saved.getvalue()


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


def to_plain(value: object) -> Any:
    """`value` in the types that `torch.load(weights_only=True)` opens."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        plain = {to_plain(key): to_plain(item) for key, item in value.items()}
        return Counter(plain) if isinstance(value, Counter) else plain  # MultiStepLR keeps a Counter.
    if isinstance(value, list | tuple | range):
        items = [to_plain(item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, type):  # A config may give a component's class instead of its name.
        return value.__name__
    return value if value is None or isinstance(value, Tensor | int | float | str) else str(value)


def weights_of(checkpoint: Content) -> dict[str, Tensor]:
    """The state dict, whether the file wraps it or not."""
    state = checkpoint.get("state_dict", checkpoint)
    return {key.removeprefix("module."): value for key, value in state.items() if torch.is_tensor(value)}


def misfits(weights: Weights, module: nn.Module) -> list[str]:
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


def not_finite(model: nn.Module) -> list[str]:
    """The learned tensors that hold NaN or infinity. Other buffers, such as attention masks, may do so by design."""
    statistics = [(name, buffer) for name, buffer in model.named_buffers() if ".running_" in name]
    return [name for name, tensor in (*model.named_parameters(), *statistics) if not tensor.isfinite().all()]
