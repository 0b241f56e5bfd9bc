"""Class lists: one name a line, or an id and a name."""

import colorsys
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Literal, NoReturn

from mmfood.data.folders import name_key
from mmfood.data.text import SEPARATORS, read_lines, split_cells
from mmfood.errors import InputError

IGNORE = 255
"""The label of pixels that count in no loss and no metric. Class ids stay below it."""

IGNORE_NAME = "__ignore__"
_ID = r"\d{1,9}(?:\.0+)?(?:[eE]\+0\d)?"
_NUMBERED = re.compile(rf'[\s,;|]*"?({_ID})"?( *[,;|:\t]|[.)](?!\d)|\s+-\s|\s|$)(.*)')
_ID_LAST = re.compile(rf'(.*?)\s*([,;|\t])\s*"?({_ID})"?[\s,;|]*')
_AROUND_A_NAME = SEPARATORS + ' "\xa0'
_IGNORE_WORDS = ("ignore", "void", "unlabelled", "unlabeled")
_HEADERS = {"name", "names", "class", "classes", "class name", "class_name", "label", "labels", "category"}


def is_background(name: str) -> bool:
    return name_key(name).strip("_") in ("background", "bg")


def is_unnamed(name: str) -> bool:
    """Whether it stands for an id that a numbered list skips."""
    return bool(re.fullmatch(r"unnamed \d+", name))


FirstLine = Callable[[Path, tuple[str, ...]], Literal["background", "food"]]
"""Says what the first of a class list's names is."""


def refuse_first_line(path: Path, names: tuple[str, ...]) -> NoReturn:
    raise InputError(
        f"{path}: can be read both ways: {names[0]!r} may be the background, with id 0, or the first food, with "
        f"id 1. Start the list with a line 'background', or put each name's id before it, as in '0 {names[0]}'."
    )


def read_classes(path: Path, first_line: FirstLine = refuse_first_line, distinct: bool = True) -> tuple[str, ...]:
    """Class names by id, from 0. An id that a numbered list skips gets a placeholder.

    A list of names alone may start with the background under some other name, or with its first food.
    Where no line says "background", `first_line` decides. Unless `distinct`, numbered classes may
    share a name, as a public dataset's do.
    """
    lines = _without_comments(path, [(number, line) for number, line in read_lines(path) if IGNORE_NAME not in line])
    if rows := _numbered_rows(path, lines):
        if distinct:
            _require_distinct(path, rows)
        return _names_by_id(path, rows)
    rows = _plain_rows(lines)
    _require_distinct(path, rows)
    names = tuple(name for *_, name in rows)
    if names and not any(map(is_background, names)) and first_line(path, names) == "food":
        rows = [(number, class_id + 1, name) for number, class_id, name in rows]
    return _names_by_id(path, rows)


def has_ids(path: Path) -> bool:
    return bool(_numbered_rows(path, _without_comments(path, read_lines(path))))


def names_an_ignored_value(path: Path) -> bool:
    """Whether the list says that 255 means 'ignore'."""
    rows = (_id_and_name(line) for _, line in read_lines(path))
    return any(row and row[0] == IGNORE for row in rows)


def class_list_text(classes: Sequence[str]) -> str:
    """The content of a classes.txt. It has ids only where names alone would be read otherwise."""
    is_odd = (name.startswith("#") or name != name.strip(_AROUND_A_NAME) or _id_and_name(name) for name in classes)
    if is_background(classes[0]) and not any(is_odd):
        return "".join(f"{name}\n" for name in classes)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(enumerate(classes))
    return text.getvalue()


def _without_comments(path: Path, lines: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """'# a note' is a comment, and so is any such line above the list. '#1 combo' is a name."""
    kept: list[tuple[int, str]] = []
    for number, line in lines:
        if not line.startswith("#") or line[1:2].isdigit():
            kept.append((number, line))
        elif kept and line[1:2].isalpha():
            raise InputError(
                f"{path}, line {number}: {line!r} may be a name or a comment, which changes the ids after it. Put "
                "a space after the # of a comment, or quote a name."
            )
    return kept


def _require_distinct(path: Path, rows: Sequence[tuple[int, int, str]]) -> None:
    first_lines: dict[str, int] = {}
    for number, _, name in rows:
        first = first_lines.setdefault(name_key(name), number)
        if name and first != number:
            raise InputError(f"{path}, line {number}: {name!r} is also on line {first}. Give each class its own name.")


def _id_and_name(line: str) -> tuple[int, str] | None:
    first, last = _NUMBERED.fullmatch(line), _ID_LAST.fullmatch(line)
    if first and not (last and first[2] == " "):
        return int(float(first[1])), _first_cell(first[3], first[2])
    if last:
        return int(float(last[3])), _first_cell(last[1], last[2])
    return None


def _numbered_rows(path: Path, lines: Sequence[tuple[int, str]]) -> list[tuple[int, int, str]]:
    """Each row's line number, id and name, below any title or header. Empty for a list of names alone."""
    parsed = list(dropwhile(lambda row: not row[1], ((number, _id_and_name(line)) for number, line in lines)))
    rows = [(number, *pair) for number, pair in parsed if pair]
    mostly = len(rows) > len(lines) / 2
    if len(rows) == len(parsed):  # "7 up" at the end of a list of names is a name.
        return rows if mostly or (rows and rows[0][1] <= 1) else []
    if mostly:
        number = next(number for number, pair in parsed if not pair)
        raise InputError(f"{path}, line {number}: this row has no id, but the others do. Add or remove it.")
    return []


def _plain_rows(lines: Sequence[tuple[int, str]]) -> list[tuple[int, int, str]]:
    names = [(number, line.strip(_AROUND_A_NAME)) for number, line in lines]
    names = names[1:] if names and name_key(names[0][1]) in _HEADERS else names
    return [(number, class_id, name) for class_id, (number, name) in enumerate(names)]


def _first_cell(text: str, separator: str) -> str:
    cells = split_cells(text.strip(), separator[-1] if separator[-1:] in tuple(SEPARATORS) else "\t")
    return cells[0] if cells else ""


def _names_by_id(path: Path, rows: Sequence[tuple[int, int, str]]) -> tuple[str, ...]:
    names: dict[int, str] = {}
    for number, class_id, name in rows:
        where = f"{path}, line {number}"
        if class_id == IGNORE and name_key(name) in _IGNORE_WORDS:
            continue
        if class_id >= IGNORE:
            raise InputError(f"{where}: class ids stop at {IGNORE - 1}, since {IGNORE} means ignore.")
        if class_id in names:
            raise InputError(f"{where}: id {class_id} is given twice. Keep one.")
        names[class_id] = name
    if not any(names):
        raise InputError(f"{path}: no foods are listed. Write one name a line, starting with background.")
    if not any(names.values()):
        raise InputError(f"{path}: the rows hold ids alone. Write a name after each.")
    if not any(map(is_background, names.values())):
        names.setdefault(0, "background")
    return tuple(names.get(class_id) or f"unnamed {class_id}" for class_id in range(max(names) + 1))


def classes_from_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The background, then each food in order of first use, in its most common spelling."""
    counts = Counter(label.strip() for label in labels)
    spelling = {name_key(label): label for label, _ in reversed(counts.most_common())}
    keys = dict.fromkeys(name_key(label) for label in counts if not is_background(label))
    foods = [spelling[key] for key in keys if key != IGNORE_NAME]
    if len(foods) >= IGNORE:
        raise InputError(f"the annotations name {len(foods)} foods. The limit is {IGNORE - 1}.")
    return ("background", *foods)


def ids_by_name(classes: Sequence[str]) -> dict[str, int]:
    """Class ids under the `name_key` of each name, with the names that labelling tools reserve."""
    reserved = {IGNORE_NAME: IGNORE, "background": 0, "_background_": 0, "__background__": 0, "bg": 0}
    return reserved | {name_key(name): class_id for class_id, name in enumerate(classes)}


def palette(count: int) -> list[list[int]]:
    """An RGB colour for each class: black, then hues that stay far apart for neighbouring ids."""
    colours = [
        colorsys.hsv_to_rgb(index * 0.618034 % 1, (0.85, 0.5)[index // 3 % 2], (1.0, 0.8, 0.62)[index % 3])
        for index in range(count - 1)
    ]
    return [[0, 0, 0]] + [[round(255 * channel) for channel in colour] for colour in colours]
