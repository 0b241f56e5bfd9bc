"""The road from a photo to an answer: photo -> Estimator -> Estimate -> finish -> Result.

Nothing here imports torch, until an `Inferencer` opens a checkpoint.
"""

from mmfood.answers.calibration import Calibration, Evidence, fit_calibration
from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import ClassificationEstimate, Estimate, SegmentationEstimate
from mmfood.answers.estimator import Estimator
from mmfood.answers.evidence import gather_evidence
from mmfood.answers.finish import finish
from mmfood.answers.inferencer import Inferencer
from mmfood.answers.inputs import find_photos
from mmfood.answers.pieces import servings_in
from mmfood.answers.portions import Portion, find_portions
from mmfood.answers.results import Classification, Food, Result, Segmentation
from mmfood.answers.serving_scores import tally_servings
from mmfood.answers.servings import Serving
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
    "Portion",
    "Preprocessing",
    "Result",
    "Sampling",
    "Segmentation",
    "SegmentationEstimate",
    "Serving",
    "find_photos",
    "find_portions",
    "finish",
    "fit_calibration",
    "gather_evidence",
    "servings_in",
    "tally_servings",
]
