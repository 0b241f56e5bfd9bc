"""The frozen backbone by whose features a segmenter tells unknown food."""

import math

import numpy as np
import torch.nn.functional as F
from mmseg.models import EncoderDecoder

from mmfood.data.photos import Size
from mmfood.runtime.estimator import Packed
from mmfood.seg.frozen import FrozenViT
from mmfood.seg.frozen.descriptions import describe, fit_to_patches
from mmfood.seg.segmentor import undo_padding

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"
_MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_PATCH_SIDE, _INPUT_PIXELS_A_PATCH, _MOST_PATCHES = 14, 8 * 8, 28 * 28


class Describer:
    """Gives the patch descriptions of a photo, which it sees at `size`."""

    def __init__(self, backbone: FrozenViT, size: Size) -> None:
        self.backbone, self.size = backbone, size

    @classmethod
    def beside(cls, model: EncoderDecoder, input_size: Size, name: str = DINOV2) -> "Describer":
        """The model's own backbone if that is frozen. Otherwise the named one, with a patch for 8x8 input pixels."""
        if isinstance(model.backbone, FrozenViT):
            return cls(model.backbone, input_size)
        pixels = input_size[0] * input_size[1]
        patches_a_pixel = math.sqrt(min(1 / _INPUT_PIXELS_A_PATCH, _MOST_PATCHES / pixels))
        width, height = (_PATCH_SIDE * max(1, round(side * patches_a_pixel)) for side in input_size)
        return cls(FrozenViT(name).to(next(model.parameters()).device), (width, height))

    def __call__(self, packed: Packed) -> np.ndarray:
        """[h, w, channels]"""
        pixels = undo_padding(packed["inputs"].movedim(0, -1), packed["data_samples"].metainfo)
        rgb = pixels.to(self.backbone.weights_hash.device).flip(-1).float()
        photo = ((rgb - rgb.new_tensor(_MEAN)) / rgb.new_tensor(_DEVIATION)).movedim(-1, 0)[None]
        photo, features = self.backbone(F.interpolate(photo, self.size[::-1], mode="bilinear"))
        return describe(fit_to_patches(photo, features), features)[0].cpu().numpy()
