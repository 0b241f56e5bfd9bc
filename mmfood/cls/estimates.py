"""From the classifiers' probabilities to an estimate for each photo, and on to MMPretrain's data sample."""

from collections.abc import Mapping

import numpy as np
import torch
from mmpretrain.structures import DataSample
from torch import Tensor

from mmfood.answers.estimate import ClassificationEstimate
from mmfood.uncertainty.routing import Opinions, route


def routed_outputs(opinions: Opinions, cuisine_of_dish: Tensor, features: Tensor) -> dict[str, Tensor]:
    """What `ClassificationEstimate.of` takes, with a row for each photo."""
    routing = route(opinions, cuisine_of_dish)
    return dict(
        vars(routing),
        features=features,
        flat_probs=opinions.flat,
        local_probs=opinions.local,
        cuisine_probs=opinions.cuisine,
    )


def estimates_from(outputs: Mapping[str, Tensor]) -> list[ClassificationEstimate]:
    arrays = {name: _array(values) for name, values in outputs.items()}
    photos = range(len(arrays["probs"]))
    return [ClassificationEstimate.of({name: values[row] for name, values in arrays.items()}) for row in photos]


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


def _array(values: Tensor) -> np.ndarray:
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
