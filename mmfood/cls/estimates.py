"""From the classifiers' probabilities to an estimate for each photo, and on to MMPretrain's data sample."""

import numpy as np
import torch
from mmpretrain.structures import DataSample
from torch import Tensor

from mmfood.answers.estimate import ClassificationEstimate, Route, entropy_of
from mmfood.uncertainty.routing import Opinions, route


def flat_estimates(probs: Tensor, features: Tensor) -> list[ClassificationEstimate]:
    """For probabilities [N, dishes] and features [N, channels]."""
    pairs = zip(_array(probs), _array(features), strict=True)
    return [_estimate(own, own_features, int(own.argmax()), own, None) for own, own_features in pairs]


def routed_estimates(opinions: Opinions, cuisine_of_dish: Tensor, features: Tensor) -> list[ClassificationEstimate]:
    routing = route(opinions, cuisine_of_dish)
    entropies, votes, is_local, local_dishes, dishes, probs = map(_array, routing)
    flat, local, cuisine, pooled = map(_array, (opinions.flat, opinions.local, opinions.cuisine, features))
    estimates = []
    for row, dish in enumerate(dishes):
        way = Route(bool(is_local[row]), votes[row], entropies[row], local_dishes[row], local[row], cuisine[row])
        estimates.append(_estimate(probs[row], pooled[row], int(dish), flat[row], way))
    return estimates


def set_prediction(sample: DataSample, estimate: ClassificationEstimate) -> DataSample:
    """Give the sample its `estimate`, `pred_label` and `pred_score`, whose largest value is the confidence.

    A dish of another cuisine can be likelier than the routed answer. MMPretrain's metrics rank by the
    scores, so such a dish's is lowered to just below the answer's.
    """
    scores = np.minimum(estimate.probs, np.nextafter(estimate.probs[estimate.dish], np.float32(0)))
    scores[estimate.dish] = estimate.confidence
    sample.set_pred_score(torch.from_numpy(scores)).set_pred_label(estimate.dish)
    sample.set_field(estimate, "estimate")
    return sample


def _estimate(
    probs: np.ndarray, features: np.ndarray, dish: int, flat_probs: np.ndarray, way: Route | None
) -> ClassificationEstimate:
    return ClassificationEstimate(probs, entropy_of(probs), None, features, dish, flat_probs, way)


def _array(values: Tensor) -> np.ndarray:
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
