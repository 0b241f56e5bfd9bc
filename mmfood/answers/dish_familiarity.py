"""What each dish's training photos look like to a classifier's trunk, so that other photos can be told from them."""

from dataclasses import dataclass, field

import numpy as np

from mmfood.answers import conformal
from mmfood.answers.familiarity import unit

FLAGGED_SHARE = 0.01
"""Of the training photos, each judged by the others. New photos come out higher, since the trunk learned on these."""

_FEWEST_TO_FIT = 20


@dataclass(frozen=True, eq=False)
class DishFamiliarity:
    centres: np.ndarray = field(repr=False)
    """[dishes, channels], each of length 1."""
    limit: float
    """The largest familiar cosine distance from a centre."""

    @classmethod
    def fit(cls, features: np.ndarray, dishes: np.ndarray, dish_count: int) -> "DishFamiliarity | None":
        """From the features [N, channels] and the dishes [N] of training photos. None if they are too few."""
        directions = unit(features)
        sums = np.zeros((dish_count, features.shape[1]), np.float32)
        np.add.at(sums, dishes, directions)
        distances = 1 - (directions * unit(sums[dishes] - directions)).sum(1)
        distances = distances[np.bincount(dishes)[dishes] > 1]
        if len(distances) < _FEWEST_TO_FIT:
            return None
        is_few = len(distances) < conformal.photos_needed(FLAGGED_SHARE)
        return cls(unit(sums), float(distances.max()) if is_few else conformal.upper_quantile(distances, FLAGGED_SHARE))

    def novelty(self, features: np.ndarray, dish: int) -> float:
        """Above 0, the photo is none of the dishes. Of an ensemble's features, the first member's count."""
        return float(1 - self.centres[dish] @ unit(features[: self.centres.shape[1]]) - self.limit)
