"""What counts as a photo for an `Inferencer`: a file, its bytes, a PIL image or an array."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from mmfood.data.folders import list_files, unique_names, unread_note
from mmfood.data.outputs import holds_no_photos
from mmfood.data.photos import PHOTO_SUFFIXES, Encoded, decoding, open_image, require_within_limit
from mmfood.errors import InputError
from mmfood.files import PathLike

Photo = Encoded | np.ndarray | Image.Image


def find_photos(inputs: Iterable[PathLike]) -> dict[str, Path]:
    """The photos among files and below folders, by output name. mmfood's own outputs are skipped."""
    folder_of: dict[Path, Path] = {}
    for given in inputs:
        if given == "":  # As a path, it would be the current folder.
            raise InputError("a photo's path is empty.")
        source = Path(os.path.abspath(given))  # noqa: PTH100  (links keep their names)
        paths = list_files(source, PHOTO_SUFFIXES, skip=holds_no_photos) if source.is_dir() else [source]
        if not paths:
            raise InputError(f"{source}: no photos found. Put JPEG, PNG, WebP, AVIF or HEIC files there.")
        for path in paths:
            folder_of.setdefault(path, source if source.is_dir() else source.parent)
    names = unique_names(list(folder_of), list(folder_of.values()))
    return dict(zip(names, folder_of, strict=True))


def unread_pictures(inputs: Iterable[PathLike]) -> list[str]:
    """A sentence for each of the folders that holds pictures which `find_photos` passes over."""
    folders = [Path(given) for given in inputs if Path(given).is_dir()]
    return [note for folder in folders for note in unread_note(folder, list_files(folder, [""], holds_no_photos))]


def is_photo(value: object) -> bool:
    kinds = str | os.PathLike | bytes | bytearray | memoryview | np.ndarray | Image.Image
    return isinstance(value, kinds) or hasattr(value, "read")


def check_channel_order(channel_order: str | None) -> str | None:
    if channel_order not in (None, "rgb", "bgr"):
        raise InputError(f"channel_order={channel_order!r} is unknown. Use 'rgb' or 'bgr'.")
    return channel_order


@contextmanager
def opened(source: Photo, channel_order: str | None) -> Iterator[Image.Image]:
    """The photo as it is stored. A failure to decode it inside the block is an `InputError`."""
    if not is_photo(source):
        raise InputError(
            f"a photo must be a path, bytes, an open file, an array or a PIL image, not a {type(source).__name__}."
        )
    if isinstance(source, np.ndarray):
        source = _from_array(source, channel_order)
    if isinstance(source, Image.Image):
        name = getattr(source, "filename", "") or "the photo"
        require_within_limit(source, name)
        with decoding(name):
            yield source
    else:
        with open_image(source) as image:
            yield image


def _from_array(pixels: np.ndarray, channel_order: str | None) -> Image.Image:
    is_grey = pixels.ndim == 2
    is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    if pixels.dtype != np.uint8 or not (is_grey or is_colour) or not pixels.size:
        raise InputError(f"an array must be uint8 [height, width, 3], not {pixels.dtype} {list(pixels.shape)}.")
    if is_colour and channel_order is None:
        raise InputError(
            "an array doesn't say which channel is red. Pass channel_order='rgb' (as from Pillow or imageio) "
            "or channel_order='bgr' (as from OpenCV), to the Inferencer or to the call."
        )
    if is_colour and channel_order == "bgr":
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return Image.fromarray(pixels)
