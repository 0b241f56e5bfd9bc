import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mmfood import InputError
from mmfood.uncertainty import conformal
from mmfood.uncertainty.calibration import fit_calibration, gather_evidence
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


def overconfident_photo(rng):
    logits = 2 * rng.normal(size=(300, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    probs = softmax(2 * logits, 1).astype(np.float32)
    return gather_evidence(
        probs.max(1), probs.argmax(1) != labels, probs, labels, rng.exponential(size=3), rng.normal(size=8)
    )


def test_the_guarantees_hold_on_new_photos():
    rng = np.random.default_rng(0)
    photos, outcomes = [overconfident_photo(rng) for _ in range(120)], []
    for _ in range(100):
        order = rng.permutation(120)
        fitted = fit_calibration([photos[i] for i in order[:60]], 0.1, "all", 0.9, {})
        index = np.searchsorted(conformal.CONFIDENCE_THRESHOLDS, np.float32(fitted.threshold))
        for photo in (photos[i] for i in order[60:]):
            unfamiliar = fitted.novelty(photo.embedding) > fitted.novelty_threshold
            outcomes.append([photo.loss[index], (photo.area_errors <= fitted.area_width).mean(), unfamiliar])
    risk, coverage, unfamiliar = np.mean(outcomes, 0)
    assert 0.07 < risk <= 0.1 and 0.9 <= coverage < 0.95 and 0.02 < unfamiliar < 0.06
    assert fitted.temperature == pytest.approx(2, rel=0.06)


def test_too_few_photos_says_how_many_it_needs():
    with pytest.raises(InputError, match="at least 99 held-out photos, and there are 30"):
        fit_calibration([None] * 30, 0.01, "all", 0.9, {})


def test_tempering_equals_dividing_the_logits():
    logits = np.random.default_rng(0).normal(size=(5, 4))
    np.testing.assert_allclose(conformal.tempered(softmax(logits, 1), 1.7), softmax(logits / 1.7, 1), rtol=1e-5)


def test_wilson_and_mcnemar():
    z, n, p = 1.959964, 50, 0.8
    half = z * np.sqrt(p * (1 - p) / n + z**2 / 4 / n**2)
    expected = 100 * (p + z**2 / 2 / n + np.array([-half, half])) / (1 + z**2 / n)
    np.testing.assert_allclose(interval(np.arange(50) < 40), expected, rtol=1e-6)
    assert paired_p_value(np.arange(20) < 15, np.arange(20) < 9) == pytest.approx(2 * 0.5**6)
