"""Photos of dishes under cuisines, a hierarchy's file, and MAFood-121."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmfood.data.folders import child, locate, name_key, require, unique_names
from mmfood.data.samples import Listing
from mmfood.data.text import SEPARATORS, read_lines, read_table
from mmfood.errors import InputError, raise_problems

MAX_CUISINES = 200  # Each has a hidden layer of its own, of 16 MB on ResNet-50.


@dataclass(frozen=True)
class DishPhoto:
    """A photo of a classification dataset, with its label."""

    name: str
    photo: Path
    dish: int

    def truth(self, classes: tuple[str, ...]) -> np.ndarray:
        return np.array(self.dish)

    def label_digest(self) -> str:
        return str(self.dish)


@dataclass
class DishListing(Listing[DishPhoto]):
    """`classes` are the dishes. Without a hierarchy there are no `cuisines`, and all dishes belong to number 0."""

    cuisines: tuple[str, ...] = ()
    cuisine_of_dish: tuple[int, ...] = ()

    def only(self, cuisine: str) -> DishListing:
        """The part of the split that belongs to one cuisine, with its dishes numbered afresh."""
        keys = [name_key(name) for name in self.cuisines]
        if not keys:
            raise InputError(f"cuisine={cuisine!r} needs a hierarchy.csv, and {self.folder} has none.")
        if name_key(cuisine) not in keys:
            raise InputError(f"cuisine={cuisine!r} is unknown. Choose from {', '.join(self.cuisines)}.")
        index = keys.index(name_key(cuisine))
        dishes = [dish for dish, owner in enumerate(self.cuisine_of_dish) if owner == index]
        return replace(
            self,
            classes=tuple(self.classes[dish] for dish in dishes),
            cuisines=(self.cuisines[index],),
            cuisine_of_dish=(0,) * len(dishes),
            samples=[replace(s, dish=dishes.index(s.dish)) for s in self.samples if s.dish in dishes],
        )


def read_hierarchy(path: Path) -> dict[str, tuple[int, str, str]]:
    """Each dish's line number, name and cuisine, under its `name_key`, in alphabetical order."""
    rows: dict[str, tuple[int, str, str]] = {}
    problems = []
    for number, (cuisine, dish) in read_table(path, ["cuisine", "dish"]):
        where, cuisine = f"{path}, line {number}", cuisine.rstrip(".")
        if not dish:
            problems.append(f"{where}: the row names no dish. Add one, or remove the row.")
        elif not cuisine:
            problems.append(f"{where}: the dish {dish!r} has no cuisine. Give it one.")
        else:
            first, _, other = rows.setdefault(name_key(dish), (number, dish, cuisine))
            if name_key(other) != name_key(cuisine):
                problems.append(
                    f"{where}: {dish!r} is under {cuisine!r}, but under {other!r} on line {first}. Keep one."
                )
    raise_problems(problems)
    if not rows:
        raise InputError(f"{path}: lists no dishes. Write a row for each.")
    return dict(sorted(rows.items()))


def list_mafood(root: Path, split: str) -> DishListing:
    """No file maps dishes to cuisines, so the map follows from the two lists of labels."""
    lists = locate(root, "cuisinestyles.txt").parent
    dishes = tuple(name.removeprefix("d_") for _, name in _entries(require(lists, "dishes.txt")))
    cuisines = tuple(name.removeprefix("sty_") for _, name in _entries(require(lists, "cuisinestyles.txt")))
    owner: dict[int, int] = {}
    images = require(lists.parent, "images")
    listing = DishListing(images, dishes, cuisines=cuisines)
    for part in dict.fromkeys((split, *(name for name in ("train", "val", "test") if child(lists, f"{name}.txt")))):
        files = [require(lists, f"{part}{suffix}.txt") for suffix in ("", "_lbls_d", "_lbls_cs")]
        paths, dish_ids, cuisine_ids = (
            _entries(files[0]),
            _ids(files[1], len(dishes)),
            _ids(files[2], len(cuisines)),
        )
        if not len(paths) == len(dish_ids) == len(cuisine_ids):
            raise InputError(
                f"{files[0]}: has {len(paths)} rows, but its labels have {len(dish_ids)} and {len(cuisine_ids)}."
            )
        for (_, dish), (number, cuisine) in zip(dish_ids, cuisine_ids, strict=True):
            if owner.setdefault(dish, cuisine) != cuisine:
                raise InputError(
                    f"{files[2]}, line {number}: {dishes[dish]!r} is under {cuisines[cuisine]!r}, but under "
                    f"{cuisines[owner[dish]]!r} elsewhere. Keep one."
                )
        if part == split:
            photos = [images / path.replace("\\", "/") for _, path in paths]
            names = unique_names(photos, [images] * len(photos))
            listing.samples = list(map(DishPhoto, names, photos, (dish for _, dish in dish_ids), strict=True))
    raise_problems(
        [
            f"{lists / 'dishes.txt'}, row {dish + 1}: {name!r} has no photos, and so no cuisine."
            for dish, name in enumerate(dishes)
            if dish not in owner
        ]
    )
    listing.cuisine_of_dish = tuple(owner[dish] for dish in range(len(dishes)))
    return listing


def _entries(path: Path) -> list[tuple[int, str]]:
    return [(number, line.strip(SEPARATORS + ' "')) for number, line in read_lines(path)]


def _ids(path: Path, count: int) -> list[tuple[int, int]]:
    entries = _entries(path)
    for number, entry in entries:
        if not entry.isdecimal() or int(entry) >= count:
            raise InputError(f"{path}, line {number}: {entry!r} is not an id from 0 to {count - 1}.")
    return [(number, int(entry)) for number, entry in entries]
