"""Writes outputs atomically, and keeps derived data in a cache outside the data folder."""

import csv
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """Open a file that replaces `path` only once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    text: dict[str, Any] = {} if "b" in mode else dict(encoding="utf-8", errors="replace", newline="")
    try:
        with partial.open(mode, **text) as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path, "w") as file:
        file.write(text)


def write_json(path: PathLike, content: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(path: PathLike, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the named columns of each row. A missing value or None leaves its cell empty."""
    with atomic_write(path, "w") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def cache_dir() -> Path:
    return Path(os.environ.get("MMFOOD_CACHE") or platformdirs.user_cache_dir("mmfood"))


def file_stamp(path: PathLike) -> tuple[str, int, int, int]:
    """A value that changes whenever the file does."""
    status = Path(path).stat()
    return str(Path(path).resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*parts: Any) -> str:
    """A short, stable name for bytes and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()[:32]


def file_digest(path: PathLike) -> str:
    """A name for a file's content."""
    hashed = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(2**20):
            hashed.update(block)
    return hashed.hexdigest()[:32]
