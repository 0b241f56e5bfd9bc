"""A Bayesian head on a frozen vision transformer, such as DINOv2."""

from mmfood.seg.frozen.backbone import FrozenViT, caching_features
from mmfood.seg.frozen.extending import ExtendHook
from mmfood.seg.frozen.head import PatchHead
from mmfood.seg.frozen.segmentor import FrozenSegmentor

__all__ = ["ExtendHook", "FrozenSegmentor", "FrozenViT", "PatchHead", "caching_features"]
