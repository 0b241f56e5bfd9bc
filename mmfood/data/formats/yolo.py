"""YOLO outlines: a text file for each photo, with the classes in data.yaml or, from Label Studio, classes.txt."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from mmfood.data.annotations import RegionSet
from mmfood.data.folders import name_key
from mmfood.data.formats.export import Export, refuse_box
from mmfood.data.regions import Region
from mmfood.data.text import expecting, read_lines, read_text, read_yaml
from mmfood.data.tree import Tree, glance
from mmfood.errors import InputError

TITLE = "YOLO"
_STARTS_WITH_A_ROW = re.compile(rb"[\s\xef\xbb\xbf\xff\xfe]*\d+(\.0*)?([ \t,;]+[-+\d.e]+){4}", re.IGNORECASE)
_GLANCES = 200
_BOX_NUMBERS = 4
# Outlines may stray past the photo's edge, but not as far as numbers in pixels would.
_FARTHEST_SHARE = 2


def find(tree: Tree) -> list[Path]:
    """The text files with a photo's name, or in a folder of such files, if some of them start with a row."""
    files = tree.with_suffix(".txt")
    named = [path for path in files if tree.has_photo(path.stem)]
    in_labels = [path for path in files if "labels" in map(str.casefold, path.parts[-3:-1])]
    candidates = [path for path in dict.fromkeys(named + in_labels) if path.name.casefold() != "classes.txt"]
    spread_out = candidates[:: max(1, len(candidates) // _GLANCES)]
    return candidates if any(_STARTS_WITH_A_ROW.match(glance(path)) for path in spread_out) else []


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    names, listed_splits = _read_description(tree)
    export = Export(tree, labels=[names[class_id] for class_id in sorted(names)])
    for path in sources:
        with export.collecting(path):
            photo = tree.photo_beside(path, path.stem)
            if photo is None:
                raise tree.missing_photo(path, path.stem)
            regions, strays = read_file(path, names)
            listed = listed_splits.get(name_key(photo.name)) or listed_splits.get(photo.parent)
            export.add(photo, regions, tree.split_of(photo) or listed)
            export.strays.update(strays)
    return export


def read_file(path: Path, names: Mapping[int, str]) -> tuple[RegionSet, list[str]]:
    """A row is a class id, then x and y of each point as shares of the photo's sides. Also gives the strays' labels."""
    regions, strays = [], []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        where = f"{path}, line {number}"
        try:
            numbers = np.array(line.split(), float)
        except ValueError:
            raise InputError(f"{where}: a row must be numbers with decimal points, and spaces between them.") from None
        if not len(numbers):
            continue
        class_id, coordinates = numbers[0], numbers[1:]
        if class_id not in names:
            raise InputError(f"{where}: class {class_id:g} is not among the {len(names)} that the export names.")
        if len(coordinates) == _BOX_NUMBERS:
            raise refuse_box(f"{where}: this")
        if len(coordinates) % 2 or not (np.abs(coordinates) <= _FARTHEST_SHARE).all():
            raise InputError(f"{where}: after the class, a row must have pairs of x and y, each from 0 to 1.")
        if len(coordinates) < _BOX_NUMBERS:
            strays.append(names[int(class_id)])
        else:
            regions.append(Region(names[int(class_id)], (coordinates.reshape(-1, 2),), in_shares=True))
    return RegionSet(path, tuple(regions)), strays


def _read_description(tree: Tree) -> tuple[dict[int, str], dict[object, str]]:
    """The classes by id, and the split of each folder or photo's name that data.yaml gives one."""
    for path in sorted(tree.with_suffix(".yaml", ".yml"), key=lambda path: (len(path.parts), path.stem != "data")):
        if b"names" in glance(path):
            content = read_yaml(path)
            with expecting(path, "YOLO description"):
                return _names_in(content["names"]), _splits_in(tree, path, content)
    for path in tree.named("classes.txt", "obj.names", "labels.txt"):
        # Here a line's place is its id, so an empty line in between counts.
        names = [line.strip() for line in read_text(path).strip().splitlines()]
        if not all(names):
            raise InputError(f"{path}: an empty line among the names may or may not have an id. Remove it.")
        return dict(enumerate(names)), {}
    raise InputError(f"{tree.root}: holds YOLO labels, but no data.yaml or classes.txt that names their classes.")


def _names_in(names: object) -> dict[int, str]:
    if not isinstance(names, dict | list) or not names:
        raise ValueError("names must list the classes")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(class_id): name.strip() for class_id, name in pairs}


def _splits_in(tree: Tree, path: Path, content: Mapping[str, object]) -> dict[object, str]:
    """Each split is a folder, or a list of photos. Train comes last and wins, since val may repeat it."""
    splits: dict[object, str] = {}
    for split in ("test", "val", "train"):
        given = content.get(split) or []
        for entry in [given] if isinstance(given, str) else given if isinstance(given, list) else []:
            target = path.parent.joinpath(*(part for part in PureWindowsPath(entry).parts if part != ".."))
            if target.is_file() and target.is_relative_to(tree.root):
                splits |= {name_key(PureWindowsPath(line.strip()).name): split for _, line in read_lines(target)}
            else:
                splits[target] = split
    return splits
