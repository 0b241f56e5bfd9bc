"""Servings, from estimates that are drawn by hand."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
import torch
from helpers import REPO
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mmfood.answers import ModelCard, SegmentationEstimate, finish, fit_calibration, gather_evidence, tally_servings
from mmfood.answers.estimate import entropy_of
from mmfood.answers.familiarising import Familiariser
from mmfood.answers.familiarity import FLAGGED_SHARE
from mmfood.answers.logistic import fit_logistic
from mmfood.answers.serving_calibration import ServingEvidence, fit_serving_rule
from mmfood.data.classes import palette

CLASSES = ("background", "rice", "egg", "soup")
CARD = ModelCard(CLASSES, palette(4))
SCHEMA = json.loads((REPO / "mmfood/answers/prediction.schema.json").read_text())
OTHER_FOOD, PAPER = 4, 5
# Each thing has a direction of its own, and foods share another. The last six channels are the colour.
LOOKS = np.c_[3 * np.eye(6, 9), [-6, 6, 6, 6, 6, -6], np.eye(6)].astype(np.float32)


def estimate_of(mask, looks=None, doubt=None):
    """A network that answers `mask` [80, 100]. `looks` are what the backbone sees, and `doubt` other probabilities."""
    probs = (0.97 * np.eye(4) + 0.0075)[mask].astype(np.float32)
    for region, values in doubt or ():
        probs[region] = values
    patches = None if looks is None else seen_as(looks, np.random.default_rng(0))
    entropy, best = entropy_of(probs), probs.argmax(-1).astype(np.uint8)
    return SegmentationEstimate(probs, entropy, entropy / 10, np.ones(3), best, probs.max(-1), (300, 160), patches)


def seen_as(looks, rng):
    """Patches of 5x5 pixels. Each photo has its own light, and each patch its own noise."""
    return (LOOKS[looks[2::5, 2::5]] + rng.normal(0, 0.3, 16) + rng.normal(0, 0.3, (16, 20, 16))).astype(np.float32)


def drawn(*boxes):
    mask = np.zeros((80, 100), np.uint8)
    for value, left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = value
    return mask


def random_tray(rng):
    return drawn(*((food, 30 * food - 25, 10, 30 * food, 20 + 5 * rng.integers(10)) for food in (1, 2, 3)))


@pytest.fixture(scope="module")
def familiar_card():
    rng, familiariser = np.random.default_rng(1), Familiariser()
    for picture in range(100):
        labels = random_tray(rng)
        familiariser.add(seen_as(labels, rng), labels, picture)
    return replace(CARD, familiarity=familiariser.finish("a backbone", "its hash", (100, 80)))


def test_each_portion_is_a_serving_and_specks_are_none():
    mask = drawn((1, 10, 10, 40, 50), (0, 20, 20, 30, 30), (1, 60, 10, 70, 20), (2, 60, 50, 90, 70), (3, 0, 0, 4, 4))
    result = finish(estimate_of(mask, doubt=[(mask == 2, (0, 0.1, 0.6, 0.3))]), CARD)
    rice, egg, more_rice = result.servings
    assert (rice.status, rice.candidates, rice.box) == ("sure", ["rice"], [30, 20, 120, 100])
    assert (rice.area_share, rice.confidence) == pytest.approx((1100 / 8000, 0.9775)) and len(rice.holes) == 1
    assert (egg.status, egg.food, egg.candidates) == ("unsure", "egg", ["egg", "soup", "rice"])
    assert more_rice.food == "rice" and [food.name for food in result.foods] == ["rice", "egg"] and 3 in result.mask
    jsonschema.validate(json.loads(json.dumps(result.to_dict())), SCHEMA)


@given(st.integers(0, 999), st.integers(2, 5))
def test_the_outlines_hold_the_servings_pixels(seed, grain):
    coarse = np.random.default_rng(seed).normal(size=(4, grain, grain)).astype(np.float32)
    result = finish(estimate_of(np.argmax([Image.fromarray(plane).resize((100, 80)) for plane in coarse], 0)), CARD)
    jsonschema.validate(result.to_dict(), SCHEMA)

    def filled(rings):
        return sum(
            coco_mask.decode(coco_mask.frPyObjects([np.ravel(ring).tolist()], 160, 300))[..., 0] for ring in rings
        )

    for index, serving in enumerate(result.servings):
        pixels = (result.serving_map == index).repeat(2, 0).repeat(3, 1)
        outlined = (filled(serving.polygons) > 0) & (filled(serving.holes) == 0)
        rim = 2 * (serving.box[2] - serving.box[0] + serving.box[3] - serving.box[1])
        assert (pixels != outlined).sum() <= 2 * rim and serving.area_share == pytest.approx(pixels.mean())


def test_unknown_food_is_one_serving_whatever_the_network_called_it(familiar_card):
    looks = drawn(
        (1, 5, 10, 30, 40), (OTHER_FOOD, 40, 10, 70, 40), (OTHER_FOOD, 40, 50, 70, 75), (PAPER, 80, 10, 95, 40)
    )
    mask = drawn((1, 5, 10, 30, 40), (1, 40, 10, 55, 40), (2, 55, 10, 70, 40), (3, 50, 20, 53, 23), (3, 80, 10, 95, 40))
    result = finish(estimate_of(mask, looks), familiar_card)
    assert [(each.status, each.food) for each in result.servings] == [
        ("unknown", None),
        ("sure", "rice"),
        ("unknown", None),
    ]
    assert result.servings[0].area_share == 900 / 8000 and result.servings[2].box == pytest.approx(
        [120, 100, 210, 150], abs=4
    )
    assert [(food.name, food.area_share) for food in result.foods] == [("rice", pytest.approx(750 / 8000, abs=0.001))]
    assert np.array_equal(result.mask, finish(estimate_of(mask), CARD).mask)
    jsonschema.validate(result.to_dict(), SCHEMA)
    tally = tally_servings(result, np.where(looks == PAPER, 2, looks))
    assert (tally.known, tally.unknown, tally.sure) == (dict(found=1, missed=1), dict(flagged=2), 1)


def test_few_new_servings_of_known_foods_are_called_unknown(familiar_card):
    rng, flagged = np.random.default_rng(2), []
    for _ in range(300):
        labels = random_tray(rng)
        estimate = replace(estimate_of(labels), patches=seen_as(labels, rng))
        flagged += [serving.status == "unknown" for serving in finish(estimate, familiar_card).servings]
    assert len(flagged) == 900 and FLAGGED_SHARE / 4 < np.mean(flagged) < 2.5 * FLAGGED_SHARE


@given(st.integers(0, 999))
def test_the_logistic_regression_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(60, 3))
    is_true = rng.random(60) < expit(inputs[:, 0])
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(np.c_[inputs, np.ones(60)], is_true)
    np.testing.assert_allclose(fit_logistic(inputs, is_true, np.zeros(4), 2), expected.coef_[0], atol=1e-3)


def simulated_photos(rng, count, together):
    """An overconfident network, which errs more on small servings. `together`, a photo's servings share their luck."""
    photos = []
    for servings in rng.integers(0, 5, count):
        signs = rng.normal((5, 0, 0, 0), (2.5, 1, 1, 1), (servings, 4))
        luck = rng.random(1 if together else servings)
        is_right = luck < expit(0.6 * signs[:, 0] + signs[:, 3])
        photos.append(ServingEvidence(signs, is_right, np.where(is_right, 1, rng.random(servings) ** 3 / 2)))
    return photos


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("held_out", [40, 120])
def test_the_guarantees_hold_in_simulation(held_out, together):
    rng = np.random.default_rng(0)
    new = simulated_photos(rng, 3000, together)
    signs, is_right = np.concatenate([p.signs for p in new]), np.concatenate([p.is_right for p in new])
    rules = [fit_serving_rule(simulated_photos(rng, held_out, together), 0.05, 0.95) for _ in range(40)]
    sure = np.array([rule.confidence(signs) >= rule.threshold for rule in rules])
    assert (sure & ~is_right).sum() / sure.sum() <= 0.05 < 1 - is_right.mean()
    missed = [np.mean(p.true_probs[:, None] < [rule.floor for rule in rules]) for p in new if p.true_probs.size]
    assert np.mean(missed) <= 0.05
    if held_out > 100:
        assert sure.mean() > 0.55 and np.mean(missed) > 0.03
        assert np.mean([rule.confidence(signs).mean() for rule in rules]) == pytest.approx(is_right.mean(), abs=0.015)


def test_a_side_dish_that_was_left_unlabelled_is_still_found_as_food():
    rng, familiariser = np.random.default_rng(1), Familiariser()
    side_dish = drawn((OTHER_FOOD, 20, 65, 70, 80))
    for picture in range(100):
        labels = random_tray(rng)
        familiariser.add(seen_as(np.maximum(labels, side_dish), rng), labels, picture)
    card = replace(CARD, familiarity=familiariser.finish("a backbone", "its hash", (100, 80)))
    (serving,) = finish(estimate_of(drawn(), side_dish), card).servings
    assert serving.status == "unknown" and serving.area_share == pytest.approx(750 / 8000, rel=0.15)


def test_finishing_leaves_the_probabilities_on_their_device():
    rng = np.random.default_rng(0)
    coarse = torch.from_numpy(rng.normal(0, 4, (1, 4, 4, 5))).float()
    probs = torch.nn.functional.interpolate(coarse, (80, 100), mode="bicubic")[0].softmax(0).permute(1, 2, 0)
    on_host = estimate_of(drawn(), doubt=[(drawn() == 0, probs.flatten(0, 1).numpy())])
    evidence = [gather_evidence(on_host, np.roll(on_host.mask(), shift, 0)) for shift in range(20)]
    card = replace(CARD, calibration=fit_calibration(evidence, 0.1))
    on_device = replace(on_host, probs_on_device=probs)
    ours, theirs = finish(on_device, card), finish(on_host, card, probabilities=True)
    assert "probs" not in vars(on_device) and ours.to_dict() == theirs.to_dict()
    assert np.array_equal(ours.mask, theirs.mask)
    np.testing.assert_allclose(*([food.area_interval for food in each.foods] for each in (ours, theirs)), atol=1e-5)
    np.testing.assert_allclose(ours.confidence, theirs.probabilities.max(-1), atol=1e-5)
