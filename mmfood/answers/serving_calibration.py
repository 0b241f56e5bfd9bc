"""From held-out servings to a confidence, a threshold for 'sure', and a floor for candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmfood.answers.candidates import SURE_WITHOUT_CALIBRATION, fit_floor
from mmfood.answers.logistic import fit_logistic, logits, sigmoid
from mmfood.answers.pieces import majority
from mmfood.answers.portions import Portion, named_portions
from mmfood.data.classes import IGNORE

_NETWORKS_OWN = (1.0, 0.0, 0.0, 0.0, 0.0)
_PULL = 2.0  # towards those weights, since a few dozen photos hold few mistakes to learn from
_FOLDS = 10
_NEVER = 2.0


@dataclass(frozen=True)
class ServingRule:
    """The defaults are for a model without a calibration, and promise nothing."""

    weights: tuple[float, ...] = _NETWORKS_OWN
    """Of a logistic regression on `Portion.signs`."""
    threshold: float = SURE_WITHOUT_CALIBRATION
    """The least confidence of a sure serving."""
    floor: float = 1.0
    """Every food with this probability is among the candidates."""

    def confidence(self, signs: np.ndarray) -> np.ndarray:
        """[...] from signs [..., 4]."""
        return sigmoid(logits(signs, np.array(self.weights)))


@dataclass(frozen=True, eq=False)
class ServingEvidence:
    """One held-out photo's N named portions. A portion's true class is the one that most of its pixels have."""

    signs: np.ndarray
    """[N, 4]"""
    is_right: np.ndarray
    true_probs: np.ndarray
    """For those that are food, the probability of the true one. It is 1 where the name is right."""

    @classmethod
    def of(cls, portions: Sequence[Portion], labels: np.ndarray) -> ServingEvidence:
        """`labels` [H, W] have the network's size. A portion that is mostly ignored there doesn't count."""
        judged = [(portion, majority(labels, portion.pixels)) for portion in named_portions(portions)]
        judged = [(portion, truth) for portion, truth in judged if truth != IGNORE]
        return cls(
            signs=np.array([portion.signs for portion, _ in judged]).reshape(-1, len(_NETWORKS_OWN) - 1),
            is_right=np.array([portion.class_id == truth for portion, truth in judged], bool),
            true_probs=np.array([1 if truth == p.class_id else p.food_probs[truth] for p, truth in judged if truth]),
        )


def fit_serving_rule(photos: Sequence[ServingEvidence], risk: float, coverage: float) -> ServingRule:
    signs, is_right = np.concatenate([p.signs for p in photos]), np.concatenate([p.is_right for p in photos])
    photo_of = np.repeat(np.arange(len(photos)), [len(photo.is_right) for photo in photos])

    def fitted(chosen: np.ndarray) -> ServingRule:
        return ServingRule(
            tuple(fit_logistic(signs[chosen], is_right[chosen], np.array(_NETWORKS_OWN), _PULL).tolist())
        )

    # The threshold is chosen on cross-validated confidences, since those behave like a new photo's.
    unseen_confidence = np.zeros(len(signs))
    for fold in range(_FOLDS):
        left_out = photo_of % _FOLDS == fold
        unseen_confidence[left_out] = fitted(~left_out).confidence(signs[left_out])
    # Where most servings are easy, the average would let even a toss-up pass for sure.
    lowest = min(SURE_WITHOUT_CALIBRATION, 1 - risk)
    threshold = _least_sure(unseen_confidence, is_right, photo_of, risk, lowest)
    floor = fit_floor([photo.true_probs for photo in photos], coverage)
    return ServingRule(fitted(np.ones(len(signs), bool)).weights, threshold, floor)


def _least_sure(
    confidence: np.ndarray, is_right: np.ndarray, photo_of: np.ndarray, risk: float, lowest: float
) -> float:
    """The lowest threshold that keeps the misnamed share within `risk`, even if one more photo is all wrong."""
    order, threshold = np.argsort(-confidence)[: np.count_nonzero(confidence >= lowest)], _NEVER
    sure_in_photo = np.zeros(photo_of.max(initial=0) + 1, int)
    wrong = squares = 0
    for count, index in enumerate(order, start=1):
        wrong += not is_right[index]
        squares += 2 * sure_in_photo[photo_of[index]] + 1
        sure_in_photo[photo_of[index]] += 1
        # One more photo that is all wrong would add this many: the sure servings a photo, averaged over servings.
        margin = squares / count
        ends_a_tie = count == len(order) or confidence[order[count]] < confidence[index]
        if ends_a_tie and wrong + margin <= risk * (count + margin):
            threshold = float(confidence[index])
    return threshold
