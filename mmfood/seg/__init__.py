"""The MMSegmentation plugin. Importing it registers every component."""

import mmfood.runtime.runner  # noqa: F401  (MMSeg can't be imported before the patches are in place)

# isort: split
from mmfood.runtime.upstream import mmseg_patches
from mmfood.seg import datasets, transforms
from mmfood.seg.backbones import BayesResNet, BayesResNetV1c, BayesTimmBackbone
from mmfood.seg.familiarity import FamiliarityHook
from mmfood.seg.frozen import ExtendHook, FrozenSegmentor, FrozenViT, PatchHead
from mmfood.seg.gourmetnet import ChannelAttention, GourmetNetHead, SpatialAttention, WASPv2
from mmfood.seg.hook import MCDropoutHook
from mmfood.seg.iou import FoodIoUMetric
from mmfood.seg.quality import UncertaintyMetric
from mmfood.seg.sampler import MCSampler
from mmfood.seg.segmentor import FoodSegmentor
from mmfood.seg.serving_metric import ServingMetric
from mmfood.seg.task import SegmentationTask
from mmfood.seg.test_loop import MCDropoutTestLoop

mmseg_patches.install()
TASK = SegmentationTask()

__all__ = [
    "TASK",
    "BayesResNet",
    "BayesResNetV1c",
    "BayesTimmBackbone",
    "ChannelAttention",
    "ExtendHook",
    "FamiliarityHook",
    "FoodIoUMetric",
    "FoodSegmentor",
    "FrozenSegmentor",
    "FrozenViT",
    "GourmetNetHead",
    "MCDropoutHook",
    "MCDropoutTestLoop",
    "MCSampler",
    "PatchHead",
    "ServingMetric",
    "SpatialAttention",
    "UncertaintyMetric",
    "WASPv2",
    "datasets",
    "transforms",
]
