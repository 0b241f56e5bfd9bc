"""Writes a model's masks as LabelMe or COCO outlines, so that a person corrects instead of drawing."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmfood.data.classes import IGNORE, IGNORE_NAME
from mmfood.data.outlines import COCO, LABELME, Piece, outline_pieces
from mmfood.data.photos import Size, size_of
from mmfood.errors import InputError
from mmfood.files import json_text

FORMATS = ("labelme", "coco")
OUTPUT_NAMES = ("labelme", "coco.json")
_MARK = "model-labelled by mmfood"
_LABELME_VERSION = "5.4.1"


@dataclass(frozen=True)
class CocoPhoto:
    """What coco.json needs of a photo."""

    name: str
    photo: Path
    size: Size
    pieces: list[Piece]


def check_format(save_as: str | None) -> None:
    if save_as not in (None, *FORMATS):
        raise InputError(f"save_as={save_as!r} is unknown. Choose from {', '.join(FORMATS)}.")


class OutlineWriter:
    """LabelMe gets a file for each photo at once. COCO's one file waits for `finish`.

    Args:
        out: The output folder, from which the files point to the photos where they lie.
        write: Takes a file's name in that folder, and its content.
    """

    def __init__(self, save_as: str, out: Path, classes: Sequence[str], write: Callable[[str, str], object]) -> None:
        self._save_as, self._out, self._classes, self._write = save_as, out, classes, write
        self.waiting: list[CocoPhoto] = []

    def add(self, name: str, photo: Path, mask: np.ndarray) -> None:
        if self._save_as == "labelme":
            self._write(*_labelme_file(self._out, name, photo, mask, self._classes))
        else:
            self.waiting.append(CocoPhoto(name, photo, size_of(mask), outline_pieces(mask, COCO)))

    def finish(self, photos: Sequence[CocoPhoto]) -> None:
        """`photos` are those that wait, in all processes."""
        if self._save_as == "coco":
            self._write("coco.json", _coco_text(self._out, sorted(photos, key=lambda photo: photo.name), self._classes))


def _labelme_file(out: Path, name: str, photo: Path, mask: np.ndarray, classes: Sequence[str]) -> tuple[str, str]:
    file_name = f"labelme/{name}.json"
    shapes = [
        dict(
            label=_label(piece, classes),
            points=piece.points.tolist(),
            group_id=None,
            description=_MARK,
            shape_type="polygon",
            flags={},
        )
        for piece in outline_pieces(mask, LABELME)
    ]
    content = dict(
        version=_LABELME_VERSION,
        flags={"model-labelled": True},
        shapes=shapes,
        imagePath=_path_from((out / file_name).parent, photo),
        imageData=None,
        imageHeight=mask.shape[0],
        imageWidth=mask.shape[1],
    )
    return file_name, json_text(content, indent=None)


def _coco_text(out: Path, photos: Sequence[CocoPhoto], classes: Sequence[str]) -> str:
    """Categories have the classes' ids."""
    images = []
    annotations: list[dict[str, object]] = []
    categories = dict(enumerate(classes[1:], start=1))
    for image_id, photo in enumerate(photos, start=1):
        file_name = (Path(photo.name).parent / photo.photo.name).as_posix()
        width, height = photo.size
        images.append(
            dict(id=image_id, file_name=file_name, path=_path_from(out, photo.photo), width=width, height=height)
        )
        for piece in photo.pieces:
            categories[piece.class_id] = _label(piece, classes)
            annotation = dict(
                id=len(annotations) + 1,
                image_id=image_id,
                category_id=piece.class_id,
                segmentation=[piece.points.ravel().tolist()],
                area=piece.area,
                bbox=[*piece.points.min(0).tolist(), *np.ptp(piece.points, axis=0).tolist()],
                iscrowd=0,
            )
            annotations.append(annotation)
    content = dict(
        info=dict(description=_MARK),
        licenses=[],
        categories=[dict(id=class_id, name=name, supercategory="") for class_id, name in categories.items()],
        images=images,
        annotations=annotations,
    )
    return json_text(content, indent=None)


def _label(piece: Piece, classes: Sequence[str]) -> str:
    return IGNORE_NAME if piece.class_id == IGNORE else classes[piece.class_id]


def _path_from(folder: Path, photo: Path) -> str:
    try:
        return Path(os.path.relpath(photo.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On another of Windows' drives
        return str(photo.resolve())
