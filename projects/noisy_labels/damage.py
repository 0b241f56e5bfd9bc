"""Realistic ways to spoil a mask. Each takes a photo [H, W, 3] in RGB and its class ids [H, W]."""

import cv2
import numpy as np
from PIL import Image

from mmfood.data import IGNORE

_GRABCUT_SIDE = 320
_NEARLY_ALL = 0.9


def _resized(values: np.ndarray, size: tuple[int, int], resample: int = Image.Resampling.NEAREST) -> np.ndarray:
    return np.array(Image.fromarray(values).resize(size, resample, reducing_gap=3.0))


def _foods(mask: np.ndarray) -> np.ndarray:
    return np.setdiff1d(mask, [0, IGNORE])


def emptied(photo: np.ndarray, mask: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    return np.zeros_like(mask)


def left_out(photo: np.ndarray, mask: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    return mask * (mask != rng.choice(_foods(mask)))


def swapped(photo: np.ndarray, mask: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    food = rng.choice(_foods(mask))
    return np.where(mask == food, rng.choice(np.setdiff1d(range(1, classes), [food])), mask).astype(np.uint8)


def grabcut(photo: np.ndarray, mask: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Each food as GrabCut finds it in its bounding box, which is how UECFoodPix was made."""
    scale = min(1, _GRABCUT_SIDE / max(mask.shape))
    size = round(mask.shape[1] * scale), round(mask.shape[0] * scale)
    small_photo, small = _resized(photo, size, Image.Resampling.BILINEAR), _resized(mask, size)
    result = np.zeros_like(small)
    for food in _foods(small):
        box = cv2.boundingRect((small == food).astype(np.uint8))
        if min(box[2:]) >= 4 and box[2:] != size:  # GrabCut needs some pixels on both sides.
            cv2.setRNGSeed(int(rng.integers(2**31)))
            found = cv2.grabCut(small_photo, np.zeros_like(small), box, None, None, 3, cv2.GC_INIT_WITH_RECT)[0]
            result[np.isin(found, (cv2.GC_FGD, cv2.GC_PR_FGD))] = food
    return _resized(result, mask.shape[::-1])


DAMAGE = {"emptied": emptied, "left_out": left_out, "swapped": swapped, "grabcut": grabcut}


def fault_of(kind: str, clean: np.ndarray, spoiled: np.ndarray) -> str:
    """What the audit should call a damage. GrabCut often loses a whole food, which is more than a poor outline."""
    if kind == "swapped":
        return "wrong class"
    lost = [food for food in _foods(clean) if np.mean(spoiled[clean == food] == 0) > _NEARLY_ALL]
    return "food left as background" if 2 * np.isin(clean, lost).sum() > (clean != spoiled).sum() else "poor outline"
