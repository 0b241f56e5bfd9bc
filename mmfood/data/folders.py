"""Finds files in folders as people have them: any letter case, with system litter in between."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from mmfood.data.photos import PHOTO_SUFFIXES, UNREAD_SUFFIXES
from mmfood.errors import InputError, abridge

MAX_FILES = 2_000_000
OUTPUT_MARKER = "mmfood.json"
"""The file that marks a folder of mmfood's results."""


def name_key(name: str) -> str:
    """A form of a name in which letter case, spacing and Unicode composition don't matter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.is_dir() and not _is_litter(entry.name))


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` (each may hold slashes) that exists in `folder`, in any letter case."""
    for name in names:
        found: Path | None = folder
        for part in name.split("/"):
            entries = sorted(found.iterdir()) if found and found.is_dir() else []
            found = next((entry for entry in entries if entry.name.casefold() == part.casefold()), None)
        if found:
            return found
    return None


def require(folder: Path, *names: str) -> Path:
    """`child`, or an error that says what is missing."""
    if found := child(folder, *names):
        return found
    raise InputError(f"{folder}: {' or '.join(names)} is missing. docs/own_data.md and datasets.md show the layouts.")


def data_folder(root: str | Path | None, option: str = "--data-root") -> Path:
    if not root:
        raise InputError("this config trains on your own data. Name its folder with --data-root.")
    if Path(root).expanduser().is_file():
        raise InputError(f"{root}: is a file. {option} takes the folder that holds the photos and their annotations.")
    if not Path(root).expanduser().is_dir():
        raise InputError(f"{root}: no such folder. Put the dataset there, or name it with {option}.")
    return Path(root).expanduser().resolve()


def locate(root: Path, *names: str, depth: int = 3) -> Path:
    """The shallowest of `names` below `root`, since archives get unpacked into extra folders."""
    level = [root]
    for _ in range(depth):
        for folder in level:
            if found := child(folder, *names):
                return found
        level = [inner for folder in level for inner in subfolders(folder)]
    return require(root, *names)


def list_files(
    folder: Path, suffixes: Sequence[str] = PHOTO_SUFFIXES, skip: Callable[[Path], bool] = lambda _: False
) -> list[Path]:
    """Every file below `folder` with one of the suffixes, sorted. A linked folder is entered once."""
    found: list[Path] = []
    visited = {folder.resolve()}
    for parent, folders, files in os.walk(folder, followlinks=True):
        targets = {Path(parent, name).resolve(): name for name in folders if not _is_litter(name)}
        folders[:] = sorted(name for target, name in targets.items() if target not in visited and not skip(target))
        visited.update(targets)
        found += (
            Path(parent, name) for name in files if name.lower().endswith(tuple(suffixes)) and not _is_litter(name)
        )
        if len(found) > MAX_FILES:
            raise InputError(f"{folder}: holds over {MAX_FILES:,} files, which is the limit. Name a folder inside it.")
    return sorted(found, key=lambda path: path.parts)


def unread_note(folder: Path, files: Sequence[Path]) -> list[str]:
    """A note on the folder's pictures that can't be read, unless each has a photo of its name beside it."""
    if not (unread := [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES]):
        return []
    photos = {path.with_suffix("") for path in files if path.suffix.lower() in PHOTO_SUFFIXES}
    names = [path.name for path in unread if path.with_suffix("") not in photos]
    return [f"{folder}: can't read {abridge(names, 3)}. Convert such files to JPEG."] if names else []


def stem_below(path: Path, folder: Path) -> str:
    """A file's path below `folder`, less the suffix."""
    return path.relative_to(folder).with_suffix("").as_posix()


def files_by_stem(folder: Path, suffixes: Sequence[str] = PHOTO_SUFFIXES) -> dict[str, Path]:
    return {name_key(stem_below(path, folder)): path for path in list_files(folder, suffixes)}


def unique_names(paths: Sequence[Path], folders: Sequence[Path]) -> list[str]:
    """An output name for each photo: its path below its folder, less the suffix.

    Photos that would share a name, also on a disk that ignores case, get as many parent folders as
    tell them apart, then their suffix, then a number.
    """
    names = [stem_below(path, folder) for path, folder in zip(paths, folders, strict=True)]
    clashes: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        clashes.setdefault(name_key(name), []).append(index)
    for clash in (indices for indices in clashes.values() if len(indices) > 1):
        common = Path(os.path.commonpath([folders[index].resolve() for index in clash]))
        for index in clash:
            names[index] = str(PurePosixPath(*folders[index].resolve().relative_to(common).parts, names[index]))
        counts = Counter(name_key(names[index]) for index in clash)
        for index in clash:
            names[index] += paths[index].suffix if counts[name_key(names[index])] > 1 else ""
    taken: set[str] = set()
    for index, name in enumerate(names):
        number = 1
        while name_key(names[index]) in taken:
            number += 1
            names[index] = f"{name}~{number}"
        taken.add(name_key(names[index]))
    return names
