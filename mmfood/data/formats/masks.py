"""A PNG for each photo: mmfood's own layout, MMSeg's, Pascal VOC, and the masks of Roboflow, CVAT and LabelMe."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmfood.data.annotations import Legend, MaskFile
from mmfood.data.classes import IGNORE, has_ids, is_background, names_an_ignored_value, read_classes
from mmfood.data.folders import name_key
from mmfood.data.formats.export import Export
from mmfood.data.masks import pixel_counts, read_mask
from mmfood.data.parallel import attempt_all
from mmfood.data.places import split_at
from mmfood.data.text import read_lines
from mmfood.data.tree import Tree, nearest_above
from mmfood.errors import InputError, abridge

TITLE = "masks"
_CLASS_LISTS = ("classes.txt", "class_names.txt", "labelmap.txt", "_classes.csv", "classes.csv", "labels.txt")
_MASKS_TO_LOOK_AT = 20
_COLOUR_ROW = re.compile(r"(.+):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(:.*)?")


def find(tree: Tree) -> list[Path]:
    has_photos = any(map(tree.has_photo, tree.masks.values()))
    return list(tree.masks) if has_photos or not tree.photos else []


def read(tree: Tree, sources: Sequence[Path], trained: tuple[str, ...]) -> Export:
    export = Export(tree)
    lists = _class_lists(tree, sources)
    legends = {path: read_legend(path, trained) for path in dict.fromkeys(lists.values())}
    if own_list := _own_class_list(tree):
        legends[own_list] = read_legend(own_list, trained)
        _require_names_of(own_list, legends)
    export.classes = _all_classes([legends[path] for path in sorted(legends, key=lambda path: len(path.parts))])
    if not legends and len(trained) > 2:
        raise _without_class_list(tree.root)
    unlisted = Legend(export.classes or trained or ("background", "food"))
    export.classes, export.is_unnamed = export.classes or unlisted.names, not legends
    masks = [MaskFile(path, legend=legends.get(lists.get(path.parent, tree.root), unlisted)) for path in sources]
    if len(export.classes) == 2 and not any(map(names_an_ignored_value, legends)):
        masks = _with_white_settled(export, masks, has_list=bool(legends or trained))
    for path, legend in legends.items():
        _require_background_as_listed(path, legend, [mask for mask in masks if lists.get(mask.path.parent) == path])

    listed_splits = _image_sets(export) if not all(map(tree.split_of, sources)) else {}
    for mask in masks:
        with export.collecting(mask.path):
            photo = tree.photo_beside(mask.path, tree.masks[mask.path])
            if photo is None:
                raise tree.missing_photo(mask.path, tree.masks[mask.path])
            export.add(photo, mask, tree.split_of(photo) or tree.split_of(mask.path) or listed_splits.get(photo))
    return export


def read_legend(path: Path, trained: tuple[str, ...] = ()) -> Legend:
    """A class list, or CVAT's labelmap.txt with a colour for each name."""
    lines = [(number, line.strip()) for number, line in read_lines(path) if not line.startswith("#")]
    if any(_COLOUR_ROW.fullmatch(line) for _, line in lines):
        return _colour_legend(path, lines)
    if not trained:
        return Legend(read_classes(path))
    return Legend(read_classes(path, lambda _, names: "background" if names[0] == trained[0] else "food"))


def _colour_legend(path: Path, lines: Sequence[tuple[int, str]]) -> Legend:
    names: dict[tuple[int, int, int], str] = {}
    for number, line in lines:
        if not (row := _COLOUR_ROW.fullmatch(line)):
            raise InputError(f"{path}, line {number}: write a class as name:red,green,blue::")
        colour = int(row[2]), int(row[3]), int(row[4])
        if colour in names:
            raise InputError(f"{path}, line {number}: {row[1]!r} has the colour of {names[colour]!r}. Change one.")
        names[colour] = row[1].strip()
    if not any(map(is_background, names.values())):
        names = {(0, 0, 0): "background"} | names
    if not any(map(is_background, names.values())) or len(names) > IGNORE:
        raise InputError(f"{path}: must name the background's colour, and at most {IGNORE - 1} foods.")
    return Legend(tuple(names.values()), tuple(names))


def _class_lists(tree: Tree, masks: Sequence[Path]) -> dict[Path, Path]:
    """The nearest list for each folder of masks that has one: in it or above it."""
    lists = tree.named(*_CLASS_LISTS)
    if _own_class_list(tree):
        lists = tree.named("classes.txt")
    nearest = {folder: nearest_above(folder, lists) for folder in sorted({mask.parent for mask in masks})}
    return {folder: path for folder, path in nearest.items() if path}


def _own_class_list(tree: Tree) -> Path | None:
    """In mmfood's own layout, the root's classes.txt."""
    return nearest_above(tree.root, tree.named("classes.txt")) if tree.own_splits else None


def _require_names_of(own_list: Path, legends: Mapping[Path, Legend]) -> None:
    """`predict` writes a list beside its masks, which a later change to the dataset's list leaves behind."""
    known = set(map(name_key, legends[own_list].names))
    for path, legend in legends.items():
        if others := [name for name in legend.names[1:] if name_key(name) not in known]:
            raise InputError(f"{path}: names {abridge(others)}, which {own_list} doesn't. Remove one of the lists.")


def _all_classes(legends: Sequence[Legend]) -> tuple[str, ...]:
    """The background, wherever its list has it, and then each food once."""
    if not legends:
        return ()
    first = legends[0].names
    background = next(filter(is_background, first), first[0])
    foods: dict[str, str] = {}
    for name in (name for legend in legends for name in legend.names):
        if name != background and not is_background(name):
            foods.setdefault(name_key(name), name)
    return background, *foods.values()


def _require_background_as_listed(path: Path, legend: Legend, masks: Sequence[MaskFile]) -> None:
    """A list of names with the background further down may just have a title. The photos' borders tell."""
    listed = next((value for value, name in enumerate(legend.names) if is_background(name)), 0)
    if not listed or legend.colours or has_ids(path):
        return
    borders = np.zeros(IGNORE + 1, int)
    for mask in masks[:: max(1, len(masks) // _MASKS_TO_LOOK_AT)]:
        with suppress(InputError):  # The check of all files will name it.
            values = read_mask(mask.path, IGNORE)
            borders += pixel_counts(values[[0, -1]]) + pixel_counts(values[:, [0, -1]])
    if borders[0] > borders[listed]:
        raise InputError(
            f"{path}: gives the background the id {listed}, but in the masks 0 surrounds the food. Put the "
            "background on the first line, or put each name's id before it."
        )


def _with_white_settled(export: Export, masks: list[MaskFile], has_list: bool) -> list[MaskFile]:
    """With a single food, 255 may be that food or mean 'ignore'. The masks together tell which."""
    root = export.tree.root
    kinds = attempt_all(masks, _values_beside_zero, "Reading masks")
    counts = Counter(kind for kind in kinds if isinstance(kind, frozenset))
    if not has_list and any(kind - {1, IGNORE} for kind in counts):
        raise _without_class_list(root)
    white, ones, both = (counts[frozenset(values)] for values in ({IGNORE}, {1}, {1, IGNORE}))
    if not white or (both and white <= ones + both):
        return masks
    if both or ones >= white:
        example = masks[kinds.index(frozenset({IGNORE}))].path
        raise InputError(
            f"{example}: holds 0 and {IGNORE}, while other masks hold 0 and 1. If {IGNORE} is food there, save it as "
            f"1. If it means 'ignore', number the class list and end it with a line '{IGNORE} ignore'."
        )
    export.notes.append(f"{root}: {IGNORE} in the masks is read as {export.classes[1]!r}, the only food.")
    return [replace(mask, legend=mask.legend and replace(mask.legend, white_is_food=True)) for mask in masks]


def _without_class_list(root: Path) -> InputError:
    return InputError(
        f"{root}: holds masks, but no classes.txt that names their values. Write one name a line, starting with "
        "background."
    )


def _values_beside_zero(mask: MaskFile) -> frozenset[int]:
    values = read_mask(mask.path, IGNORE, colours=mask.legend.colours if mask.legend else ())
    return frozenset(pixel_counts(values).nonzero()[0].tolist()) - {0}


def _image_sets(export: Export) -> dict[Path, str | None]:
    """The split of each photo in Pascal VOC's ImageSets/Segmentation, or in lists such as train.txt beside the data."""
    tree = export.tree
    lists = {path: split_at(path) for path in tree.with_suffix(".txt") if not tree.has_photo(path.stem)}
    named = [path for path, split in lists.items() if split]
    named = [path for path in named if path.parent.name.casefold() == "segmentation"] or named
    splits: dict[Path, str | None] = {}
    for path in sorted(named, key=lambda path: lists[path] == "train"):  # Train comes last, and wins.
        if not (photos := tree.photos_listed(path)):
            export.notes.append(f"{path}: names none of the photos, so it makes no split.")
        splits |= dict.fromkeys(photos, lists[path])
    return splits
