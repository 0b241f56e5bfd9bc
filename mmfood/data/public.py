"""The public datasets that come with masks, in the layouts of their archives."""

from collections.abc import Iterable
from pathlib import Path

from mmfood.data.annotations import Legend, MaskFile
from mmfood.data.classes import IGNORE_NAME, read_classes
from mmfood.data.folders import child, files_by_stem, locate, name_key, require, stem_below
from mmfood.data.own import list_own
from mmfood.data.photos import image_size
from mmfood.data.samples import Listing, Sample
from mmfood.data.splits import MissingSplit
from mmfood.data.text import SEPARATORS, read_lines
from mmfood.errors import InputError

FOOD201_OUTPUTS = 209
_MYFOOD_FOODS = ("apple", "beans", "boiled egg", "chicken breast", "rice", "salad", "spaghetti", "fried egg", "steak")


def list_uec(root: Path, split: str, inner_name: str) -> Listing[Sample]:
    """UECFoodPix or UECFoodPixComplete, told apart by the name of the folder above train/ and test/."""
    is_inner = root.name.casefold() == inner_name.casefold() and child(root, split)
    inner = root if is_inner else locate(root, f"{inner_name}/{split}").parent
    lists = inner if child(inner, "category.txt") else inner.parent
    listing = Listing[Sample](require(inner, split), read_classes(require(lists, "category.txt"), distinct=False))
    id_list = require(lists, "train9000.txt" if split == "train" else "test1000.txt")
    photos, masks = require(listing.folder, "img"), require(listing.folder, "mask")
    return _pair(listing, read_ids(id_list), photos, masks, red_channel=True)


def list_food201(root: Path, split: str) -> Listing[Sample]:
    inner = locate(root, "pixel_annotations_map.csv").parent
    named = read_classes(require(inner, "pixel_annotations_map.csv"), distinct=False)
    classes = (*named, *(f"unnamed {value}" for value in range(len(named), FOOD201_OUTPUTS)))
    photos = child(inner.parent, "food-101/images") or locate(root, "food-101/images")
    masks = require(inner, "pixel_annotations")
    annotated = files_by_stem(masks, [".png"])
    rows = (row.rpartition(".")[0] for row in read_ids(require(inner, f"{split}_multilabel.csv")))
    return _pair(Listing[Sample](inner, classes), [row for row in rows if name_key(row) in annotated], photos, masks)


def list_foodseg103(root: Path, split: str) -> Listing[Sample]:
    inner = root if child(root, "img_dir") else locate(root, "img_dir").parent
    classes = read_classes(child(inner, "category_id.txt") or require(inner.parent, "category_id.txt"), distinct=False)
    photos, masks = require(inner, f"img_dir/{split}"), require(inner, f"ann_dir/{split}")
    return _pair(Listing[Sample](photos, classes), _stems_in(photos, masks), photos, masks)


def list_myfood(root: Path, split: str, ann_format: str | None = None) -> Listing[Sample]:
    """MyFood as it is published, or its foods in any layout that mmfood reads. Any other food is ignored."""
    classes = ("background", *_MYFOOD_FOODS)
    try:
        inner = locate(root, "train_ann").parent
    except InputError:
        return list_own(root, split, ann_format, classes=classes)
    if not child(inner, split):
        raise MissingSplit(f"{inner}: has no {split} folder. Unpack the archive again.")
    photos, masks = require(inner, split), require(inner, f"{split}_ann")
    legend = Legend(("background", IGNORE_NAME, *_MYFOOD_FOODS))
    return _pair(Listing[Sample](photos, classes), _stems_in(photos, masks), photos, masks, legend=legend)


def _stems_in(photos: Path, masks: Path) -> list[str]:
    found = {key: stem_below(path, folder) for folder in (masks, photos) for key, path in files_by_stem(folder).items()}
    return sorted(found.values())


def read_ids(path: Path) -> list[str]:
    """The first word of each line, once each."""
    words = (line.split()[0].strip(SEPARATORS + '"').replace("\\", "/") for _, line in read_lines(path))
    return list(dict.fromkeys(words))


def _pair(
    listing: Listing[Sample],
    names: Iterable[str],
    photos: Path,
    masks: Path,
    red_channel: bool = False,
    legend: Legend | None = None,
) -> Listing[Sample]:
    """Add each named photo with its mask, which describes the stored pixels unless only the turned fit."""
    photo_files, mask_files = files_by_stem(photos), files_by_stem(masks, [".png"])
    for name in names:
        with listing.collecting():
            for files, folder in ((photo_files, photos), (mask_files, masks)):
                if name_key(name) not in files:
                    raise InputError(f"{folder}: {name} is missing. Unpack the archive again.")
            photo, mask = photo_files[name_key(name)], mask_files[name_key(name)]
            stored, wanted = image_size(photo, upright=False), image_size(mask, upright=False)
            swapped = stored != wanted and stored == wanted[::-1]
            if swapped and image_size(photo) != wanted:
                listing.notes.append(
                    f"{photo}: left out. Its mask has width and height swapped, and no EXIF tag says which way to turn."
                )
            else:
                name = stem_below(photo, photos)
                listing.samples.append(Sample(name, photo, MaskFile(mask, red_channel, legend), upright=swapped))
    return listing
