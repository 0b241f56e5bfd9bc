"""The MMSegmentation plugin. Importing it registers every component."""

import mmfood.runtime.runner  # noqa: F401  (MMSeg can't be imported before the bridges are in place)

# isort: split
from mmfood.seg import datasets, transforms
from mmfood.seg.backbones import BayesResNet, BayesResNetV1c, BayesTimmBackbone
from mmfood.seg.gourmetnet import ChannelAttention, GourmetNetHead, SpatialAttention, WASPv2
from mmfood.seg.hook import MCDropoutHook
from mmfood.seg.iou import FoodIoUMetric
from mmfood.seg.quality import UncertaintyMetric
from mmfood.seg.sampler import MCSampler
from mmfood.seg.segmentor import FoodSegmentor, fit_to_classes

__all__ = [
    "BayesResNet",
    "BayesResNetV1c",
    "BayesTimmBackbone",
    "ChannelAttention",
    "FoodIoUMetric",
    "FoodSegmentor",
    "GourmetNetHead",
    "MCDropoutHook",
    "MCSampler",
    "SpatialAttention",
    "UncertaintyMetric",
    "WASPv2",
    "datasets",
    "fit_to_classes",
    "transforms",
]
