import struct
import zlib
from functools import partial

import numpy as np
import pytest
from helpers import REPO, exif, noise, save
from PIL import Image, ImageCms

from mmfood import InputError
from mmfood.data.photos import as_shown, image_size, read_photo, read_preview, resize_map

ORANGE = (200, 120, 40)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.jpg", "RGB"),
        ("a.JPG", "CMYK"),
        ("a.png", "RGBA"),
        ("a.png", "P"),
        ("a.webp", "RGB"),
        ("a.heic", "RGB"),
    ],
)
def test_each_kind_of_photo_gives_its_colour(tmp_path, name, mode):
    picture = Image.new("RGB", (64, 48), ORANGE)
    path = save(tmp_path / name, picture.quantize() if mode == "P" else picture.convert(mode))
    assert np.abs(np.array(read_photo(path), int) - ORANGE).max() <= 4


@pytest.mark.parametrize("grey", [np.full((8, 8), 100, np.uint8), np.full((8, 8), 100 * 257, np.uint16)])
def test_grey_of_either_depth(tmp_path, grey):
    assert (np.array(read_photo(save(tmp_path / "a.png", grey))) == (100, 100, 100)).all()


def test_transparency_shows_white(tmp_path):
    path = save(tmp_path / "a.png", Image.new("RGBA", (4, 4), (9, 9, 9, 0)))
    assert (np.array(read_photo(path)) == 255).all()


@pytest.mark.parametrize("suffix", ["png", "webp", "tiff"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation(tmp_path, suffix, orientation, turns):
    path = save(tmp_path / f"a.{suffix}", noise(), exif=exif(orientation), lossless=True)
    shown = np.rot90(noise(), turns)
    assert np.array_equal(read_photo(path), shown)
    assert image_size(path) == shown.shape[1::-1]


def test_the_stored_pixels_can_be_asked_for(tmp_path):
    path = save(tmp_path / "a.png", noise(), exif=exif(6))
    assert np.array_equal(read_photo(path, upright=False), noise())


@pytest.mark.parametrize("read", [read_photo, partial(read_preview, side=1)])
def test_bad_files_are_named(tmp_path, read):
    path = save(tmp_path / "cut.jpg", noise(200, 200))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.jpg.*truncated"):
        read(path)
    with pytest.raises(InputError, match=r"gone\.jpg: No such file"):
        read(tmp_path / "gone.jpg")
    with pytest.raises(InputError, match=r"text\.jpg: not a readable image"):
        read(save(tmp_path / "text.jpg", "hello"))


def claiming_size(path, width, height):
    content = bytearray(save(path, noise()).read_bytes())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    return path


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_pixel_limit_lies_above_200_megapixel_phones(tmp_path):
    assert image_size(claiming_size(tmp_path / "phone.png", 16320, 12240), upright=False) == (16320, 12240)
    for side in (16000, 60000):
        with pytest.raises(InputError, match=r"huge\.png.*250 megapixels"):
            read_photo(claiming_size(tmp_path / "huge.png", side, side))


def test_photos_and_masks_keep_the_same_pixels_when_resized():
    photo = noise(97, 131)
    assert np.array_equal(resize_map(photo, (40, 30))[..., 0], resize_map(photo[..., 0].copy(), (40, 30)))


@pytest.mark.parametrize("name", ["resolution_as_text.jpg", "unit_as_text.jpg"])
def test_a_mistyped_exif_tag_does_not_stop_the_turn(name):
    path = REPO / "tests/fixtures/exports/bad_exif" / name
    stored = Image.open(path)
    assert stored.getexif()[0x0112] == 6 and np.array_equal(read_photo(path), np.rot90(stored, -1))


def display_p3():
    """sRGB's profile with the primaries of Display P3, whose curve is the same."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be"))


@pytest.mark.parametrize("suffix", ["png", "jpg", "heic", "avif"])
def test_a_colour_profile_is_applied_once(suffix):
    path = save(f"a.{suffix}", Image.new("RGB", (64, 64), ORANGE), icc_profile=display_p3())
    linear = ((np.array(ORANGE) / 255 + 0.055) / 1.055) ** 2.4
    p3_to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    expected = 255 * (1.055 * (p3_to_srgb @ linear).clip(0) ** (1 / 2.4) - 0.055)
    photo = read_photo(path)
    assert np.abs(np.array(photo)[..., :2] - expected[:2]).max() <= 3 and abs(expected[0] - ORANGE[0]) > 10
    assert np.array_equal(as_shown(photo), photo)
