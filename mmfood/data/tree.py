"""One look at all files of a dataset's folder: which are photos, and which photo a file refers to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from mmfood.data.folders import list_files, name_key
from mmfood.data.outputs import Outputs, holds_results
from mmfood.data.photos import PHOTO_SUFFIXES, open_image
from mmfood.data.places import OWN_FOLDERS, Place, has_own_layout, split_at, split_folders
from mmfood.data.text import read_lines
from mmfood.errors import InputError
from mmfood.files import digest

_MASK_ENDING = re.compile(r"[ _.-](mask|label|gt|seg)$", re.IGNORECASE)
_FIRST_PHOTO_IN_A_ROW = re.compile(rf".*?({'|'.join(map(re.escape, PHOTO_SUFFIXES))})(?=\s|$)", re.IGNORECASE)
_MOST_MASK_COLOURS = 64
_GLANCE_BYTES = 2**16


class Tree:
    """Only `with_drafts` do predictions that nobody corrected count as annotations."""

    def __init__(self, root: Path, with_drafts: bool = False) -> None:
        self.root = root
        self._places: dict[Path, Place] = {root: Place()}
        splits = split_folders(root)
        own_splits = [folder for folder in splits if has_own_layout(folder)]
        is_own_layout = own_splits == splits or "train" in map(split_at, own_splits)
        self.own_splits = own_splits if is_own_layout else []
        """The splits in mmfood's own layout. Beside them, folders that are no split may hold anything."""
        files = self._list(splits if self.own_splits else [])
        self.outputs = Outputs.among(files, root)
        left_out = self.outputs.results | (set() if with_drafts else self.outputs.drafts)
        self.files = [path for path in files if path not in left_out] if left_out else files
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for path in self.files:
            self._by_suffix[path.suffix.lower()].append(path)
        pictures = [path for path in self.with_suffix(*PHOTO_SUFFIXES) if self._place(path.parent).role != "previews"]
        self.masks = self._masks_among(pictures)
        """Each mask, with the stem of its photo."""
        self.photos = [path for path in pictures if path not in self.masks and not self._is_beside_masks(path)]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[str, ...], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in self.photos:
            self._by_stem[name_key(path.stem)].append(path)
            self._by_place[self._place(path.parent).own_names][name_key(path.stem)].append(path)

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

    def is_in_own_photos(self, path: Path) -> bool:
        """Whether a file lies in the img/ of a split in mmfood's own layout."""
        place = self._place(path.parent)
        return place.is_fixed and place.role == "photos"

    def photo_beside(self, source: Path, stem: str, written: str = "") -> Path | None:
        """The photo of a file that annotates one, by its stem. It lies in the same split, if both have one.

        The path that is `written` in the file decides between photos that share the stem.
        """
        split, path = self.split_of(source), _as_path(written)
        for candidates in self._candidates(source.parent, stem):
            if fitting := [photo for photo in candidates if not split or self.split_of(photo) in (split, None)]:
                exact = [photo for photo in fitting if photo.suffix.lower() == path.suffix.lower()]
                return self._nearest(source, exact or fitting, path.parent.parts)
        return None

    def photo_named(self, source: Path, written: str, split: str | None = None) -> Path | None:
        """The photo that a file names by a path, which may be one on another machine."""
        path = _as_path(written)
        folder = source.parent if path.is_absolute() or ".." in path.parts else source.parent / path.parent
        split = self._place(folder).split or split
        for candidates in self._candidates(folder, path.stem):
            candidates = [photo for photo in candidates if name_key(photo.name) == name_key(path.name)] or candidates
            if candidates := [photo for photo in candidates if self.split_of(photo) == split] or candidates:
                return self._nearest(source, candidates, path.parent.parts)
        # An export of annotations alone may point to photos elsewhere.
        elsewhere = Path(os.path.normpath(source.parent / path))
        return elsewhere if elsewhere.suffix.lower() in PHOTO_SUFFIXES and elsewhere.is_file() else None

    def photos_listed(self, listing: Path) -> list[Path]:
        """The photos that a list such as train.txt names. A row is a stem or a path, and may go on with a mask's."""
        rows = (line.strip() for _, line in read_lines(listing))
        names = (match[0] if (match := _FIRST_PHOTO_IN_A_ROW.match(row)) else f"{row}.jpg" for row in rows)
        known = (name for name in names if self.has_photo(_as_path(name).stem))
        return [photo for name in known if (photo := self.photo_named(listing, name))]

    def missing_photo(self, source: Path, name: str) -> InputError:
        return InputError(f"{source}: its photo {name!r} is missing from {self.root}. Export the photos too.")

    def stamp(self) -> str:
        """Changes whenever a file does."""
        statuses = map(os.stat, self.files)
        return digest(self.files, [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses])

    def _list(self, splits: Sequence[Path]) -> list[Path]:
        if not splits:
            return list_files(self.root, [""], self._skips)
        lists = sorted(path for path in self.root.iterdir() if path.is_file() and path.suffix.lower() == ".txt")
        return [path for folder in sorted(splits) for path in list_files(folder, [""], self._skips)] + lists

    def _skips(self, folder: Path) -> bool:
        return holds_results(folder) or (folder.parent in self.own_splits and folder.name.casefold() not in OWN_FOLDERS)

    def _candidates(self, folder: Path, stem: str) -> Iterator[list[Path]]:
        """First the photos in the folder's own place. One that has photos doesn't borrow a namesake from another."""
        names, namesakes = self._place(folder).own_names, self._by_stem.get(name_key(stem), [])
        if names not in self._by_place:
            yield namesakes
            return
        yield self._by_place[names].get(name_key(stem), [])
        yield [photo for photo in namesakes if self._place(photo.parent).own_names[: len(names)] == names]

    def _nearest(self, source: Path, candidates: Sequence[Path], written_folders: Sequence[str] = ()) -> Path:
        if len(candidates) == 1:
            return candidates[0]
        hints = {*source.parts, *written_folders}
        shared = {photo: len(hints.intersection(photo.parent.parts)) for photo in candidates}
        first, second, *_ = sorted(candidates, key=lambda photo: -shared[photo])
        if shared[first] == shared[second]:
            raise InputError(f"{source}: fits both {first} and {second}. Rename one.")
        return first

    def _place(self, folder: Path) -> Place:
        if folder not in self._places:
            if not folder.is_relative_to(self.root):
                return Place()
            self._places[folder] = self._place(folder.parent).enter(folder, folder.parent in self.own_splits)
        return self._places[folder]

    def _masks_among(self, pictures: Sequence[Path]) -> dict[Path, str]:
        stems = {name_key(path.stem) for path in pictures}
        described = {path.with_suffix("") for path in self.with_suffix(".json")}  # LabelMe's photos, wherever they lie
        own_stems = {name_key(path.stem) for path in pictures if self.is_in_own_photos(path)}
        masks = {}
        for path in pictures:
            if path.suffix.lower() == ".png" and path.with_suffix("") not in described:
                stem = _MASK_ENDING.sub("", path.stem)
                if stem != path.stem and name_key(stem) in stems and name_key(path.stem) not in own_stems:
                    masks[path] = stem
                elif self._place(path.parent).role == "masks":
                    masks[path] = path.stem
        return masks or _masks_by_look(pictures)

    def _is_beside_masks(self, picture: Path) -> bool:
        return picture.parent.name.casefold() in ("mask", "masks") and not self.is_in_own_photos(picture)


def _as_path(written: str) -> PurePosixPath:
    return PurePosixPath(written.strip().replace("\\", "/"))


def nearest_above(folder: Path, files: Sequence[Path]) -> Path | None:
    """The first of `files` that lies in `folder`, or else in the closest folder above it."""
    above = [path for path in files if folder.is_relative_to(path.parent)]
    return max(above, key=lambda path: len(path.parts), default=None)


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
