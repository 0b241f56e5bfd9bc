import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from mmfood.answers import SegmentationEstimate
from mmfood.uncertainty import ranking
from mmfood.uncertainty.moments import RunningMoments
from mmfood.uncertainty.quality import summarise, tally


def example(seed, sharpness):
    generator = torch.Generator().manual_seed(seed)
    coarse = sharpness * torch.randn(1, 4, 12, 12, generator=generator)
    moments = RunningMoments((98, 102), 4, coarse.device)
    moments.add(coarse + torch.randn(6, 4, 12, 12, generator=generator), False)
    probs, entropy, information = moments.finish()
    labels = torch.multinomial(probs.flatten(0, 1) ** 0.7, 1, generator=generator).view(98, 102)
    confidence, best = probs.max(-1)
    arrays = (values.numpy() for values in (probs, entropy, information, torch.ones(1), best, confidence))
    return SegmentationEstimate(*arrays, (102, 98)), labels.numpy()


def running_mean(values, order):
    return np.cumsum(values[np.argsort(order)]) / np.arange(1, len(values) + 1)


@given(st.integers(0, 99), st.floats(1, 8), st.booleans())
def test_scores_equal_their_definitions(seed, sharpness, food_only):
    estimate, labels = example(seed, sharpness)
    region = labels > 0 if food_only else labels >= 0
    scores, curves = summarise(tally(estimate, labels, dict(region=region))["region"])

    probs, truth = estimate.probs[region].astype(float), labels[region]
    probs /= probs.sum(1, keepdims=True)
    entropy, confidence, wrong = estimate.entropy[region], probs.max(1), probs.argmax(1) != truth
    brier = ((probs - np.eye(4)[truth]) ** 2).sum(1)
    bins = np.digitize(confidence, np.linspace(0, 1, 16)[1:-1])
    ece = sum((bins == b).mean() * abs(confidence[bins == b].mean() - 1 + wrong[bins == b].mean()) for b in set(bins))
    assert scores["ECE"] == pytest.approx(ece, abs=1e-4)
    assert scores["NLL"] == pytest.approx(log_loss(truth, probs, labels=range(4)), abs=1e-5)
    assert scores["Brier"] == pytest.approx(brier_score_loss(truth, probs, labels=range(4)), abs=1e-5)
    information = estimate.mutual_information[region]
    for name, values in (("", entropy), ("_mutual_information", information), ("_confidence", -confidence)):
        assert scores[f"AUROC{name}"] == pytest.approx(roc_auc_score(wrong, values), abs=2e-3)
    assert scores["AURC"] == pytest.approx(running_mean(wrong, entropy).mean(), abs=2e-3)
    ause = (running_mean(brier, entropy) - running_mean(brier, brier)).mean() / brier.mean()
    assert scores["AUSE"] == pytest.approx(ause, abs=5e-3)
    assert curves["risk_coverage"]["risk"][-1] == pytest.approx(wrong.mean())


def test_pavpu_equals_a_loop_over_patches():
    estimate, labels = example(0, 5)
    scores, curves = summarise(tally(estimate, labels, dict(all=labels >= 0))["all"])
    right, entropy = estimate.best_class == labels, estimate.entropy
    windows = [np.s_[y : y + 4, x : x + 4] for y in range(0, 98, 4) for x in range(0, 102, 4)]
    accurate = np.array([right[window].mean() > 0.5 for window in windows])
    uncertainty = np.array([entropy[window].mean() for window in windows])
    assert scores["PAvPU"] == pytest.approx((accurate == (uncertainty <= uncertainty.mean())).mean(), abs=0.02)
    sweep = curves["pavpu"]
    for index in np.flatnonzero(sweep["threshold"] > uncertainty.min()):
        certain = uncertainty <= sweep["threshold"][index]
        assert sweep["accurate_given_certain"][index] == pytest.approx(accurate[certain].mean())
        assert sweep["uncertain_given_inaccurate"][index] == pytest.approx((~certain)[~accurate].mean())
        assert sweep["pavpu"][index] == pytest.approx((accurate == certain).mean())


def test_undefined_scores_are_not_invented():
    estimate, labels = example(0, 3)
    assert summarise(tally(estimate, labels, dict(none=labels < 0))["none"]) == ({}, {})
    assert np.isnan(ranking.auroc(*ranking.histogram(np.ones(5), np.zeros(5))))
