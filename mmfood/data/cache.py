"""Keeps shrunken copies of large images, which take far longer to decode than to train on."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from mmfood.data.photos import Size
from mmfood.files import atomic_write, cache_dir, digest

FORMAT_VERSION = 1
_WORTHWHILE_SHRINK = 8


def shrunken(key: Any, full_size: Size, size: Size, make: Callable[[], np.ndarray]) -> np.ndarray:
    """The array that `make` returns, from the cache if the image is large. `key` identifies its source."""
    if full_size[0] * full_size[1] < _WORTHWHILE_SHRINK * size[0] * size[1]:
        return make()
    path = cache_dir() / "shrunken" / f"{digest(FORMAT_VERSION, key, size)}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    array = make()
    # A full or read-only cache only costs time.
    with suppress(OSError), atomic_write(path) as file:
        np.save(file, array)
    return array
