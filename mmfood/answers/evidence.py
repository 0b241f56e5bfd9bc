"""Holds an estimate against the truth, just as `finish` would answer from it."""

from collections.abc import Sequence

import numpy as np

from mmfood.answers import conformal
from mmfood.answers.calibration import Evidence
from mmfood.answers.card import Hierarchy, ModelCard
from mmfood.answers.dishes import dishes_beside
from mmfood.answers.estimate import ClassificationEstimate, Estimate, SegmentationEstimate
from mmfood.answers.portions import Portion, find_portions, named_mask
from mmfood.answers.serving_calibration import ServingEvidence
from mmfood.data.classes import IGNORE
from mmfood.data.masks import pixel_counts
from mmfood.data.photos import resize_map, size_of

_TEMPERATURE_PIXELS = 4096  # of each photo; one number needs no more


def gather_evidence(
    estimate: Estimate, truth: np.ndarray, region: str = "all", card: ModelCard | None = None
) -> Evidence:
    """What a held-out photo tells a calibration.

    Args:
        truth: A sample's `truth`: class ids [height, width], or the id of its dish.
        region: 'food' counts only the pixels that are annotated as food.
        card: The model's, without which no serving is unknown, and no cuisine is an answer.
    """
    if isinstance(estimate, SegmentationEstimate):
        return _from_pixels(estimate, truth, region, find_portions(estimate, card.familiarity if card else None))
    assert isinstance(estimate, ClassificationEstimate)
    return _from_dish(estimate, int(truth), card.hierarchy if card else None)


def _from_dish(estimate: ClassificationEstimate, truth: int, hierarchy: Hierarchy | None) -> Evidence:
    """It counts as answered even if it is unknown. That only takes answers away, so the bound on the risk holds."""
    cuisine = dishes_beside(estimate.dish, hierarchy)
    names_dish = conformal.answered_counts(estimate.probs[[estimate.dish]])
    answered = conformal.answered_counts(estimate.probs[cuisine].sum(keepdims=True))
    return Evidence(
        loss=names_dish * (estimate.dish != truth) if truth in cuisine else answered,
        answered=answered,
        nll=conformal.nll_by_temperature(estimate.probs[None], np.array([truth])),
        area_errors=np.zeros(0),
        features=estimate.features,
        true_dish_probability=1.0 if estimate.dish == truth else float(estimate.probs[truth]),
        covers_cuisines=hierarchy is not None,
    )


def _from_pixels(
    estimate: SegmentationEstimate, labels: np.ndarray, region: str, portions: Sequence[Portion]
) -> Evidence:
    mask, confidence = estimate.mask(), estimate.enlarged_confidence()
    labelled = labels != IGNORE
    counted = labelled & (labels != 0) if region == "food" else labelled
    pixels = counted.sum()

    small_labels = resize_map(labels, size_of(estimate.probs))
    small_labelled = small_labels != IGNORE
    chosen = np.random.default_rng(0).permutation(small_labelled.sum())[:_TEMPERATURE_PIXELS]

    # Ignored pixels count in neither an area's error nor its spread.
    areas = pixel_counts(named_mask(mask, portions, small_labels.shape) * labelled)
    found = np.flatnonzero(areas[1:]) + 1
    area_errors = np.abs(areas - pixel_counts(labels))[found] / mask.size
    return Evidence(
        loss=conformal.answered_counts(confidence[counted & (mask != labels)]) / pixels if pixels else None,
        answered=conformal.answered_counts(confidence[counted]) / pixels if pixels else None,
        nll=conformal.nll_by_temperature(estimate.probs[small_labelled][chosen], small_labels[small_labelled][chosen]),
        area_errors=area_errors / estimate.spreads(small_labelled)[found],
        features=estimate.features,
        servings=ServingEvidence.of(portions, small_labels),
    )
