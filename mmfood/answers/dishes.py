"""How much of a classifier's answer is sure: the dish, only its cuisine, or nothing.

This is the rule that Goren, Galil and El-Yaniv call climbing, in Hierarchical Selective Classification (2024).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmfood.answers.candidates import SURE_WITHOUT_CALIBRATION, Status, candidates_among
from mmfood.answers.card import Hierarchy, ModelCard
from mmfood.answers.estimate import ClassificationEstimate

Level = Literal["dish", "cuisine"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    level: Level | None
    candidates: list[str]


def dishes_beside(dish: int, hierarchy: Hierarchy | None) -> np.ndarray:
    """The dishes of the same cuisine, with this one. A model's only cuisine is no answer, so it is alone then."""
    if not hierarchy or len(hierarchy.cuisines) < 2:
        return np.array([dish])
    return np.flatnonzero(np.equal(hierarchy.cuisine_of_dish, hierarchy.cuisine_of_dish[dish]))


def judge_dish(estimate: ClassificationEstimate, card: ModelCard) -> Verdict:
    if card.dish_familiarity and card.dish_familiarity.novelty(estimate.features, estimate.dish) > 0:
        return Verdict("unknown", None, [])
    threshold, floor, may_climb = SURE_WITHOUT_CALIBRATION, 1.0, True
    if calibration := card.calibration:
        threshold, may_climb = calibration.threshold, calibration.covers_cuisines
        floor = floor if calibration.dish_floor is None else calibration.dish_floor
    status: Status = "sure" if estimate.confidence >= threshold else "unsure"
    level: Level | None = "dish" if status == "sure" else None
    if not level and may_climb and estimate.probs[dishes_beside(estimate.dish, card.hierarchy)].sum() >= threshold:
        level = "cuisine"
    dishes = candidates_among(estimate.probs, estimate.dish, status, floor)
    return Verdict(status, level, [card.classes[dish] for dish in dishes])
