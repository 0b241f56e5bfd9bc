"""What each dish's training photos look like to a classifier's trunk, so that other photos can be told from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmfood.answers.estimate import ClassificationEstimate
from mmfood.answers.familiarity import unit

FLAGGED_SHARE = 0.02
"""Of the training photos, each judged by the others. New photos come out higher, since the trunk learned on these."""

_FEWEST_TO_FIT = 20


@dataclass(frozen=True, eq=False)
class DishFamiliarity:
    centres: np.ndarray = field(repr=False)
    """[dishes, channels], each of length 1."""
    limit: float
    """The largest familiar cosine distance from a centre."""

    @classmethod
    def fit(cls, estimates: Sequence[ClassificationEstimate], dishes: np.ndarray) -> DishFamiliarity | None:
        """From the estimates and the true dishes [N] of training photos. None if they are too few."""
        directions = unit(np.array([estimate.features for estimate in estimates]))
        sums = np.zeros((len(estimates[0].probs), directions.shape[1]), np.float32)
        np.add.at(sums, dishes, directions)
        # Each is judged as a new photo would be: by the dish that it is taken for, and without itself.
        named = np.array([estimate.dish for estimate in estimates])
        others = unit(sums[named] - directions * (named == dishes)[:, None])
        distances = 1 - (directions * others).sum(1)[np.bincount(dishes, minlength=len(sums))[named] > 1]
        if len(distances) < _FEWEST_TO_FIT:
            return None
        return cls(unit(sums), float(np.quantile(distances, 1 - FLAGGED_SHARE, method="higher")))

    def novelty(self, features: np.ndarray, dish: int) -> float:
        """Above 0, the photo is none of the dishes. Of an ensemble's features, the first member's count."""
        return float(1 - self.centres[dish] @ unit(features[: self.centres.shape[1]]) - self.limit)
