import cv2
import numpy as np
import pytest
from helpers import block, noise, save
from PIL import Image

from mmfood import InputError
from mmfood.data.classes import palette
from mmfood.data.masks import mask_png, read_mask

MASK = block(3)
MASK[-1] = 255


def renumbered(mask):
    """As a PNG optimiser leaves it: a palette of the greys that occur."""
    greys, indices = np.unique(mask, return_inverse=True)
    image = Image.fromarray(indices.reshape(mask.shape).astype(np.uint8))
    image.putpalette(greys.repeat(3).tolist())
    return image


@pytest.mark.parametrize(
    "stored",
    [
        MASK,
        MASK.astype(np.uint16),
        np.dstack([MASK] * 3),
        np.dstack([MASK] * 3 + [0 * MASK + 255]),
        np.dstack([MASK, 0 * MASK + 255]),
        renumbered(MASK),
    ],
    ids=["grey", "16-bit", "equal channels", "RGBA", "grey and alpha", "optimised palette"],
)
def test_each_kind_of_mask(tmp_path, stored):
    assert np.array_equal(read_mask(save(tmp_path / "m.png", stored), 4), MASK)


def test_palette_masks_give_their_indices(tmp_path):
    (tmp_path / "m.png").write_bytes(mask_png(MASK, palette(4)))
    assert np.array_equal(read_mask(tmp_path / "m.png", 4), MASK)


def test_one_bit(tmp_path):
    assert np.array_equal(read_mask(save(tmp_path / "m.png", block(1) > 0), 2), block(1))


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "m.png"), np.dstack([MASK] * 3).astype(np.uint16))
    assert np.array_equal(read_mask(tmp_path / "m.png", 4), MASK)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (block(4), "label 4 is outside the classes"),
        (block(1).astype(np.uint16) * 257, "label 257 is outside the classes"),
        (noise(), "colour picture"),
        (np.dstack([0 * MASK] * 3 + [MASK]), "only the transparency varies"),
    ],
)
def test_bad_masks_are_named(tmp_path, stored, cause):
    with pytest.raises(InputError, match=rf"m\.png.*{cause}"):
        read_mask(save(tmp_path / "m.png", stored), 4)
