"""A classifier's status, level and candidates, from made-up estimates."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from helpers import REPO
from scipy.special import softmax

from mmfood.answers import ClassificationEstimate, ModelCard, finish, fit_calibration, gather_evidence
from mmfood.answers.card import Hierarchy
from mmfood.answers.dish_familiarity import FLAGGED_SHARE, DishFamiliarity

OWNERS = np.array([0, 0, 0, 1, 1, 2])
CARD = ModelCard(tuple("abcdef"), (), Hierarchy(("A", "B", "C"), tuple(OWNERS)))
SCHEMA = json.loads((REPO / "mmfood/answers/prediction.schema.json").read_text())


def estimate_of(probs, features=(1, 0)):
    return ClassificationEstimate.of(dict(probs=np.float32(probs), features=np.float32(features)))


def overconfident_photos(rng, count):
    """Estimates with their true dishes. Cuisines are easier than the dishes within one."""
    logits = 3 * rng.normal(size=(count, 3))[:, OWNERS] + 1.5 * rng.normal(size=(count, 6))
    truths = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    features = 4 * np.eye(6, 16)[logits.argmax(1)] + rng.normal(size=(count, 16)) / 2
    return list(zip(map(estimate_of, softmax(1.5 * logits, 1), features, strict=True), truths, strict=True))


@pytest.mark.parametrize(
    ("probs", "expected"),
    [
        ((0.9, 0.1, 0, 0, 0, 0), ("sure", "dish", "a", ["a"])),
        ((0.4, 0.5, 0, 0.1, 0, 0), ("unsure", "cuisine", "A", ["b", "a", "d"])),
        ((0.4, 0, 0, 0.6, 0, 0), ("unsure", None, None, ["d", "a"])),
    ],
)
def test_the_answer_is_the_most_that_is_sure(probs, expected):
    line = finish(estimate_of(probs), CARD).to_dict()
    assert (line["status"], line["level"], line["answer"], line["candidates"]) == expected
    jsonschema.validate(json.loads(json.dumps(line)), SCHEMA)


def test_a_models_only_cuisine_is_no_answer():
    card = replace(CARD, hierarchy=Hierarchy(("A",), (0,) * 6))
    assert finish(estimate_of([0.5, 0.5, 0, 0, 0, 0]), card).answer is None


def test_cuisines_answer_more_photos_within_the_same_risk():
    rng = np.random.default_rng(0)
    photos, outcomes = overconfident_photos(rng, 1500), {}
    # Evidence without the card knows no cuisines, as that of version 1.
    for name, card in dict(climbing=CARD, dishes_alone=None).items():
        evidence = [gather_evidence(estimate, truth, card=card) for estimate, truth in photos]
        for _ in range(40):
            order = rng.permutation(len(photos))
            calibrated = replace(CARD, calibration=fit_calibration([evidence[index] for index in order[:150]], 0.05))
            for estimate, truth in (photos[index] for index in order[150:450]):
                result = finish(estimate, calibrated)
                right = None, CARD.classes[truth], CARD.hierarchy.cuisines[OWNERS[truth]]
                assert result.unsure == (result.level != "dish")
                outcome = result.answer not in right, result.answer is None, CARD.classes[truth] in result.candidates
                outcomes.setdefault(name, []).append(outcome)
    (risk, silent, listed), (plain_risk, plain_silent, _) = (np.mean(each, 0) for each in outcomes.values())
    assert 0.035 < risk <= 0.052 and plain_risk <= 0.052 and silent < 0.7 * plain_silent and listed >= 0.9


def test_a_photo_far_from_its_dish_is_unknown_and_few_others_are():
    rng = np.random.default_rng(0)
    training = [estimate for estimate, _ in overconfident_photos(rng, 600)]
    card = replace(CARD, dish_familiarity=DishFamiliarity.fit(training, np.array([each.dish for each in training])))
    flagged = [finish(estimate, card).status == "unknown" for estimate, _ in overconfident_photos(rng, 3000)]
    assert FLAGGED_SHARE / 3 < np.mean(flagged) < 2 * FLAGGED_SHARE
    stranger = finish(estimate_of(np.eye(6)[2], np.eye(16)[10]), card)
    assert (stranger.status, stranger.answer, stranger.candidates, stranger.dish) == ("unknown", None, [], "c")
    assert stranger.to_dict()["dish"] is None and stranger.gallery_entry("").values["unknown food"] == 1
    jsonschema.validate(stranger.to_dict(), SCHEMA)
