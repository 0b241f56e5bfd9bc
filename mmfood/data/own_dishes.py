"""The user's own dishes: a folder of photos for each, and optionally hierarchy.csv with their cuisines."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mmfood.data.dishes import MAX_CUISINES, DishListing, DishPhoto, read_hierarchy
from mmfood.data.folders import child, list_files, name_key, subfolders, unique_names, unread_note
from mmfood.data.outputs import holds_no_photos
from mmfood.data.photos import PHOTO_SUFFIXES
from mmfood.data.places import split_at, split_folders
from mmfood.data.samples import HoldOut
from mmfood.data.splits import SPLITS, pick_split
from mmfood.errors import InputError, abridge, suggest

_DEEPEST_WRAPPING = 3


def list_own_dishes(
    root: Path, split: str, classes: tuple[str, ...] = (), hold_out: float | HoldOut | None = None
) -> DishListing:
    """List a split. Without hierarchy.csv, `classes` are a trained model's dishes, and by default train's folders."""
    root = _unwrapped(root)
    named = {split_at(folder): folder for folder in reversed(split_folders(root))}
    folders = {name: named[name] for name in SPLITS if name in named} or dict(train=root)
    photos = {name: _photos_by_dish(folder) for name, folder in folders.items()}
    unsorted = [folders.pop(name) for name in ("val", "test") if name in folders and not photos[name]]
    if table := child(root, "hierarchy.csv"):
        empty, unknown = _from_hierarchy(table), f"this dish has no cuisine, as {table} has no row for it"
    else:
        dishes = classes or _dishes_of(root, next(iter(photos.values())))
        empty = DishListing(root, dishes, cuisine_of_dish=(0,) * len(dishes))
        unknown = "the model was not trained on this dish" if classes else "this dish has no folder in train"
    listings = {name: _filled(empty, folder, photos[name], unknown) for name, folder in folders.items()}
    if table and split == "train" and "train" in listings:
        listings["train"].problems += _rows_without_photos(table, listings["train"])
    title = "a folder for each dish" + (f", in {len(empty.cuisines)} cuisines" if table else ", without hierarchy.csv")
    listing = pick_split(listings, split, hold_out, root, title)
    assert isinstance(listing, DishListing)
    listing.notes += [f"{folder}: left out, as it has no folder for any dish." for folder in unsorted]
    return listing


def _unwrapped(root: Path) -> Path:
    """Archives get unpacked into extra folders."""
    for _ in range(_DEEPEST_WRAPPING):
        inner = subfolders(root)
        if len(inner) != 1 or split_at(inner[0]) or child(root, "hierarchy.csv") or not subfolders(inner[0]):
            break
        root = inner[0]
    return root


def _photos_by_dish(folder: Path) -> dict[Path, list[Path]]:
    """Every file in each dish's folder. Folders without a photo, and mmfood's results, are no dishes."""
    dishes = [dish for dish in subfolders(folder) if not holds_no_photos(dish)]
    files = {dish: list_files(dish, [""], holds_no_photos) for dish in dishes}
    return {dish: paths for dish, paths in files.items() if any(map(_is_photo, paths))}


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def _dishes_of(root: Path, photos: Mapping[Path, list[Path]]) -> tuple[str, ...]:
    dishes = {name_key(folder.name): folder.name for folder in photos}
    if len(dishes) < 2:
        found = abridge(f"{folder.name}/" for folder in photos) or "no folder with photos"
        raise InputError(
            f"{root}: found {found}. A classifier needs a folder of photos for each of two or more dishes, in this "
            "folder or in its train/."
        )
    return tuple(dishes[key] for key in sorted(dishes))


def _from_hierarchy(table: Path) -> DishListing:
    rows = read_hierarchy(table).values()
    cuisines = dict(sorted({name_key(cuisine): cuisine for _, _, cuisine in reversed(rows)}.items()))
    if len(cuisines) > MAX_CUISINES:
        raise InputError(f"{table}: names {len(cuisines)} cuisines, and the limit is {MAX_CUISINES}. Merge some.")
    return DishListing(
        table.parent,
        tuple(dish for _, dish, _ in rows),
        cuisines=tuple(cuisines.values()),
        cuisine_of_dish=tuple(list(cuisines).index(name_key(cuisine)) for _, _, cuisine in rows),
    )


def _filled(empty: DishListing, folder: Path, files: Mapping[Path, list[Path]], unknown: str) -> DishListing:
    """`unknown` says what is wrong with a folder that is none of the dishes."""
    listing = replace(empty, folder=folder, samples=[], problems=[], notes=[])
    ids = {name_key(dish): index for index, dish in enumerate(listing.classes)}
    for dish, paths in files.items():
        if name_key(dish.name) not in ids:
            listing.problems.append(f"{dish}: {unknown}.{suggest(dish.name, listing.classes)}")
            continue
        photos = list(filter(_is_photo, paths))
        for name, photo in zip(unique_names(photos, [folder] * len(photos)), photos, strict=True):
            listing.samples.append(DishPhoto(name, photo, ids[name_key(dish.name)]))
        listing.notes += unread_note(dish, paths)
    return listing


def _rows_without_photos(table: Path, train: DishListing) -> list[str]:
    pictured = {sample.dish for sample in train.samples}
    return [
        f"{table}, line {number}: the dish {dish!r} has no photos in {train.folder}. Add some, or remove the row."
        for index, (number, dish, _) in enumerate(read_hierarchy(table).values())
        if index not in pictured
    ]
