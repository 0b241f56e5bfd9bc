"""mmfood from Python: the inferencer, a function for each command, and what a study of its own needs."""

import mmfood.runtime  # noqa: F401  (installs the patches)

# isort: split
from mmfood.answers import Classification, Food, Inferencer, Segmentation, Serving
from mmfood.apis.calibrating import calibrate
from mmfood.apis.data_report import check_data
from mmfood.apis.evaluation import evaluate, saved_config
from mmfood.apis.prediction import predict
from mmfood.apis.splits import held_out_split, open_split
from mmfood.apis.training import train
from mmfood.report.tables import print_table
from mmfood.runtime.config import load_config
from mmfood.runtime.schedules import scale_schedule

__all__ = [
    "Classification",
    "Food",
    "Inferencer",
    "Segmentation",
    "Serving",
    "calibrate",
    "check_data",
    "evaluate",
    "held_out_split",
    "load_config",
    "open_split",
    "predict",
    "print_table",
    "saved_config",
    "scale_schedule",
    "train",
]
