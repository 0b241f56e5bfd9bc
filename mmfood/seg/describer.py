"""The frozen backbone by whose features a segmenter tells unknown food."""

import math

import torch
import torch.nn.functional as F
from mmseg.models import EncoderDecoder
from torch import Tensor

from mmfood.answers.familiarity import Familiarity
from mmfood.data.photos import Size
from mmfood.runtime.estimator import Packed
from mmfood.runtime.normalisation import IMAGENET
from mmfood.seg.frozen import FrozenViT
from mmfood.seg.frozen.descriptions import PATCH_PIXELS, describe, fit_to_patches
from mmfood.seg.segmentor import undo_padding

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"
_INPUT_PIXELS_A_PATCH, _MOST_PATCHES = 8 * 8, 28 * 28


def frozen_backbone_for(model: EncoderDecoder, name: str) -> FrozenViT:
    """The model's own backbone if that is frozen, and otherwise the named one, on the model's device."""
    if isinstance(model.backbone, FrozenViT):
        return model.backbone
    backbone = FrozenViT(name)
    backbone.to(next(model.parameters()).device)
    return backbone


class Describer:
    """Gives the patch descriptions of a photo, which it sees at `size`."""

    def __init__(self, backbone: FrozenViT, size: Size) -> None:
        self.backbone, self.size = backbone, size

    @classmethod
    def beside(cls, model: EncoderDecoder, input_size: Size, name: str = DINOV2) -> Describer:
        """A model's own backbone sees its input as it is. Another gets a patch for 8x8 input pixels."""
        backbone = frozen_backbone_for(model, name)
        if backbone is model.backbone:
            return cls(backbone, input_size)
        pixels = input_size[0] * input_size[1]
        patches_a_pixel = math.sqrt(min(1 / _INPUT_PIXELS_A_PATCH, _MOST_PATCHES / pixels))
        width, height = (PATCH_PIXELS * max(1, round(side * patches_a_pixel)) for side in input_size)
        return cls(backbone, (width, height))

    def __call__(self, packed: Packed) -> Tensor:
        """[h, w, channels]"""
        pixels = undo_padding(packed["inputs"].movedim(0, -1), packed["data_samples"].metainfo)
        rgb = pixels.to(self.backbone.weights_hash.device).flip(-1).float()
        mean, deviation = rgb.new_tensor(IMAGENET["mean"]), rgb.new_tensor(IMAGENET["std"])
        photo = ((rgb - mean) / deviation).movedim(-1, 0)[None]
        photo, features = self.backbone(F.interpolate(photo, self.size[::-1], mode="bilinear"))
        return describe(fit_to_patches(photo, features), features)[0]


def describer_for(model: EncoderDecoder, familiarity: Familiarity) -> Describer:
    with torch.random.fork_rng([]):
        backbone = frozen_backbone_for(model, familiarity.backbone)
    backbone.require_hash(familiarity.backbone_hash)
    return Describer(backbone, familiarity.size)
