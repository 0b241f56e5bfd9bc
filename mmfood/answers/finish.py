"""The last step of the road: from an estimate to an answer, under the card's calibration."""

import numpy as np
from PIL import Image

from mmfood.answers.card import ModelCard
from mmfood.answers.conformal import tempered
from mmfood.answers.dishes import judge_dish
from mmfood.answers.estimate import NO_VOTE, ClassificationEstimate, Estimate, Route, SegmentationEstimate, entropy_of
from mmfood.answers.portions import find_portions, named_mask
from mmfood.answers.results import Classification, Food, Segmentation
from mmfood.answers.serving_calibration import ServingRule
from mmfood.answers.servings import judge_servings
from mmfood.data.masks import pixel_counts

_VOTES = ("vote_dropout_off", "vote_sampled", "vote_lowest_entropy")


def finish(
    estimate: Estimate, card: ModelCard, photo: Image.Image | None = None, name: str = "", probabilities: bool = False
) -> Segmentation | Classification:
    """The answer for one photo.

    Args:
        photo: A small copy, for the result's panel.
        probabilities: Whether a segmentation keeps the probability of each class, which is large.
    """
    if isinstance(estimate, SegmentationEstimate):
        return finish_segmentation(estimate, card, photo, name, probabilities)
    assert isinstance(estimate, ClassificationEstimate)
    return finish_classification(estimate, card, photo, name)


def finish_segmentation(
    estimate: SegmentationEstimate,
    card: ModelCard,
    photo: Image.Image | None = None,
    name: str = "",
    probabilities: bool = False,
) -> Segmentation:
    calibration = card.calibration
    mask = estimate.mask()
    confidence, unsure = estimate.confidence, None
    if calibration:
        confidence = estimate.tempered_confidence(calibration.temperature)
        unsure = estimate.enlarged_confidence() < calibration.threshold
    portions = find_portions(estimate, card.familiarity)
    rule = calibration.servings if calibration and calibration.servings else ServingRule()
    servings, serving_map = judge_servings(estimate, portions, card.classes, rule)
    return Segmentation(
        name=name,
        photo=photo,
        uncertainty=float(estimate.entropy.mean()),
        unfamiliar=calibration.is_unfamiliar(estimate.features) if calibration else None,
        servings=servings,
        serving_map=serving_map,
        foods=_foods(estimate, card, named_mask(mask, portions, serving_map.shape), confidence, unsure),
        mask=mask,
        entropy=estimate.entropy,
        mutual_information=estimate.mutual_information,
        confidence=confidence,
        unsure=unsure,
        probabilities=_probabilities(estimate, card) if probabilities else None,
        classes=card.classes,
        palette=card.palette,
    )


def _probabilities(estimate: Estimate, card: ModelCard) -> np.ndarray:
    return tempered(estimate.probs, card.calibration.temperature) if card.calibration else estimate.probs


def _foods(
    estimate: SegmentationEstimate, card: ModelCard, mask: np.ndarray, confidence: np.ndarray, unsure: np.ndarray | None
) -> list[Food]:
    areas = pixel_counts(mask)
    unsure_areas = None if unsure is None else pixel_counts(mask * unsure)
    spreads = estimate.spreads() if card.calibration else None
    foods = []
    for class_id in np.flatnonzero(areas[1:]) + 1:
        share = float(areas[class_id] / mask.size)
        own = confidence[estimate.best_class == class_id]
        interval = None
        if card.calibration and spreads is not None:
            interval = card.calibration.area_interval(share, float(spreads[class_id]))
        food = Food(
            name=card.classes[class_id],
            class_id=int(class_id),
            area_share=share,
            confidence=float(own.mean()),
            area_interval=interval,
            unsure_share=None if unsure_areas is None else float(unsure_areas[class_id] / areas[class_id]),
        )
        foods.append(food)
    return sorted(foods, key=lambda food: -food.area_share)


def finish_classification(
    estimate: ClassificationEstimate, card: ModelCard, photo: Image.Image | None = None, name: str = ""
) -> Classification:
    calibration, hierarchy, route = card.calibration, card.hierarchy, estimate.route
    probs, verdict = _probabilities(estimate, card), judge_dish(estimate, card)
    return Classification(
        name=name,
        photo=photo,
        uncertainty=float(entropy_of(probs)),
        unfamiliar=calibration.is_unfamiliar(estimate.features) if calibration else None,
        status=verdict.status,
        level=verdict.level,
        candidates=verdict.candidates,
        dish=card.classes[estimate.dish],
        cuisine=hierarchy.cuisines[hierarchy.cuisine_of_dish[estimate.dish]] if hierarchy else None,
        confidence=float(probs[estimate.dish]),
        route="local" if route and route.is_local else "flat",
        unsure=estimate.confidence < calibration.threshold if calibration else None,
        probabilities=dict(zip(card.classes, probs.tolist(), strict=True)),
        reasons=_reasons(route, hierarchy.cuisines) if route and hierarchy else {},
    )


def _reasons(route: Route, cuisines: tuple[str, ...]) -> dict[str, str | float | None]:
    reasons: dict[str, str | float | None] = {}
    for column, vote in zip(_VOTES, route.votes, strict=True):
        reasons[column] = None if vote == NO_VOTE else cuisines[vote]
    for cuisine, entropy in zip(cuisines, route.entropies, strict=True):
        reasons[f"entropy_{cuisine}"] = float(entropy)
    return reasons
