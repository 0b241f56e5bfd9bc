"""The MMSegmentation plugin. Importing it registers every component."""

import mmfood.runtime.runner  # noqa: F401  (MMSeg can't be imported before the bridges are in place)

# isort: split
from mmfood.seg import datasets, transforms
from mmfood.seg.backbones import BayesResNet, BayesResNetV1c, BayesTimmBackbone
from mmfood.seg.gourmetnet import ChannelAttention, GourmetNetHead, SpatialAttention, WASPv2
from mmfood.seg.iou import FoodIoUMetric
from mmfood.seg.segmentor import FoodSegmentor, fit_to_classes
