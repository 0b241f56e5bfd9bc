"""Reads lists, tables, JSON, XML and YAML as people and spreadsheets save them."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree
import yaml

from mmfood.data.folders import name_key
from mmfood.errors import InputError

SEPARATORS = ",;\t|"
_MAX_TEXT_BYTES = 100 * 2**20
_MAX_JSON_BYTES = 2 * 2**30
_MAX_XML_BYTES = 2**30
_MAX_YAML_BYTES = 2**20
_MAX_LINE_LENGTH = csv.field_size_limit()


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: over the limit of {limit // 2**20} MiB for such a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    not_text = InputError(f"{path}: not UTF-8 text. Save it as UTF-8.")
    try:
        text = _read_bytes(path, _MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Each line of a list or table that holds more than separators, with its number from 1."""
    lines = list(enumerate(read_text(path).splitlines(), start=1))
    for number, line in lines:
        if len(line) > _MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {number}: over the limit of {_MAX_LINE_LENGTH:,} characters. Shorten it.")
    return [(number, line) for number, line in lines if line.strip(SEPARATORS + ' "\xa0\x1a')]


def split_cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The named columns of each row below the header, with its line number."""
    lines = read_lines(path)
    for position, (_, line) in enumerate(lines):
        for separator in SEPARATORS:
            header = [name_key(cell) for cell in split_cells(line, separator)]
            if set(columns) <= set(header):
                rows = [(number, split_cells(row, separator)) for number, row in lines[position + 1 :]]
                return [(number, _pick(path, number, row, header, columns)) for number, row in rows]
    raise InputError(f"{path}: no header row names the columns {','.join(columns)}. Add one.")


def _pick(path: Path, number: int, row: list[str], header: list[str], columns: Sequence[str]) -> list[str]:
    if any(row[len(header) :]):
        raise InputError(f'{path}, line {number}: more cells than the header has. Quote names like "a, b".')
    row = row + [""] * len(header)
    return [row[header.index(column)] for column in columns]


def read_json(path: Path) -> Any:
    content = _read_bytes(path, _MAX_JSON_BYTES)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}).") from None


def read_xml(path: Path) -> Element:
    content = _read_bytes(path, _MAX_XML_BYTES)
    try:
        root: Element = defusedxml.ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid XML, or XML that defines entities ({error}).") from None
    return root


def read_yaml(path: Path) -> Any:
    """Every value stays text, so that a class called 007 or no keeps its name."""
    content = _read_bytes(path, _MAX_YAML_BYTES)
    try:
        return yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from None


@contextmanager
def expecting(path: Path, kind: str) -> Iterator[None]:
    """Blame the file when its content lacks a field or has one of the wrong type."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not a valid {kind} file: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{path}: not a valid {kind} file ({error}).") from None
