import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import average_precision_score

from mmfood.audit import faults
from mmfood.audit.comparison import compare
from mmfood.audit.measures import WORST_FIRST, at_lambda, measure


@given(st.integers(0, 99), st.sets(st.sampled_from([0, 1, 4, 255]), min_size=1), st.integers(0, 1000))
def test_measures_equal_the_formulas(seed, present, thousandths):
    rng, lambda_ = np.random.default_rng(seed), thousandths / 1000
    labels = rng.choice(sorted(present), (9, 11))
    entropy, label_probs = rng.random((2, 9, 11)).astype(np.float32) ** 3
    ours = at_lambda(measure(entropy, entropy / 2, label_probs, labels, 5), lambda_)
    max_entropy = -math.log(1 / 5)
    for name, region in dict(EM1=(0, 1, 4), EM2=(1, 4), EM3=(0,)).items():
        own = [float(h) for h, label in zip(entropy.flat, labels.flat, strict=True) if label in region]
        count = sum(1 if h > max_entropy * lambda_ else 0 for h in own)
        assert (ours[f"{name}_count"], ours[name]) == ((count, count / len(own)) if own else (None, None))
    quality = label_probs[labels != 255].astype(float)
    assert ours["softmin"] == (pytest.approx(quality @ softmax((1 - quality) / 0.1)) if quality.size else None)


def scene(*boxes):
    mask = np.zeros((100, 100), np.uint8)
    for food, left, right in boxes:
        mask[20:60, left:right] = food
    return mask


def tally_of(labels, best):
    suspects = faults.find_suspects(labels, best, np.full(labels.shape, 0.9), np.where(labels == best, 0.9, 0.001))
    return faults.tally_suspects(labels, best, *suspects)


TRUTH = scene((1, 5, 45), (2, 60, 80))


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        (TRUTH, ""),
        (scene((1, 5, 45)), "food left as background: soup"),
        (scene((1, 5, 45), (3, 60, 80)), "labelled egg, looks like soup"),
        (scene((1, 5, 45), (2, 60, 80), (3, 88, 100)), "background marked as food: egg"),
        (scene((1, 5, 53), (2, 60, 80)), "poor outline: rice"),
        (scene((1, 5, 20), (2, 60, 80)), "poor outline: rice"),
    ],
)
def test_faults_are_named_and_sized(labels, fault):
    others = [tally_of(scene((3, 0, 30)), scene((3, 0, 30)))] * 20
    verdict = faults.Judge([*others, tally_of(labels, TRUTH)], ["background", "rice", "soup", "egg"])(
        tally_of(labels, TRUTH)
    )
    assert verdict["fault"] == fault and verdict["score"] == pytest.approx((labels != TRUTH).mean(), rel=0.1)


def test_a_food_that_the_model_never_recognises_is_not_blamed_on_the_annotation():
    tally = tally_of(scene((3, 0, 50)), scene((2, 0, 50)))
    verdict = faults.Judge([tally] * 10, list("abcd"))(tally)
    assert verdict["score"] < 0.01 and verdict["kind"] == "usual mix-up"
    assert verdict["fault"] == "labelled d, looks like c, but the model can't tell these apart well"


def test_swapped_foods_are_a_wrong_class_also_where_the_model_has_some_doubt():
    labels = scene((2, 5, 45), (1, 60, 80))
    suspects = faults.find_suspects(labels, TRUTH, np.full(labels.shape, 0.7), np.where(labels == TRUTH, 0.7, 0.2))
    tally = faults.tally_suspects(labels, TRUTH, *suspects)
    verdict = faults.Judge([tally, *[tally_of(TRUTH, TRUTH)] * 20], ["background", "rice", "soup"])(tally)
    assert (verdict["kind"], verdict["fault"]) == ("wrong class", "labelled soup, looks like rice")


def test_table_3():
    errors, noise = np.random.default_rng(0).random((2, 9000))
    rows = [
        dict.fromkeys(WORST_FIRST, e + n) | dict(image=f"{i:04}", true_error=e, softmin=-e)
        for i, (e, n) in enumerate(zip(errors, noise, strict=True))
    ]
    table = compare(rows)
    assert [entry["photos"] for entry in table[:5]] == [45, 90, 135, 180, 225]
    worst, picked = np.argsort(-errors)[:135], np.argsort(-errors - noise)[:135]
    overlap, precision = table[2]["overlap"], table[2]["average_precision"]
    assert (overlap["EM1"], overlap["softmin"], overlap["random"]) == (len({*worst} & {*picked}) / 135, 1, 0.015)
    assert precision["EM1"] == pytest.approx(average_precision_score(np.isin(range(9000), worst), errors + noise))
