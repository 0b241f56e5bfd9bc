import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mmfood import InputError
from mmfood.answers import ModelCard, SegmentationEstimate, conformal, finish, fit_calibration, gather_evidence
from mmfood.uncertainty.proportions import interval, paired_p_value


@given(st.integers(0, 99), st.floats(0.05, 0.5))
def test_the_threshold_is_the_least_restrictive_within_the_bound(seed, risk):
    rng = np.random.default_rng(seed)
    wrong = [rng.random(rng.integers(0, 60)).astype(np.float32) for _ in range(25)]
    index = conformal.least_restrictive(np.array([conformal.answered_counts(photo) / 100 for photo in wrong]), risk)

    def bound(threshold):
        return (25 * np.mean([(photo >= threshold).sum() / 100 for photo in wrong]) + 1) / 26

    assert bound(conformal.CONFIDENCE_THRESHOLDS[index]) <= risk + 1e-9
    assert index == 0 or bound(conformal.CONFIDENCE_THRESHOLDS[index - 1]) > risk


@given(st.floats(0.001, 0.9))
def test_photos_needed_is_the_fewest_that_work(risk):
    needed = conformal.photos_needed(risk)
    assert 1 / (needed + 1) <= risk + 1e-9 and 1 / needed > risk


def overconfident_photo(rng, kind="plate", features=None):
    """An estimate and its labels [16, 16]. The true probabilities are those at a temperature of 2."""
    logits = 2 * rng.normal(size=(4, 4, 4)).repeat(4, 0).repeat(4, 1)
    if kind == "no food":
        logits[..., 0] += 100
    labels = (logits + rng.gumbel(size=(4, 4, 4)).repeat(4, 0).repeat(4, 1)).argmax(-1).astype(np.uint8)
    if kind == "ignored":
        labels[:] = 255
    if kind == "half ignored":
        labels[:8] = 255
    probs = softmax(2 * logits, -1).astype(np.float32)
    features = rng.normal(size=8) if features is None else features
    best = probs.argmax(-1).astype(np.uint8)
    return SegmentationEstimate(probs, probs[..., 0], None, features, best, probs.max(-1), (16, 16)), labels


@pytest.mark.parametrize(
    ("other", "region"),
    [("plate", "food"), ("no food", "all"), ("no food", "food"), ("ignored", "all"), ("half ignored", "all")],
)
def test_the_guarantees_hold_on_new_photos_whatever_else_was_held_out(other, region):
    rng = np.random.default_rng(0)
    plates = [overconfident_photo(rng) for _ in range(300)]
    evidence = [gather_evidence(*photo, region) for photo in plates]
    others = [gather_evidence(*overconfident_photo(rng, other), region) for _ in range(100)]
    # Over all pixels, the promise speaks of photos without food too, and those have no loss.
    share_of_plates = 0.5 if (other, region) == ("no food", "all") else 1
    outcomes = []
    for _ in range(40):
        order = rng.permutation(len(plates))
        held_out = [evidence[index] for index in order[:50]] + list(rng.choice(others, 50, replace=False))
        fitted = fit_calibration(held_out, 0.1, region, 0.9)
        card = ModelCard(tuple("abcd"), (), calibration=fitted)
        for estimate, labels in (plates[index] for index in order[50:100]):
            result = finish(estimate, card)
            loss = ((result.mask != labels) & ~result.unsure)[labels >= (region == "food")].mean()
            intervals = [(food.area_interval, (labels == food.class_id).mean()) for food in result.foods]
            covered = np.mean([low - 1e-9 <= area <= high + 1e-9 for (low, high), area in intervals])
            outcomes.append([loss * share_of_plates, covered, result.unfamiliar])
    risk, coverage, unfamiliar = np.mean(outcomes, 0)
    assert 0.06 < risk <= 0.103 and 0.895 <= coverage < 0.98 and 0.02 < unfamiliar < 0.06
    assert fitted.temperature == pytest.approx(2, rel=0.2)


def test_shots_of_one_scene_do_not_make_new_photos_unfamiliar():
    rng = np.random.default_rng(0)
    flagged = []
    for _ in range(20):
        shots = [scene + rng.normal(size=8) / 100 for scene in rng.normal(size=(40, 8)) for _ in range(3)]
        fitted = fit_calibration([gather_evidence(*overconfident_photo(rng, features=shot)) for shot in shots], 0.1)
        flagged += [fitted.is_unfamiliar(new) for new in rng.normal(size=(100, 8))]
    assert 0.01 < np.mean(flagged) < 0.06


@pytest.mark.parametrize(
    ("kind", "region", "risk", "cause"),
    [
        ("plate", "all", 0.01, "at least 99 held-out photos, and there are 30"),
        ("ignored", "all", 0.1, "at least 9 held-out photos with labelled pixels, and there are 0"),
        ("no food", "food", 0.1, "at least 9 held-out photos with annotated food, and there are 0"),
    ],
)
def test_too_few_photos_that_count_says_how_many_it_needs(kind, region, risk, cause):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=cause):
        fit_calibration([gather_evidence(*overconfident_photo(rng, kind), region) for _ in range(30)], risk, region)


def test_without_food_found_there_are_no_intervals():
    rng = np.random.default_rng(0)
    fitted = fit_calibration([gather_evidence(*overconfident_photo(rng, "no food")) for _ in range(30)], 0.1)
    assert fitted.area_interval(0.5, 0.1) is None


def test_tempering_equals_dividing_the_logits():
    logits = np.random.default_rng(0).normal(size=(5, 4))
    np.testing.assert_allclose(conformal.tempered(softmax(logits, 1), 1.7), softmax(logits / 1.7, 1), rtol=1e-5)


def test_wilson_and_mcnemar():
    z, n, p = 1.959964, 50, 0.8
    half = z * np.sqrt(p * (1 - p) / n + z**2 / 4 / n**2)
    expected = 100 * (p + z**2 / 2 / n + np.array([-half, half])) / (1 + z**2 / n)
    np.testing.assert_allclose(interval(np.arange(50) < 40), expected, rtol=1e-6)
    assert paired_p_value(np.arange(20) < 15, np.arange(20) < 9) == pytest.approx(2 * 0.5**6)
