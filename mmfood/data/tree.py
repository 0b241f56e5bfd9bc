"""One look at all files of a dataset's folder: which are photos, and what their folders' names say."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mmfood.data.folders import OUTPUT_MARKER, list_files, name_key
from mmfood.data.photos import PHOTO_SUFFIXES, open_image
from mmfood.errors import InputError
from mmfood.files import digest

_SPLIT_WORDS = dict(
    train="train", training="train", val="val", valid="val", validation="val", test="test", testing="test"
)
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
_MASK_ENDING = re.compile(r"[ _.-](mask|label|gt|seg)$", re.IGNORECASE)
# What mmfood writes, beside the annotations that a dataset can use.
_OWN_FOLDERS = ("panels", "plots", "unsure", "uncertainty", "suggested", "state", "log", "before_upgrade")
_MOST_MASK_COLOURS = 64
_GLANCE_BYTES = 2**16


@dataclass(frozen=True)
class _Place:
    """What a folder's path below the root says."""

    split: str | None = None
    role: str | None = None
    """'photos', 'masks' or 'previews'."""
    own_names: tuple[str, ...] = ()
    """The parts that say neither, such as 'day 1'."""
    top: Path | None = None
    """The folder that its photos' names start from, if not the root."""


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.casefold()))


def split_named(name: str) -> str | None:
    """The split that a name such as 'valid', 'train2017' or 'instances_val' stands for. 'taste test' is none."""
    words = _words(name) - _PHOTO_WORDS - _MASK_WORDS - _IDLE_WORDS
    return _SPLIT_WORDS.get(words.pop()) if len(words) == 1 else None


def _role_named(name: str) -> str | None:
    if _NOT_PHOTOS.search(name.casefold()):
        return "previews"
    words = _words(name) - _SPLIT_WORDS.keys() - _IDLE_WORDS
    if words and words <= _MASK_WORDS:
        return "masks"
    return "photos" if words and words <= _PHOTO_WORDS else None


class Tree:
    """`folders` are those to look in, by default the root. With `predictions`, mmfood's own count as annotations."""

    def __init__(self, root: Path, folders: Sequence[Path] = (), predictions: bool = False) -> None:
        self.root, self.folders, self._predictions = root, folders, predictions
        self._places: dict[Path, _Place] = {root: _Place()}
        self.files = [path for folder in folders or [root] for path in list_files(folder, [""], self._skips)]
        if folders:
            self.files += sorted(path for path in root.iterdir() if path.is_file() and path.suffix.lower() == ".txt")
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for path in self.files:
            self._by_suffix[path.suffix.lower()].append(path)
        pictures = [path for path in self.with_suffix(*PHOTO_SUFFIXES) if self._place(path.parent).role != "previews"]
        self.masks = self._masks_among(pictures)
        """Each mask, with the stem of its photo."""
        self.photos = [path for path in pictures if path not in self.masks and not self._is_beside_masks(path)]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
        for path in self.photos:
            self._by_stem[name_key(path.stem)].append(path)
            self._by_place[self._place(path.parent).own_names, name_key(path.stem)].append(path)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, [])]

    def named(self, *names: str) -> list[Path]:
        """The files with one of these names in any letter case, shallowest first."""
        suffixes = {PurePosixPath(name).suffix for name in names}
        found = [path for path in self.with_suffix(*suffixes) if path.name.casefold() in names]
        return sorted(found, key=lambda path: (len(path.parts), names.index(path.name.casefold())))

    def split_of(self, path: Path) -> str | None:
        """The split that a file's folders name."""
        return self._place(path.parent).split

    def top_of(self, photo: Path) -> Path:
        """The folder that a photo's name starts from."""
        return self._place(photo.parent).top or (self.root if photo.is_relative_to(self.root) else photo.parent)

    def has_photo(self, stem: str) -> bool:
        return name_key(stem) in self._by_stem

    def photo_beside(self, source: Path, stem: str, suffix: str = "") -> Path | None:
        """The photo of a file that annotates one, by its stem. It lies in the same split, if both have one.

        `suffix` decides between photos that share the stem.
        """
        split = self.split_of(source)
        for candidates in self._candidates(source.parent, stem):
            if fitting := [path for path in candidates if not split or self.split_of(path) in (split, None)]:
                exact = [path for path in fitting if path.suffix.lower() == suffix.lower()]
                return self._nearest(source, exact or fitting)
        return None

    def photo_named(self, source: Path, written: str, split: str | None = None) -> Path | None:
        """The photo that a file names by a path, which may be one on another machine."""
        path = PurePosixPath(written.strip().replace("\\", "/"))
        folder = source.parent if path.is_absolute() or ".." in path.parts else source.parent / path.parent
        split = self._place(folder).split or split
        for candidates in self._candidates(folder, path.stem):
            candidates = [photo for photo in candidates if name_key(photo.name) == name_key(path.name)] or candidates
            if candidates := [photo for photo in candidates if self.split_of(photo) == split] or candidates:
                return self._nearest(source, candidates, path.parent.parts)
        # An export of annotations alone may point to photos elsewhere.
        elsewhere = Path(os.path.normpath(source.parent / path))
        return elsewhere if elsewhere.suffix.lower() in PHOTO_SUFFIXES and elsewhere.is_file() else None

    def missing_photo(self, source: Path, name: str) -> InputError:
        return InputError(f"{source}: its photo {name!r} is missing from {self.root}. Export the photos too.")

    def stamp(self) -> str:
        """Changes whenever a file does."""
        statuses = map(os.stat, self.files)
        return digest(self.files, [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses])

    def _candidates(self, folder: Path, stem: str) -> Iterator[list[Path]]:
        yield self._by_place.get((self._place(folder).own_names, name_key(stem)), [])
        yield self._by_stem.get(name_key(stem), [])

    def _nearest(self, source: Path, candidates: Sequence[Path], written_folders: Sequence[str] = ()) -> Path:
        if len(candidates) == 1:
            return candidates[0]
        hints = {*source.parts, *written_folders}
        shared = {photo: len(hints.intersection(photo.parent.parts)) for photo in candidates}
        first, second, *_ = sorted(candidates, key=lambda photo: -shared[photo])
        if shared[first] == shared[second]:
            raise InputError(f"{source}: fits both {first} and {second}. Rename one.")
        return first

    def _place(self, folder: Path) -> _Place:
        if folder not in self._places:
            self._places[folder] = self._describe(folder) if folder.is_relative_to(self.root) else _Place()
        return self._places[folder]

    def _describe(self, folder: Path) -> _Place:
        """The outermost folder that names a split decides it, and the innermost that names a role."""
        outer = self._place(folder.parent)
        split, role = None if outer.split else split_named(folder.name), _role_named(folder.name)
        is_idle = bool(_words(folder.name)) and _words(folder.name) <= _IDLE_WORDS
        own_names = outer.own_names if split or role or is_idle else (*outer.own_names, name_key(folder.name))
        starts_names = split or (role == "photos" and outer.role != "photos")
        return _Place(outer.split or split, role or outer.role, own_names, folder if starts_names else outer.top)

    def _skips(self, folder: Path) -> bool:
        """mmfood's outputs are no part of a dataset, unless `predict` wrote them into the root or a split."""
        if folder.name in _OWN_FOLDERS and (folder.parent / OUTPUT_MARKER).exists():
            return True
        if not (folder / OUTPUT_MARKER).exists():
            return False
        is_prediction = not (folder / "metrics.json").exists() and not (folder / "audit.json").exists()
        return not (is_prediction and (self._predictions or split_named(folder.name)))

    def _masks_among(self, pictures: Sequence[Path]) -> dict[Path, str]:
        stems = {name_key(path.stem) for path in pictures}
        described = {path.with_suffix("") for path in self.with_suffix(".json")}  # LabelMe's photos, wherever they lie
        masks = {}
        for path in pictures:
            if path.suffix.lower() == ".png" and path.with_suffix("") not in described:
                stem = _MASK_ENDING.sub("", path.stem)
                if stem != path.stem and name_key(stem) in stems:
                    masks[path] = stem
                elif self._place(path.parent).role == "masks":
                    masks[path] = path.stem
        return masks or _masks_by_look(pictures)

    def _is_beside_masks(self, picture: Path) -> bool:
        return picture.parent.name.casefold() in ("mask", "masks")


def glance(path: Path) -> bytes:
    """The start of a file, without the zero bytes that UTF-16 puts between letters."""
    with path.open("rb") as file:
        return file.read(_GLANCE_BYTES).replace(b"\0", b"")


def _masks_by_look(pictures: Sequence[Path]) -> dict[Path, str]:
    """Where no name tells, a folder holds masks if its pictures have few colours, and their namesakes many."""
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for path in pictures:
        namesakes[name_key(path.stem)].append(path)
    holds_masks: dict[tuple[Path, str], bool] = {}
    for first, *others in (group for group in namesakes.values() if len(group) > 1):
        for path, other in ((first, others[0]), *((other, first) for other in others)):
            if (path.parent, path.suffix) not in holds_masks:
                holds_masks[path.parent, path.suffix] = _looks_like_a_mask(path) and not _looks_like_a_mask(other)
    return {path: path.stem for path in pictures if holds_masks.get((path.parent, path.suffix))}


def _looks_like_a_mask(path: Path) -> bool:
    if path.suffix.lower() not in (".png", ".bmp", ".tif", ".tiff", ".gif"):
        return False
    try:
        with open_image(path) as image:
            return image.convert("RGB").getcolors(_MOST_MASK_COLOURS) is not None
    except InputError:
        return False
