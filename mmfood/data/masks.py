"""The one way to read a mask file, and to encode one."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmfood.data.classes import IGNORE
from mmfood.data.photos import open_image, orientation, png_bytes, turned
from mmfood.errors import InputError, abridge

Colour = tuple[int, int, int]
_VOC_BORDER = (224, 224, 192)  # Pascal VOC's colour for ignored pixels


def read_mask(path: Path, num_classes: int, red_channel: bool = False, colours: Sequence[Colour] = ()) -> np.ndarray:
    """Class ids [H, W] as uint8, each below `num_classes` or IGNORE.

    With `red_channel`, a colour file holds the ids in red, as in UECFoodPix. With `colours`, it holds
    the colour of each id.
    """
    with open_image(path) as stored:
        if stored.format == "JPEG":
            raise InputError(f"{path}: this is a JPEG, whose compression changes class ids. Use PNG.")
        deep_colour = stored.mode in ("RGB", "RGBA") and "16" in str(stored.tile[0].args if stored.tile else "")
        stored.load()
        image = turned(stored, orientation(stored))
        values = np.asarray(image)
        if deep_colour:  # Pillow keeps only the high byte, which is 0 for every class id.
            decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
            values = np.asarray(decoded)[..., ::-1]
        elif image.mode == "1":
            values = (values > 0).astype(np.uint8)
        elif image.mode == "P" and colours and _palette_is_among(image, colours):
            values = np.asarray(image.convert("RGB"))
        elif image.mode == "P":
            values = _palette_ids(image, num_classes, red_channel)
    if values.ndim == 3 and values.shape[2] >= 3 and colours:
        values = _ids_by_colour(path, values, colours)
    elif values.ndim == 3:
        values = _one_channel(path, values, red_channel)
    if values.dtype != np.uint8:
        values = np.where(values == 65535, IGNORE, values)
    if values.min() < 0 or values.max() >= num_classes or values.dtype.kind == "f":
        present = used_values(values)
        if outside := present[~np.isin(present, [*range(num_classes), IGNORE])].tolist():
            raise InputError(
                f"{path}: label {abridge(outside)} is outside the classes (0 to {num_classes - 1}, or "
                f"{IGNORE} to ignore). Correct the mask or the class list."
            )
    return values.astype(np.uint8, copy=False)


def pixel_counts(mask: np.ndarray) -> np.ndarray:
    """How many pixels [256] hold each value of a uint8 mask [H, W]."""
    return np.array(Image.fromarray(mask).histogram())


def used_values(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(pixel_counts(values)) if values.dtype == np.uint8 else np.unique(values)


def _palette_ids(image: Image.Image, num_classes: int, red_channel: bool) -> np.ndarray:
    """The palette's indices, unless its colours spell ids, as after a PNG optimiser renumbers them."""
    indices = np.asarray(image)
    colours = np.zeros((256, 3), np.uint8)
    listed = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
    colours[: len(listed)] = listed
    used = colours[used_values(indices)]
    plain = (used == used[:, :1]).all() or (red_channel and not used[:, 1:].any())
    ids = used[used[:, 0] != IGNORE, 0]
    return colours[indices, 0] if plain and 0 < ids.max(initial=0) < num_classes else indices


def _palette_is_among(image: Image.Image, colours: Sequence[Colour]) -> bool:
    """Whether the palette shows the listed colours. Otherwise it is for viewing, and its indices are the ids."""
    return {colour for _, colour in image.convert("RGB").getcolors() or ()} <= {*colours, _VOC_BORDER}


def _ids_by_colour(path: Path, pixels: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    id_of = {_VOC_BORDER: IGNORE} | {colour: class_id for class_id, colour in enumerate(colours)}
    known = sorted(id_of)
    weights = np.array([2**16, 2**8, 1], np.int32)
    codes, known_codes = pixels[..., :3] @ weights, np.array(known) @ weights
    places = np.searchsorted(known_codes, codes).clip(max=len(known) - 1)
    if (unknown := known_codes[places] != codes).any():
        colour = ",".join(map(str, pixels[unknown][0, :3]))
        raise InputError(f"{path}: the colour {colour} is not in labelmap.txt. Add it, or export the masks again.")
    return np.asarray(np.array([id_of[colour] for colour in known], np.uint8)[places])


def _one_channel(path: Path, values: np.ndarray, red_channel: bool) -> np.ndarray:
    first, channels = values[..., 0], values.shape[2]
    if channels >= 3 and not red_channel and any((values[..., index] != first).any() for index in (1, 2)):
        raise InputError(
            f"{path}: this is a colour picture. Save class ids as a grey or palette PNG, or name each colour "
            "in a labelmap.txt, as rice:52,209,183::"
        )
    if channels in (2, 4) and np.ptp(first) == 0 and np.ptp(values[..., -1]) > 0:
        raise InputError(f"{path}: only the transparency varies. Save class ids as a grey or palette PNG.")
    return np.ascontiguousarray(first)


def mask_png(mask: np.ndarray, palette: Sequence[Sequence[int]]) -> bytes:
    """Class ids [H, W] as a palette PNG. Ignored pixels show white."""
    colours = np.full((256, 3), 255, np.uint8)
    colours[: len(palette)] = palette
    image = Image.fromarray(mask.astype(np.uint8, copy=False))
    image.putpalette(colours.tobytes())
    return png_bytes(image)
