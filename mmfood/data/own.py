"""The user's own segmentation data, as a labelling tool exported it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmfood.data.annotations import Drawing, RegionSet, class_key
from mmfood.data.classes import (
    IGNORE,
    classes_from_labels,
    ids_by_name,
    is_background,
    is_unnamed,
    read_classes,
    refuse_first_line,
)
from mmfood.data.folders import child, name_key, subfolders, unique_names, unread_note
from mmfood.data.formats import READERS
from mmfood.data.formats.export import Export
from mmfood.data.numbered_labels import numbered_foods
from mmfood.data.samples import HoldOut, Listing, Sample
from mmfood.data.splits import SPLITS, pick_split
from mmfood.data.tree import Tree
from mmfood.errors import InputError, abridge

_WHAT_IS_READ = (
    "mmfood reads PNG masks, LabelMe or X-AnyLabeling files, COCO, YOLO outlines and CVAT's XML, each with its "
    "photos. docs/own_data.md says what to export from each tool."
)


@dataclass(frozen=True)
class _Reading:
    """A whole dataset. A command asks for each of its splits, some twice, so the latest is kept."""

    key: tuple[object, ...]
    title: str
    export: Export


_latest: list[_Reading] = []


def list_own(
    root: Path,
    split: str,
    ann_format: str | None = None,
    upright: bool = True,
    classes: tuple[str, ...] = (),
    hold_out: float | HoldOut | None = None,
    extends: tuple[str, ...] = (),
    with_unknown: bool = False,
) -> Listing[Sample]:
    """List a split.

    Args:
        classes: A trained model's, which the annotations' names are matched with.
        extends: Those of a model that will learn this data. They come first, and the data's others after them.
        with_unknown: Whether foods outside `classes` follow them, instead of being an error.
    """
    if ann_format and ann_format not in READERS:
        raise InputError(f"ann_format={ann_format!r} is unknown. Choose from {', '.join(READERS)}.")
    reading = _read(root, ann_format, classes)
    export = reading.export
    if extends and not classes and export.is_unnamed:
        raise InputError(f"{root}: its masks don't name their food. Write a classes.txt with background and its name.")
    names = _after(extends, export.classes) if extends and not classes else export.classes
    if with_unknown:
        names = _after(classes, (*names, *_labels_outside(export, classes)))
    photos = defaultdict(list)
    for photo in sorted(export.annotations):
        photos[export.splits[photo] or "train"].append(photo)
    unlabelled = _unlabelled(export)
    named = [name for name in SPLITS if photos[name] or export.problems.get(name) or unlabelled[name]] or ["train"]
    listings = {}
    for name in named:
        listing = listings[name] = Listing[Sample](_folder_of(export, photos[name]), names, known=len(extends))
        for photo, output_name in zip(photos[name], _names_of(export.tree, photos[name]), strict=True):
            listing.samples.append(Sample(output_name, photo, export.annotations[photo], upright))
        listing.problems += [*export.problems.get(name, []), *export.problems.get(None, []), *unlabelled[name]]
        listing.notes += export.notes
        if with_unknown:
            listing.unknown = len(names) - len(classes)
    return pick_split(listings, split, hold_out, root, reading.title)


def _after(known: tuple[str, ...], found: tuple[str, ...]) -> tuple[str, ...]:
    """The known classes, and then the foods among `found` that they lack."""
    keys = set(map(name_key, known))
    classes = (*known, *(name for name in found[1:] if name_key(name) not in keys and not is_unnamed(name)))
    if len(classes) > IGNORE:
        raise InputError(f"the model and the data have {len(classes) - 1} foods together. The limit is {IGNORE - 1}.")
    return classes


def _labels_outside(export: Export, classes: tuple[str, ...]) -> tuple[str, ...]:
    ids, drawn = ids_by_name(classes), _drawn_labels(export)
    foods = numbered_foods(drawn)
    outside = (foods.get(label, label) for photo in drawn for label in photo if class_key(label, ids) not in ids)
    return classes_from_labels(outside)[1:]


def _drawn_labels(export: Export) -> list[list[str]]:
    """Those of each photo that has shapes."""
    return [each.labels() for each in export.annotations.values() if isinstance(each, Drawing | RegionSet)]


def formats_in(root: Path) -> list[str]:
    return list(_find(root)[1])


def _find(root: Path) -> tuple[Tree, dict[str, list[Path]]]:
    """The files of each format that is there. Uncorrected predictions count only where all others are predictions."""
    tree = Tree(root)
    found = _sources_in(tree)
    if tree.outputs.drafts and all(tree.outputs.corrected.issuperset(sources) for sources in found.values()):
        tree = Tree(root, with_drafts=True)
        found = _sources_in(tree)
    return tree, found


def _sources_in(tree: Tree) -> dict[str, list[Path]]:
    return {name: sources for name, reader in READERS.items() if (sources := reader.find(tree))}


def _read(root: Path, ann_format: str | None, trained: tuple[str, ...]) -> _Reading:
    tree, found = _find(root)
    key = tree.stamp(), ann_format, trained
    if _latest and _latest[0].key == key:
        return _latest[0]
    chosen = _choose_formats(tree, found, ann_format)
    export, *others = (READERS[name].read(tree, found[name], trained) for name in chosen)
    for other in others:
        _merge(other, export)
    if not export.annotations and not tree.photos:
        raise InputError(f"{root}: no photos found beside the {READERS[chosen[0]].TITLE} annotations. Export them too.")
    if trained and _after(trained, export.classes) == trained:  # Masks of some of its foods, in any order.
        export.classes = trained
    export.classes = export.classes or _named_classes(export, has_own_list="yolo" in chosen)
    export.notes += _notes_on(export)
    _latest[:] = [_Reading(key, " and ".join(READERS[name].TITLE for name in chosen), export)]
    return _latest[0]


def _choose_formats(tree: Tree, found: dict[str, list[Path]], ann_format: str | None) -> list[str]:
    """One format, or several where each split has its own."""
    if not found or (ann_format and ann_format not in found):
        suffixes = Counter(path.suffix.lower() or "other" for path in tree.files)
        files = abridge((f"{count} {suffix}" for suffix, count in suffixes.most_common()), 6)
        folders = abridge(f"{folder.name}/" for folder in subfolders(tree.root))
        where = f" among its {files} files" if files else ", and no other files"
        where += f" ({folders})" if folders else ""
        instead = f" It holds {' and '.join(found)} annotations." if found else f" {_WHAT_IS_READ}"
        wanted = f"{ann_format} annotations" if ann_format else "annotations"
        raise InputError(f"{tree.root}: found no {wanted}{where}.{instead}")
    if ann_format:
        return [ann_format]
    # In mmfood's own layout, the files that masks were made from may still lie beside the photos.
    found = {name: sources for name, sources in found.items() if not all(map(tree.is_in_own_photos, sources))} or found
    splits = [split for sources in found.values() for split in set(map(tree.split_of, sources))]
    if len(found) > 1 and (None in splits or len(set(splits)) < len(splits)):
        raise InputError(f"{tree.root}: holds {' and '.join(found)} annotations. Pick one with --ann-format.")
    return list(found)


def _merge(other: Export, into: Export) -> None:
    into.annotations |= other.annotations
    into.splits |= other.splits
    into.labels += other.labels
    into.notes += other.notes
    into.faulty |= other.faulty
    into.strays += other.strays
    for split, problems in other.problems.items():
        into.problems[split] += problems


def _named_classes(export: Export, has_own_list: bool) -> tuple[str, ...]:
    """Those of classes.txt, or else the export's, without a label that only lines and points have."""
    drawn = _drawn_labels(export)
    used = {label for photo in drawn for label in photo}
    foods = {} if has_own_list else numbered_foods(drawn)
    class_list = child(export.tree.root, "classes.txt")
    if not has_own_list and class_list and class_list in export.tree.files:
        return _listed_classes(class_list, set(map(name_key, [*used, *export.labels, *foods.values()])))
    if foods:
        export.notes.append(
            f"{export.tree.root}: labels such as {abridge(sorted(foods), 3)} are read as numbered servings. If they "
            "are different foods, list all classes in classes.txt."
        )
    labels = (label for label in export.labels if label in used or label not in export.strays)
    return classes_from_labels(foods.get(label, label) for label in labels)


def _listed_classes(class_list: Path, labels: set[str]) -> tuple[str, ...]:
    """The shapes name their foods, so the list's first line is a food if a shape names it."""
    listed = read_classes(
        class_list, lambda path, names: "food" if name_key(names[0]) in labels else refuse_first_line(path, names)
    )
    if not any(map(is_background, listed[1:])):
        return listed
    if name_key(listed[0]) not in labels:
        raise InputError(
            f"{class_list}: {listed[0]!r} stands above the background, but no annotation uses it. If it is a title, "
            "remove the line."
        )
    return classes_from_labels(listed)


def _photos_without_annotation(export: Export) -> list[Path]:
    """Not those whose annotation, or whose whole split's, has a problem of its own."""
    unread_splits = {split for split, problems in export.problems.items() if problems} - set(export.splits.values())
    return [
        photo
        for photo in export.tree.photos
        if photo not in export.annotations
        and name_key(photo.stem) not in export.faulty
        and export.tree.split_of(photo) not in unread_splits
    ]


def _unlabelled(export: Export) -> dict[str, list[str]]:
    """By split. In mmfood's own layout, a photo without an annotation is a fault. Tools leave such photos lying."""
    problems = defaultdict(list)
    for photo in _photos_without_annotation(export):
        if export.tree.is_in_own_photos(photo):
            problems[export.tree.split_of(photo) or "train"].append(
                f"{photo}: its annotation is missing. Add one (an empty one if the photo shows no food), or "
                "remove the photo."
            )
    return problems


def _notes_on(export: Export) -> list[str]:
    tree, notes = export.tree, []
    if left_out := [photo for photo in _photos_without_annotation(export) if not tree.is_in_own_photos(photo)]:
        names = abridge((photo.relative_to(tree.root) for photo in left_out), 3)
        notes.append(f"{tree.root}: left out {len(left_out)} photos that have no annotation ({names}).")
    if export.strays:
        count = sum(export.strays.values())
        notes.append(f"{tree.root}: left out {count} lines and points, which have no area ({abridge(export.strays)}).")
    return notes + unread_note(tree.root, tree.files)


def _names_of(tree: Tree, photos: Sequence[Path]) -> list[str]:
    return unique_names(photos, [tree.top_of(photo) for photo in photos])


def _folder_of(export: Export, photos: Iterable[Path]) -> Path:
    """The deepest folder that holds these photos and their annotations."""
    folders = {folder for photo in photos for folder in (photo.parent, export.annotations[photo].path.parent)}
    common = Path(os.path.commonpath(folders)) if folders else export.tree.root
    return common if common.is_relative_to(export.tree.root) else export.tree.root
