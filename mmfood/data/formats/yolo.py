"""YOLO outlines: a text file for each photo, with the classes in data.yaml or, from Label Studio, classes.txt."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from mmfood.data.annotations import RegionSet
from mmfood.data.formats.export import Export, refuse_box
from mmfood.data.regions import Region
from mmfood.data.text import expecting, read_text, read_yaml
from mmfood.data.tree import Tree, glance, nearest_above
from mmfood.errors import InputError

TITLE = "YOLO"
_STARTS_WITH_A_ROW = re.compile(rb"[\s\xef\xbb\xbf\xff\xfe]*\d+(\.0*)?([ \t,;]+[-+\d.e]+){4}", re.IGNORECASE)
_GLANCES = 200
_BOX_NUMBERS = 4
# Outlines may stray past the photo's edge, but not as far as numbers in pixels would.
_FARTHEST_SHARE = 2


@dataclass(frozen=True)
class _Description:
    names: dict[int, str]
    """By class id."""
    splits: dict[Path, str] = field(default_factory=dict)
    """By photo, or by folder of photos."""


def find(tree: Tree) -> list[Path]:
    """The text files with a photo's name, or in a folder of such files, if some of them start with a row."""
    files = tree.with_suffix(".txt")
    named = [path for path in files if tree.has_photo(path.stem)]
    in_labels = [path for path in files if "labels" in map(str.casefold, path.parts[-3:-1])]
    candidates = [path for path in dict.fromkeys(named + in_labels) if path.name.casefold() != "classes.txt"]
    spread_out = candidates[:: max(1, len(candidates) // _GLANCES)]
    return candidates if any(_STARTS_WITH_A_ROW.match(glance(path)) for path in spread_out) else []


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    described_in = _description_files(tree, sources)
    descriptions = {path: _read_description(tree, path) for path in dict.fromkeys(described_in.values())}
    export = Export(tree, labels=[name for each in descriptions.values() for _, name in sorted(each.names.items())])
    for path in sources:
        with export.collecting(path):
            photo = tree.photo_beside(path, path.stem)
            if photo is None:
                raise tree.missing_photo(path, path.stem)
            description = descriptions[described_in[path.parent]]
            regions, strays = read_file(path, description.names)
            listed = description.splits.get(photo) or description.splits.get(photo.parent)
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


def _description_files(tree: Tree, sources: Sequence[Path]) -> dict[Path, Path]:
    """The file that names the classes, for each folder of labels. Exports that lie together each have their own."""
    yamls = [path for path in tree.with_suffix(".yaml", ".yml") if b"names" in glance(path)]
    yamls.sort(key=lambda path: path.stem != "data")
    lists = tree.named("classes.txt", "obj.names", "labels.txt")
    found = {}
    for folder in sorted({path.parent for path in sources}):
        nearest = nearest_above(folder, yamls) or nearest_above(folder, lists)
        candidates = [nearest] if nearest else yamls or lists
        if len(candidates) != 1:
            raise InputError(
                f"{folder}: holds YOLO labels, but no data.yaml or classes.txt in or above it names their classes."
            )
        found[folder] = candidates[0]
    return found


def _read_description(tree: Tree, path: Path) -> _Description:
    if path.suffix.lower() in (".yaml", ".yml"):
        content = read_yaml(path)
        with expecting(path, "YOLO description"):
            if "kpt_shape" in content:
                raise InputError(f"{path}: describes keypoints, which outline nothing. Export outlines (segmentation).")
            return _Description(_names_in(content["names"]), _splits_in(tree, content))
    # Here a line's place is its id, so an empty line in between counts.
    names = [line.strip() for line in read_text(path).strip().splitlines()]
    if not all(names):
        raise InputError(f"{path}: has an empty line among the names. A name's line gives its id, so remove that line.")
    return _Description(dict(enumerate(names)))


def _names_in(names: object) -> dict[int, str]:
    if not isinstance(names, dict | list) or not names:
        raise ValueError("names must list the classes")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(class_id): name.strip() for class_id, name in pairs}


def _splits_in(tree: Tree, content: Mapping[str, object]) -> dict[Path, str]:
    """Each split is a folder, or a list of photos. Train comes last and wins, since val may repeat it."""
    folders = {photo.parent for photo in tree.photos}
    splits: dict[Path, str] = {}
    for split in ("test", "val", "train"):
        given = content.get(split) or []
        for entry in [given] if isinstance(given, str) else given if isinstance(given, list) else []:
            # The entry starts from a folder on the exporting machine, so only its end is compared.
            parts = tuple(part for part in PureWindowsPath(entry).parts if part != "..")
            if entry.lower().endswith(".txt"):
                for listing in _ending_in(parts, tree.named(parts[-1].casefold())):
                    splits |= dict.fromkeys(tree.photos_listed(listing), split)
            else:
                named = _ending_in(parts, {up for folder in folders for up in (folder, *folder.parents)})
                splits |= {folder: split for folder in folders if any(map(folder.is_relative_to, named))}
    return splits


def _ending_in(parts: tuple[str, ...], paths: Collection[Path]) -> list[Path]:
    """The paths that share the longest end with `parts`."""
    for start in range(len(parts)):
        if found := [path for path in paths if path.parts[start - len(parts) :] == parts[start:]]:
            return found
    return []
