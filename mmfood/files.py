"""Writes files atomically, encodes tables and JSON, and names contents by their hash."""

import csv
import hashlib
import io
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike[str]
Row = Mapping[str, object]
"""A table's row, by column."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that starts with one of these."""


@contextmanager
def atomic_write(path: PathLike, private: bool = False) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only once it is whole. Only its owner can read a `private` one."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def as_bytes(content: bytes | str) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


def write_file(path: PathLike, content: bytes | str) -> None:
    with atomic_write(path) as file:
        file.write(as_bytes(content))


def json_text(content: object, indent: int | None = 1) -> str:
    return json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """The named columns of each row. A missing value or None leaves its cell empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def digest(*parts: object) -> str:
    """A short, stable name for bytes and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()[:32]


def file_digest(path: PathLike) -> str:
    """The `digest` of a file's content."""
    with Path(path).open("rb") as file:
        hashed = hashlib.file_digest(file, "sha256")
    return hashed.hexdigest()[:32]
