"""The one way to read, resize and encode a photo."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile

from mmfood.data.colours import to_srgb
from mmfood.errors import InputError
from mmfood.files import PathLike

Size = tuple[int, int]
"""Width and height in pixels."""

Encoded = PathLike | bytes | bytearray | memoryview | IO[bytes]
"""An image file: its path, its content, or the open file."""

MAX_PIXELS = 250_000_000
PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif"),
)
UNREAD_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".jp2", ".jxl", ".nef", ".orf", ".psd", ".raf", ".rw2")
"""Pictures that mmfood can't decode, most of them a camera's raw files."""

# Pillow hands some other formats to external programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF")
_RESAMPLING = {mode.name.lower(): mode for mode in Image.Resampling}
_TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
_SHORTEST_SIDE, _LONGEST_SIDE = 16, 8192  # of a network's input
# Pillow resizes in two steps when it shrinks by more than this, which is faster and looks the same.
_REDUCING_GAP = 3.0

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below today's phone cameras.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def decoding(name: object) -> Iterator[None]:
    """Blame the image called `name` for any failure to decode it inside the block."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name}: not a readable image ({', '.join(_FORMATS)}). Replace it.") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    except Exception as error:  # Each decoder has errors of its own.
        raise InputError(f"{name}: the file is truncated or damaged ({str(error).strip()}). Replace it.") from None


def _too_large(name: object) -> InputError:
    return InputError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it.")


def require_within_limit(image: Image.Image, name: object) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)


@contextmanager
def open_image(source: Encoded) -> Iterator[ImageFile.ImageFile]:
    """Open an image lazily. Any failure to decode it inside the block names the file."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "the photo's data")
    with decoding(name), _as_file(source) as file:
        image = Image.open(file, formats=_FORMATS)
        require_within_limit(image, name)
        yield image


def _as_file(source: Encoded) -> IO[bytes]:
    """A file of our own, so that closing it leaves the caller's open."""
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    return io.BytesIO(source if isinstance(source, bytes | bytearray | memoryview) else source.read())


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 (as stored) to 8. As in a viewer, a tag that makes no sense is 1."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError, ValueError:
        return 1
    return value if value in _TURN_BY_ORIENTATION else 1


def turned(image: Image.Image, exif_orientation: int) -> Image.Image:
    """The image as that orientation shows it. Pillow's own function fails on any mistyped EXIF tag."""
    if exif_orientation == 1:
        return image
    shown = image.transpose(_TURN_BY_ORIENTATION[exif_orientation])
    # Without its tags, nobody can turn it a second time.
    shown.info = {key: value for key, value in shown.info.items() if key in ("icc_profile", "transparency")}
    return shown


def image_size(source: Encoded, upright: bool = True) -> Size:
    """The size that `read_photo` gives, from the header alone."""
    with open_image(source) as image:
        # Pillow reports a TIFF's size already turned.
        sideways = upright and image.format != "TIFF" and orientation(image) in _SIDEWAYS_ORIENTATIONS
        return (image.height, image.width) if sideways else image.size


def as_shown(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: turned by its EXIF tag, in 8-bit sRGB."""
    image.load()
    return to_srgb(turned(image, orientation(image)))


def read_photo(source: Encoded, upright: bool = True) -> Image.Image:
    """An 8-bit sRGB photo, turned as its EXIF orientation says unless `upright` is false."""
    with open_image(source) as image:
        image.load()
        return as_shown(image) if upright else to_srgb(image)


def read_preview(path: PathLike, side: int) -> Image.Image:
    """The photo, decoded as cheaply as its format allows while keeping `side` pixels. This finds any damage."""
    with open_image(path) as image:
        image.draft(None, (side, side))
        return as_shown(image)


def checked_size(size: object) -> Size:
    """A width and a height. One number is a square."""
    match size:
        case int(side):
            return checked_size((side, side))
        case [int(width), int(height)] if min(width, height) >= _SHORTEST_SIDE and max(width, height) <= _LONGEST_SIDE:
            return width, height
    raise InputError(
        f"the size {size!r} must be a width and a height from {_SHORTEST_SIDE} to {_LONGEST_SIDE}, such as (320, 320)."
    )


def resize(image: Image.Image, size: Size, resample: str = "nearest") -> Image.Image:
    """Resize a photo or a mask. Both go through Pillow, so nearest picks the same source pixels."""
    if resample not in _RESAMPLING:
        raise InputError(f"resample={resample!r} is unknown. Choose from {', '.join(_RESAMPLING)}.")
    return image.resize(size, _RESAMPLING[resample], reducing_gap=_REDUCING_GAP)


def resize_map(values: np.ndarray, size: Size, resample: str = "nearest") -> np.ndarray:
    """`resize` for an array [H, W] of uint8 or float32, or [H, W, 3] of uint8."""
    return np.array(resize(Image.fromarray(values), size, resample))


def size_of(values: np.ndarray) -> Size:
    """The width and height of a map [H, W, ...]."""
    return values.shape[1], values.shape[0]


def png_bytes(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()


def jpeg_bytes(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=88, subsampling=0)
    return content.getvalue()
