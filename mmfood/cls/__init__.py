"""The MMPretrain plugin. Importing it registers every component."""

import mmfood.runtime.runner  # noqa: F401  (installs the bridges and registers the hooks)

# isort: split
from mmfood.cls import datasets
from mmfood.cls.backbones import PooledResNet, PooledTimmBackbone
from mmfood.cls.classifier import HierarchicalClassifier, TwoStageTrainLoop, fit_to_classes
from mmfood.cls.head import EURoutingHead
from mmfood.cls.metric import HierarchicalMetric

__all__ = [
    "EURoutingHead",
    "HierarchicalClassifier",
    "HierarchicalMetric",
    "PooledResNet",
    "PooledTimmBackbone",
    "TwoStageTrainLoop",
    "datasets",
    "fit_to_classes",
]
