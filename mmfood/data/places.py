"""What the names of a dataset's folders and files say: their split, and whether they hold photos or masks."""

import re
from dataclasses import dataclass
from pathlib import Path

from mmfood.data.folders import child, name_key, subfolders

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_PHOTO_WORDS = {"img", "imgs", "image", "images", "jpegimages", "photo", "photos", "pictures"}
_MASK_WORDS = {
    *("mask", "masks", "ann", "anns", "annotation", "annotations", "label", "labels", "gt", "seg", "segmentation"),
    *("segmentationclass", "segmentationclasspng"),
}
_IDLE_WORDS = {"dir", "set", "data", "coco", "instances", "labelme", "json", "png"}
# Pictures in such folders are previews, or masks that number servings instead of classes.
_NOT_PHOTOS = re.compile(
    r"visuali[sz]ation|segmentationobject|^(viz|vis|previews?|overlays?|instances?([ _-]?masks?)?)$"
)
OWN_FOLDERS = ("img", "images", "masks", "labelme")
"""The folders of a split in mmfood's own layout."""


@dataclass(frozen=True)
class Place:
    """What a folder's path below the root says."""

    split: str | None = None
    role: str | None = None
    """'photos', 'masks' or 'previews'."""
    own_names: tuple[str, ...] = ()
    """The parts that say neither, such as 'day 1'."""
    top: Path | None = None
    """The folder that its photos' names start from, if not the root."""
    is_fixed: bool = False
    """Whether it lies in one of `OWN_FOLDERS`, below which no name means anything."""

    def enter(self, folder: Path, is_fixed: bool) -> Place:
        """A subfolder's place. The outermost folder that names a split decides it, and the innermost a role."""
        if self.is_fixed:
            return Place(self.split, self.role, (*self.own_names, name_key(folder.name)), self.top, True)
        split, role = None if self.split else split_at(folder), _role_named(folder.name)
        is_idle = bool(_words(folder.name)) and _words(folder.name) <= _IDLE_WORDS
        own_names = self.own_names if split or role or is_idle else (*self.own_names, name_key(folder.name))
        starts_names = split or (role == "photos" and self.role != "photos")
        return Place(self.split or split, role or self.role, own_names, folder if starts_names else self.top, is_fixed)


def split_named(name: str) -> str | None:
    """The split that a name such as 'valid', 'train2017' or 'instances_val' stands for. 'taste test' is none."""
    split, other_words = _split_and_rest(name)
    return None if other_words else split


def split_at(path: Path) -> str | None:
    """The split of a folder or a file, by its name and its neighbours. 'food_val' is one beside 'food_train'."""
    is_folder = path.is_dir()
    split, other_words = _split_and_rest(path.name if is_folder else path.stem)
    if not split:
        return None
    if is_folder and len({split_named(inner.name) for inner in subfolders(path)} - {None}) > 1:
        return None  # An export called 'test 1', which has splits of its own.
    if not other_words:
        return split
    neighbours = (_split_and_rest(other.name if is_folder else other.stem) for other in path.parent.iterdir())
    return split if any(other not in (None, split) and rest == other_words for other, rest in neighbours) else None


def split_folders(root: Path) -> list[Path]:
    """The root's folders that are splits. Beside a plain 'train', a 'train (1)' is a leftover."""
    splits = {folder: split for folder in subfolders(root) if (split := split_at(folder))}
    plain = [folder for folder in splits if folder.name.casefold() in _SPLIT_WORDS]
    return plain + [folder for folder in splits if splits[folder] not in map(splits.get, plain)]


def has_own_layout(split: Path) -> bool:
    """Whether a split's folder is as docs/own_data.md draws it."""
    return bool(child(split, "img", "images") and child(split, "masks", "labelme", "coco.json"))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.casefold()))


def _split_and_rest(name: str) -> tuple[str | None, set[str]]:
    words = _words(name) - _PHOTO_WORDS - _MASK_WORDS - _IDLE_WORDS
    splits = [_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS]
    return splits[0] if len(splits) == 1 else None, words - _SPLIT_WORDS.keys()


def _role_named(name: str) -> str | None:
    if _NOT_PHOTOS.search(name.casefold()):
        return "previews"
    words = _words(name) - _SPLIT_WORDS.keys() - _IDLE_WORDS
    if words and words <= _MASK_WORDS:
        return "masks"
    return "photos" if words and words <= _PHOTO_WORDS else None
