"""Pipeline steps for segmentation, registered in MMSeg."""

import random

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.datasets.transforms import PackSegInputs
from mmseg.registry import TRANSFORMS

from mmfood.data.cache import PhotoCache
from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map
from mmfood.runtime.pipelines import LoadPhoto, Results, is_worth_caching
from mmfood.seg.datasets import refuse_zero_reduction

TRANSFORMS.register_module(module=LoadPhoto)


@TRANSFORMS.register_module()
class LoadMask(BaseTransform):
    """Loads the annotation at the loaded photo's size, or with `full_size` at its own, for scoring."""

    def __init__(self, full_size: bool = False, reduce_zero_label: bool = False) -> None:
        refuse_zero_reduction(reduce_zero_label, "LoadMask")
        self.full_size = full_size
        self._cache = PhotoCache()

    def transform(self, results: Results) -> Results:
        sample, classes = results["sample"], results["classes"]
        if self.full_size:
            results["gt_seg_map"] = sample.mask(classes)
            return results
        size = results["img_shape"][::-1]

        def shrink() -> np.ndarray:
            return resize_map(sample.mask(classes), size)

        if is_worth_caching(results["ori_shape"][::-1], size):
            variant = "mask", size, str(sample.annotation.path)
            results["gt_seg_map"] = self._cache.get(sample.photo, variant, (sample.label_digest(), classes), shrink)
        else:
            results["gt_seg_map"] = shrink()
        results["seg_fields"].append("gt_seg_map")
        return results


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Zooms, turns and shifts a photo with its mask, at a constant size. Uncovered pixels are ignored.

    Args:
        zoom: The range of the scale factor.
        degrees: The largest turn either way.
        shift: The largest shift, as a share of each side.
    """

    def __init__(self, zoom: tuple[float, float] = (0.8, 1.25), degrees: float = 15, shift: float = 0.1) -> None:
        self.zoom, self.degrees, self.shift = zoom, degrees, shift

    def transform(self, results: Results) -> Results:
        size = results["img"].shape[1::-1]
        turn = random.uniform(-self.degrees, self.degrees)
        matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), turn, random.uniform(*self.zoom))
        matrix[:, 2] += np.array(size) * [random.uniform(-self.shift, self.shift) for _ in size]
        results["img"] = cv2.warpAffine(results["img"], matrix, size, borderMode=cv2.BORDER_REFLECT_101)
        for key in results["seg_fields"]:
            results[key] = cv2.warpAffine(results[key], matrix, size, flags=cv2.INTER_NEAREST, borderValue=IGNORE)
        return results


@TRANSFORMS.register_module()
class PackFoodInputs(PackSegInputs):
    """MMSeg's packing, which also keeps the photo's output name."""

    def __init__(self) -> None:
        super().__init__(("img_path", "name", "ori_shape", "img_shape", "flip", "flip_direction"))
