"""Keeps arrays that are slow to derive from a photo, such as a shrunken copy of a large one.

The entries show private photos, so only their owner can read them, and they go when their photo does.
"""

import io
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from mmfood.errors import InputError
from mmfood.files import atomic_write, digest

FORMAT_VERSION = 2
_DEFAULT_GIGABYTES = 10
_DAY = 24 * 3600
_STALE_AFTER = 30 * _DAY
# Other processes write too, so each measures the folder again after writing this share of the limit.
_SHARE_BETWEEN_MEASUREMENTS = 1 / 64


def cache_dir() -> Path:
    return Path(os.environ.get("MMFOOD_CACHE") or platformdirs.user_cache_dir("mmfood"))


def file_stamp(path: Path) -> tuple[int, int, int]:
    """A value that changes whenever the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class PhotoCache:
    """A file for each photo and variant: a line of JSON that says what it was made from, then the array."""

    def __init__(self) -> None:
        self._folder = cache_dir() / "photos"
        self._limit = _limit_in_bytes()
        self._room = 0.0
        self._full = False

    def get(self, photo: Path, variant: object, version: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        """The array that `make` gives.

        Args:
            variant: Tells a photo's arrays apart, such as by their size.
            version: All else that the array depends on. A new version replaces the old entry.
        """
        photo = photo.resolve()
        header = dict(photo=str(photo), version=digest(FORMAT_VERSION, file_stamp(photo), version))
        path = self._folder / digest(str(photo), variant)
        with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
            if json.loads(file.readline()) == header:
                os.utime(path)  # Marks it as in use.
                return np.asarray(np.load(file))
        array = make()
        with suppress(OSError):  # A full or read-only disk only costs time.
            path.unlink(missing_ok=True)
            self._write(path, header, array)
        return array

    def drop_stale(self) -> None:
        """Delete the entries whose photo is gone, and those that nothing has read for a month."""
        shutil.rmtree(cache_dir() / "shrunken", ignore_errors=True)  # Version 1, which anyone could read.
        for path, status in self._entries():
            with suppress(OSError, ValueError):
                with path.open("rb") as file:
                    photo = Path(json.loads(file.readline())["photo"])
                if time.time() - status.st_mtime > _STALE_AFTER or not photo.exists():
                    path.unlink()

    def _write(self, path: Path, header: dict[str, str], array: np.ndarray) -> None:
        content = io.BytesIO()
        content.write(json.dumps(header).encode() + b"\n")
        np.save(content, array)
        if self._take_room(content.tell()):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(path, private=True) as file:
                file.write(content.getbuffer())

    def _take_room(self, size: int) -> bool:
        if self._room < size and not self._full:
            wanted = max(size, self._limit * _SHARE_BETWEEN_MEASUREMENTS)
            self._room = min(wanted, self._make_room(wanted))
            self._full = self._room < size
        if self._full:
            return False
        self._room -= size
        return True

    def _make_room(self, wanted: float) -> float:
        """Delete the longest-unused entries until `wanted` bytes are free, and give how many are.

        Those used in the last day stay. Otherwise a dataset larger than the cache would push each of
        its entries out just before the next epoch reads it.
        """
        entries = sorted(self._entries(), key=lambda entry: entry[1].st_mtime)
        free = self._limit - sum(status.st_size for _, status in entries)
        for path, status in entries:
            in_use = time.time() - status.st_mtime < _DAY
            if free >= wanted or (in_use and free >= 0):
                break
            path.unlink(missing_ok=True)
            free += status.st_size
        return free

    def _entries(self) -> list[tuple[Path, os.stat_result]]:
        entries = []
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError):  # Another process has just removed it.
                entries.append((path, path.stat()))
        return entries


def _limit_in_bytes() -> float:
    gigabytes = os.environ.get("MMFOOD_CACHE_GB") or _DEFAULT_GIGABYTES
    try:
        return float(gigabytes) * 1e9
    except ValueError:
        raise InputError(f"MMFOOD_CACHE_GB is {gigabytes!r}. Set it to a number of gigabytes, such as 10.") from None
