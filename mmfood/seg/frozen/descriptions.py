"""A patch's description: the backbone's features, and its colour.

DINOv2 was trained to overlook colour, which tells many dishes apart.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmfood.seg.frozen.guide import CELL_PIXELS, CELLS

PATCH_PIXELS = CELLS * CELL_PIXELS
# Brightness and two colour differences, scaled to weigh about as much as the features.
_COLOUR_AXES = ((4 / 3, 4 / 3, 4 / 3), (12, -12, 0), (0, 12, -12))


def fit_to_patches(photos: Tensor, features: Tensor) -> Tensor:
    """The photos [N, 3, 14h, 14w] for features [N, channels, h, w]."""
    return F.interpolate(photos, [count * PATCH_PIXELS for count in features.shape[2:]], mode="bilinear")


def describe(photos: Tensor, features: Tensor) -> Tensor:
    """[N, h, w, channels + 6] for fitted, normalised photos. It ends with each colour axis's mean and deviation."""
    with torch.autocast(photos.device.type, enabled=False):
        planes = torch.unflatten(photos.new_tensor(_COLOUR_AXES) @ photos.flatten(2), 2, photos.shape[2:])
    mean = F.avg_pool2d(planes, PATCH_PIXELS)
    variance = F.avg_pool2d(planes.square(), PATCH_PIXELS) - mean.square()
    return torch.cat(
        [features.movedim(1, -1), mean.movedim(1, -1), 2 * variance.clamp(min=0).sqrt().movedim(1, -1)], -1
    )
