"""The one way to read and resize a photo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageOps

from mmfood.errors import InputError
from mmfood.files import PathLike

Size = tuple[int, int]
"""Width and height in pixels."""

MAX_PIXELS = 250_000_000
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".bmp", ".tif", ".tiff")
# Pillow hands some other formats to external programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "BMP", "TIFF")
_RESAMPLING = {mode.name.lower(): mode for mode in Image.Resampling}

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below today's phone cameras.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def open_image(path: PathLike) -> Iterator[ImageFile.ImageFile]:
    """Open an image lazily. Any failure to decode it inside the block names the file."""
    too_large = f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
    try:
        with Path(path).open("rb") as file:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a readable image ({', '.join(_FORMATS)}). Replace it.") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"{path}: the file is truncated or damaged ({error}). Replace it.") from None


def image_size(path: PathLike, upright: bool = True) -> Size:
    """The size that `read_photo` gives, from the header alone."""
    with open_image(path) as image:
        # Pillow reports a TIFF's size already turned.
        turned = upright and image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def verify_photo(path: PathLike) -> None:
    """Decode a photo as cheaply as its format allows, to find damage."""
    with open_image(path) as image:
        image.draft(None, (1, 1))
        image.load()


def read_photo(path: PathLike, upright: bool = True) -> Image.Image:
    """An 8-bit RGB photo, turned as its EXIF orientation says unless `upright` is false."""
    with open_image(path) as image:
        image.load()
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def to_rgb(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: 8 bits a channel, with transparency on white."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def resize(image: Image.Image, size: Size, resample: str = "nearest") -> Image.Image:
    """Resize a photo or a mask. Both go through Pillow, so nearest picks the same source pixels."""
    if resample not in _RESAMPLING:
        raise InputError(f"resample={resample!r} is unknown. Choose from {', '.join(_RESAMPLING)}.")
    return image.resize(size, _RESAMPLING[resample], reducing_gap=3.0)


def resize_map(values: np.ndarray, size: Size, resample: str = "nearest") -> np.ndarray:
    """`resize` for an array [H, W] of uint8 or float32, or [H, W, 3] of uint8."""
    return np.array(resize(Image.fromarray(values), size, resample))
