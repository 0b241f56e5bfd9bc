"""The short list of names that an app asks about, and the floor that makes it hold the true one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mmfood.answers import conformal

Status = Literal["sure", "unsure", "unknown"]
SURE_WITHOUT_CALIBRATION = 0.8

# An unsure answer lists names until they hold this much probability, within these bounds.
_LISTED_PROBABILITY, _FEWEST_CANDIDATES, _MOST_CANDIDATES = 0.95, 2, 5
_FLOORS = np.r_[np.geomspace(1, 1e-9, 400), 0]


def candidates_among(probs: np.ndarray, answer: int, status: Status, floor: float) -> list[int]:
    """Indices into `probs`: the answer, and then the likeliest others. Any with a probability of `floor` is listed."""
    others = [int(index) for index in np.argsort(-probs) if index != answer]
    count = 1 + np.count_nonzero(probs[others] >= floor)
    ranked = [answer, *others]
    if status == "unsure":
        likely = 1 + np.searchsorted(probs[ranked].cumsum(), _LISTED_PROBABILITY)
        count = max(count, np.clip(likely, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    return ranked[:count]


def fit_floor(true_probs: Sequence[np.ndarray], coverage: float) -> float:
    """From each held-out photo's probabilities of its true names, which count as 1 where the answer is right."""
    missed = [(photo[:, None] < _FLOORS).mean(0) for photo in true_probs if photo.size]
    if len(missed) < conformal.photos_needed(1 - coverage):
        return 0.0
    return float(_FLOORS[conformal.least_restrictive(np.array(missed), 1 - coverage)])
