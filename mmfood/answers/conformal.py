"""Thresholds with a guarantee, by conformal risk control, and temperature scaling."""

import math

import numpy as np

CONFIDENCE_THRESHOLDS = np.r_[1 - np.geomspace(1, 1e-7, 1500), 2].astype(np.float32)
"""Ever more restrictive. An answer is given at or above the threshold, so the last one gives none."""

INTERVAL_WIDTHS = np.r_[0, np.geomspace(1e-2, 1e6, 1000)]
TEMPERATURES = np.geomspace(1 / 4, 8, 81)
_SMALLEST_PROBABILITY = 1e-30


def photos_needed(risk: float) -> int:
    """The fewest photos with which `risk` can be guaranteed, even by a faultless model."""
    return math.ceil(1 / risk - 1 - 1e-9)


def least_restrictive(losses: np.ndarray, risk: float) -> int:
    """The first setting whose expected loss on a new photo is at most `risk`.

    `losses` [photos, settings] lie in 0..1, never rise along the settings, and end in 0.
    """
    bound = (losses.sum(0, dtype=np.float64) + 1) / (len(losses) + 1)
    return int(np.flatnonzero(bound <= risk + 1e-12)[0])


def answered_counts(confidence: np.ndarray) -> np.ndarray:
    """How many of the confidences [N] are answered under each of CONFIDENCE_THRESHOLDS."""
    return np.asarray(len(confidence) - np.searchsorted(np.sort(confidence), CONFIDENCE_THRESHOLDS))


def missed_shares(errors: np.ndarray) -> np.ndarray:
    """The share of scaled errors [N] that an interval of each of INTERVAL_WIDTHS misses."""
    return np.asarray((errors[:, None] > INTERVAL_WIDTHS).mean(0))


def upper_quantile(scores: np.ndarray, risk: float) -> float:
    """The threshold that a new score from the same source passes with a chance of at most `risk`."""
    candidates = np.sort(scores)
    return float(candidates[math.ceil((len(scores) + 1) * (1 - risk) - 1e-9) - 1])


def tempered(probs: np.ndarray, temperature: float) -> np.ndarray:
    """Probabilities [..., C] to the power 1 / temperature, normalised. Their order stays."""
    powers = (probs / probs.max(-1, keepdims=True)) ** np.float32(1 / temperature)
    powers /= powers.sum(-1, keepdims=True)
    return np.asarray(powers)


def nll_by_temperature(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed NLL of labels [N] under probabilities [N, C], at each of TEMPERATURES."""
    logits = np.log(np.maximum(probs, _SMALLEST_PROBABILITY))
    logits -= logits.max(-1, keepdims=True)
    true = logits[np.arange(len(labels)), labels].sum()
    return np.array([np.log(np.exp(logits / t).sum(-1)).sum() - true / t for t in TEMPERATURES.tolist()])
