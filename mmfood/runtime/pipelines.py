"""The step that loads a photo, and what of a config's pipeline applies to a photo alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from PIL import Image
from torch import Tensor

from mmfood.data.cache import PhotoCache
from mmfood.data.photos import Size, checked_size, image_size, read_photo, resize

Step = Mapping[str, object]
Results = dict[str, Any]
"""What OpenMMLab's steps hand to each other."""

_LABEL_STEPS = ("LoadMask", "LoadAnnotations")
_WORTHWHILE_SHRINK = 8


def photo_steps(pipeline: Sequence[Step]) -> list[dict[str, object]]:
    """The pipeline for a photo without labels. It takes `img_path`, or a PIL image as `photo`."""
    steps = [dict(step) for step in pipeline if step["type"] not in _LABEL_STEPS]
    return [dict(type="LoadPhoto") if step["type"] == "LoadImageFromFile" else step for step in steps]


def is_worth_caching(full_size: Size, size: Size) -> bool:
    """A large image takes far longer to decode than to train on."""
    return full_size[0] * full_size[1] >= _WORTHWHILE_SHRINK * size[0] * size[1]


def unpack_photo(inputs: Tensor) -> Image.Image:
    """The picture in a packed BGR input [3, H, W]."""
    return Image.fromarray(inputs.flip(0).permute(1, 2, 0).byte().cpu().numpy())


class LoadPhoto(BaseTransform):
    """Loads a photo at `size` (width, height) as BGR, OpenMMLab's order. None keeps its own size.

    It takes a PIL image under `photo`, the BGR array of an earlier step under `img`, or else `img_path`.
    """

    def __init__(self, size: Size | int | None = None, resample: str = "nearest") -> None:
        self.size = None if size is None else checked_size(size)
        self.resample = resample
        self._cache = PhotoCache()

    def transform(self, results: Results) -> Results:
        photo = results.pop("photo", None)
        if photo is None and "img" in results:
            photo = Image.fromarray(results["img"][..., ::-1])
        if photo is None:
            path, upright = Path(results["img_path"]), results.get("upright", True)
            full_size = image_size(path, upright)
            pixels = self._from_file(path, upright, full_size)
        else:
            full_size = photo.size
            pixels = self._resized(photo)
        results.update(img=pixels[..., ::-1].copy(), img_shape=pixels.shape[:2], ori_shape=full_size[::-1])
        return results

    def _resized(self, photo: Image.Image) -> np.ndarray:
        return np.asarray(resize(photo, self.size or photo.size, self.resample))

    def _from_file(self, path: Path, upright: bool, full_size: Size) -> np.ndarray:
        def decode() -> np.ndarray:
            return self._resized(read_photo(path, upright))

        if self.size and is_worth_caching(full_size, self.size):
            return self._cache.get(path, ("photo", self.size, self.resample), upright, decode)
        return decode()
