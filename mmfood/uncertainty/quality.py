"""Scores an estimate against labels. A photo gives a tally of fixed size, and tallies add up."""

from collections.abc import Mapping

import numpy as np

from mmfood.answers.estimate import SegmentationEstimate
from mmfood.uncertainty import ranking

CONFIDENCE_BINS = 15
PATCH = 4
_SMALLEST_PROBABILITY = 1e-12

Tally = dict[str, np.ndarray]
Curves = dict[str, dict[str, np.ndarray]]


def tally(estimate: SegmentationEstimate, labels: np.ndarray, regions: Mapping[str, np.ndarray]) -> dict[str, Tally]:
    """Sums over each region's pixels. `labels` and each boolean region are [H, W]."""
    true_prob = estimate.probability_of(labels).astype(float)
    entropy, confidence = estimate.entropy.astype(float), estimate.confidence.astype(float)
    wrong = estimate.best_class != labels
    squared_norm = np.einsum("hwc,hwc->hw", estimate.probs, estimate.probs)
    brier = np.maximum(squared_norm - 2 * true_prob + 1, 0)
    nll = -np.log(np.maximum(true_prob, _SMALLEST_PROBABILITY))
    uncertainties = dict(entropy=entropy, confidence=1 - confidence)
    if estimate.mutual_information is not None:
        uncertainties["mutual_information"] = estimate.mutual_information.astype(float)

    def over(region: np.ndarray) -> Tally:
        errors, briers, sure = wrong[region], brier[region], confidence[region]
        level = (sure * CONFIDENCE_BINS).astype(int).clip(max=CONFIDENCE_BINS - 1)
        pixels = _patch_sums(region)
        used = pixels > 0
        patch_entropy = _patch_sums(entropy * region)[used] / pixels[used]
        inaccurate = 2 * _patch_sums(wrong & region)[used] >= pixels[used]
        return dict(
            {name: ranking.histogram(values[region], errors, briers) for name, values in uncertainties.items()},
            oracle=ranking.histogram(briers, briers),
            patches=ranking.histogram(patch_entropy, inaccurate, patch_entropy),
            reliability=np.array([np.bincount(level, w, CONFIDENCE_BINS) for w in (None, sure, ~errors)], float),
            nll=np.array(nll[region].sum()),
        )

    return {name: over(region) for name, region in regions.items()}


def _patch_sums(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, [(0, -side % PATCH) for side in values.shape])
    return np.asarray(padded.reshape(-1, PATCH, padded.shape[1] // PATCH, PATCH).sum(1).sum(2))


def summarise(sums: Tally) -> tuple[dict[str, float], Curves]:
    """The scores and the curves of a tally. Entropy is the uncertainty unless a name says otherwise."""
    counts, wrong, brier = sums["entropy"]
    if not (pixels := counts.sum()):
        return {}, {}
    in_bin, confidence, right = sums["reliability"]
    patches, inaccurate, patch_entropy = sums["patches"]
    sweep = ranking.pavpu(patches, inaccurate)
    at_mean = ranking.bin_of(np.array(patch_entropy.sum() / patches.sum()))
    scores = dict(
        ECE=np.abs(confidence - right).sum() / pixels,
        NLL=sums["nll"] / pixels,
        Brier=brier.sum() / pixels,
        AUROC=ranking.auroc(counts, wrong),
        AUROC_mutual_information=ranking.auroc(*sums["mutual_information"][:2])
        if "mutual_information" in sums
        else np.nan,
        AUROC_confidence=ranking.auroc(*sums["confidence"][:2]),
        AURC=ranking.aurc(counts, wrong),
        AUSE=ranking.ause(counts, brier, sums["oracle"]),
        PAvPU=sweep["pavpu"][at_mean],
    )
    coverage, used = np.linspace(0.01, 1, 100), in_bin > 0
    curves = dict(
        reliability=dict(
            confidence=confidence[used] / in_bin[used],
            accuracy=right[used] / in_bin[used],
            pixels=in_bin[used],
        ),
        risk_coverage=dict(coverage=coverage, risk=ranking.risk_at(coverage, counts, wrong)),
        pavpu={name: values[ranking.BINS // 2 - 1 :: 16] for name, values in sweep.items()},
    )
    return {name: float(value) for name, value in scores.items()}, curves
