"""UNIMIB2016: polygons from annotations.mat or its JSON export, and the native split files."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mmfood.data.annotations import Drawing
from mmfood.data.folders import list_files, locate
from mmfood.data.samples import Listing, Sample
from mmfood.data.shapes import Outline, as_points
from mmfood.data.text import expecting, read_json
from mmfood.errors import InputError

_COPY_MARK = "(0)"  # Some photos' file names end in it, while their keys don't.


def list_unimib(root: Path, split: str) -> Listing[Sample]:
    """Polygons describe the stored pixels, so EXIF rotation is ignored."""
    source = locate(root, "annotations.json", "annotations.mat")
    outlines = read_outlines(source)
    foods = sorted({outline.label for photo in outlines.values() for outline in photo})
    listing = Listing[Sample](root, ("background", *foods))
    paths = sorted(list_files(root, [".jpg", ".jpeg"]), key=lambda path: "original" in path.parts)
    photos = {path.stem: path for path in paths}
    for stem in read_stems(locate(root, "TrainingSet.mat" if split == "train" else "TestSet.mat")):
        key = stem.removesuffix(_COPY_MARK)
        photo = photos.get(stem) or photos.get(key) or photos.get(key + _COPY_MARK)
        if photo is None:
            listing.problems.append(f"{root}: {stem}.jpg is missing. Unpack the photos below this folder.")
        elif key not in outlines:
            listing.problems.append(f"{source}: has no polygons for {stem}.")
        else:
            listing.samples.append(Sample(photo.stem, photo, Drawing(source, outlines[key]), upright=False))
    return listing


def read_stems(path: Path) -> list[str]:
    """The photos that a split file names."""
    try:
        variables = loadmat(path, squeeze_me=True)
    except (MatReadError, OSError, ValueError, IndexError) as error:
        raise InputError(f"{path}: not a readable MATLAB file ({error}). Download it again.") from None
    with expecting(path, "split"):
        (cells,) = (value for name, value in variables.items() if not name.startswith("__"))
        return [str(cell).strip().removesuffix(".jpg") for cell in np.ravel(cells)]


def read_outlines(path: Path) -> dict[str, tuple[Outline, ...]]:
    """Each photo's foods, by the photo's key."""
    with expecting(path, "UNIMIB2016 annotation"):
        outlines = _from_mat(path) if path.suffix.lower() == ".mat" else _from_json(path)
    return {stem.removesuffix(_COPY_MARK): foods for stem, foods in outlines.items()}


def _from_json(path: Path) -> dict[str, tuple[Outline, ...]]:
    outlines = {}
    for entry in read_json(path):
        foods = entry["objects"] if isinstance(entry["objects"], list) else [entry["objects"]]
        outlines[entry["filename"].strip()] = tuple(
            Outline(food["type"].strip(), as_points(np.column_stack([food["polygon_x"], food["polygon_y"]])))
            for food in foods
        )
    return outlines


def _from_mat(path: Path) -> dict[str, tuple[Outline, ...]]:
    try:
        from matio import load_from_mat
    except ImportError:
        raise InputError(f"{path}: reading a MATLAB Map needs mat-io. Run: pip install 'mat-io>=1.0'") from None
    return {
        str(stem): tuple(Outline(str(np.ravel(row[1])[0]), as_points(row[4])) for row in np.atleast_2d(rows))
        for stem, rows in load_from_mat(str(path))["annotations"].items()
    }
