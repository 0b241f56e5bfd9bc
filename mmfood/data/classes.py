"""Class lists: one name a line, or an id and a name."""

import colorsys
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmfood.data.folders import name_key
from mmfood.data.text import SEPARATORS, read_lines, split_cells
from mmfood.errors import InputError

IGNORE = 255
"""The label of pixels that count in no loss and no metric. Class ids stay below it."""

IGNORE_NAME = "__ignore__"
_NUMBERED = re.compile(r'[\s,;|]*"?(\d{1,9})(?:\.0+)?"?(\s*[,;|:\t]|\s|$)(.*)')
_HEADERS = {"name", "names", "class", "classes", "class name", "class_name", "label", "labels", "category"}


def is_background(name: str) -> bool:
    return name_key(name).strip("_") in ("background", "bg")


def read_classes(path: Path) -> tuple[str, ...]:
    """Class names by id, from 0, the background. An id that a numbered list skips gets a placeholder."""
    lines = [(number, line) for number, line in read_lines(path) if IGNORE_NAME not in line]
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    numbered = [_NUMBERED.fullmatch(line) for _, line in lines]
    # A title or header may stand above numbered rows. "7 up" among plain names is a name.
    first = next((index for index, match in enumerate(numbered) if match), len(lines))
    matches = [match for match in numbered[first:] if match]
    if matches and len(matches) == len(lines) - first and (len(matches) > first or int(matches[0][1]) <= 1):
        rows = [
            (number, int(match[1]), _first_cell(match[3], match[2]))
            for (number, _), match in zip(lines[first:], matches, strict=True)
        ]
    else:
        if len(matches) > max(1, len(lines) / 2):
            number = next(n for (n, _), match in zip(lines[first:], numbered[first:], strict=True) if not match)
            raise InputError(f"{path}, line {number}: this row has no id, but the others do. Add or remove it.")
        names = [(number, line.strip(SEPARATORS + ' "\xa0')) for number, line in lines]
        names = names[1:] if names and name_key(names[0][1]) in _HEADERS else names
        rows = [(number, class_id, name) for class_id, (number, name) in enumerate(names)]
    return _names_by_id(path, rows)


def _first_cell(text: str, separator: str) -> str:
    cells = split_cells(text.strip(), separator[-1] if separator[-1:] in tuple(SEPARATORS) else "\t")
    return cells[0] if cells else ""


def _names_by_id(path: Path, rows: Sequence[tuple[int, int, str]]) -> tuple[str, ...]:
    names: dict[int, str] = {}
    for number, class_id, name in rows:
        where = f"{path}, line {number}"
        if class_id == IGNORE and name_key(name) in ("ignore", "void", "unlabelled", "unlabeled"):
            continue
        if class_id >= IGNORE:
            raise InputError(f"{where}: class ids stop at {IGNORE - 1}, since {IGNORE} means ignore.")
        if class_id in names:
            raise InputError(f"{where}: id {class_id} is given twice. Keep one.")
        if class_id and is_background(name):
            raise InputError(f"{where}: {name!r} would get id {class_id}. It must come first, with id 0.")
        names[class_id] = name
    if not any(names):
        raise InputError(f"{path}: no foods are listed. Write one name a line, starting with background.")
    if not any(names.values()):
        raise InputError(f"{path}: the rows hold ids alone. Write a name after each.")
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
