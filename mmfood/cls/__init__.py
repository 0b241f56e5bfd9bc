"""The MMPretrain plugin. Importing it registers every component."""

import mmfood.runtime.runner  # noqa: F401  (installs the patches and registers the hooks)

# isort: split
from mmfood.cls import datasets
from mmfood.cls.backbones import PooledResNet, PooledTimmBackbone
from mmfood.cls.classifier import HierarchicalClassifier, TwoStageTrainLoop
from mmfood.cls.familiarity import DishFamiliarityHook
from mmfood.cls.head import EURoutingHead
from mmfood.cls.metric import HierarchicalMetric
from mmfood.cls.task import ClassificationTask

TASK = ClassificationTask()

__all__ = [
    "TASK",
    "DishFamiliarityHook",
    "EURoutingHead",
    "HierarchicalClassifier",
    "HierarchicalMetric",
    "PooledResNet",
    "PooledTimmBackbone",
    "TwoStageTrainLoop",
    "datasets",
]
