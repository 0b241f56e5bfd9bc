"""The road from a photo to an answer: photo -> Estimator -> Estimate -> finish -> Result.

Nothing here imports torch, until an `Inferencer` opens a checkpoint.
"""

from mmfood.answers.calibration import Calibration, Evidence, fit_calibration
from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import ClassificationEstimate, Estimate, Estimator, SegmentationEstimate
from mmfood.answers.evidence import gather_evidence
from mmfood.answers.finish import finish
from mmfood.answers.inferencer import Inferencer
from mmfood.answers.inputs import find_photos
from mmfood.answers.results import Classification, Food, Result, Segmentation
from mmfood.answers.settings import Preprocessing, Sampling

__all__ = [
    "Calibration",
    "Classification",
    "ClassificationEstimate",
    "Estimate",
    "Estimator",
    "Evidence",
    "Food",
    "Inferencer",
    "ModelCard",
    "Preprocessing",
    "Result",
    "Sampling",
    "Segmentation",
    "SegmentationEstimate",
    "find_photos",
    "finish",
    "fit_calibration",
    "gather_evidence",
]
