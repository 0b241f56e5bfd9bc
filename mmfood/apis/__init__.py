"""mmfood from Python: the inferencer, and a function for each command."""

import mmfood.runtime  # noqa: F401  (installs the bridges)

# isort: split
from mmfood.apis.calibrating import calibrate
from mmfood.apis.data_report import check_data
from mmfood.apis.evaluation import evaluate
from mmfood.apis.inferencer import Inferencer
from mmfood.apis.prediction import predict
from mmfood.apis.results import Classification, Food, Segmentation
from mmfood.apis.training import train
from mmfood.runtime.config import load_config

__all__ = [
    "Classification",
    "Food",
    "Inferencer",
    "Segmentation",
    "calibrate",
    "check_data",
    "evaluate",
    "load_config",
    "predict",
    "train",
]
