"""From held-out photos to a temperature, an abstention threshold, area intervals and a novelty test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmfood.errors import InputError
from mmfood.uncertainty import conformal

FORMAT_VERSION = 1
UNFAMILIAR_RATE = 0.05
"""The most that photos like the held-out ones are called unfamiliar."""

_TEMPERATURE_PIXELS = 4096


@dataclass(frozen=True)
class Evidence:
    """What one held-out photo tells. The first two have a value for each confidence threshold."""

    loss: np.ndarray
    """The share of the counted pixels that is answered wrongly."""
    answered: np.ndarray
    nll: np.ndarray
    """By temperature."""
    area_errors: np.ndarray
    """For each food found, the error of its area in units of its spread."""
    embedding: np.ndarray


def gather_evidence(
    confidence: np.ndarray,
    wrong: np.ndarray,
    probs: np.ndarray,
    labels: np.ndarray,
    area_errors: np.ndarray,
    embedding: np.ndarray,
) -> Evidence:
    """`confidence` and `wrong` [N] cover the counted pixels; `probs` [M, C] and `labels` [M] any labelled ones."""
    pixels = max(len(confidence), 1)
    chosen = np.random.default_rng(0).permutation(len(labels))[:_TEMPERATURE_PIXELS]
    return Evidence(
        conformal.answered_counts(confidence[wrong]) / pixels,
        conformal.answered_counts(confidence) / pixels
        if len(confidence)
        else np.full(len(conformal.CONFIDENCE_THRESHOLDS), np.nan),
        conformal.nll_by_temperature(probs[chosen], labels[chosen]),
        area_errors,
        embedding,
    )


@dataclass(frozen=True)
class Calibration:
    """The threshold and the intervals act on untempered probabilities.

    They are thus independent of the temperature, and the same photos can fit all without voiding the
    guarantees.
    """

    risk: float
    region: str
    coverage: float
    photos: int
    temperature: float
    threshold: float
    answered: float
    """The mean share of a held-out photo that the threshold answers."""
    area_width: float
    references: np.ndarray
    """The held-out photos' embeddings [photos, features], of length 1."""
    novelty_threshold: float
    sampling: dict[str, Any]
    format_version: int = FORMAT_VERSION

    def novelty(self, embedding: np.ndarray) -> float:
        """The cosine distance to the most similar held-out photo."""
        return float(1 - (self.references @ _unit(embedding)).max())

    def area_interval(self, share: float, spread: float) -> tuple[float, float]:
        return max(0.0, share - self.area_width * spread), min(1.0, share + self.area_width * spread)


def require_enough(photos: int, risk: float, coverage: float) -> None:
    for name, value in (("risk", risk), ("coverage", coverage)):
        if not 0 < value < 1:
            raise InputError(f"{name} is {value:g}, but must be a share between 0 and 1: 5% is 0.05.")
    purposes = {
        f"a risk of {risk:g}": risk,
        f"area intervals that cover {coverage:g}": 1 - coverage,
        "the test for unfamiliar photos": UNFAMILIAR_RATE,
    }
    purpose = min(purposes, key=purposes.__getitem__)
    if photos < (needed := conformal.photos_needed(purposes[purpose])):
        raise InputError(f"{purpose} needs at least {needed} held-out photos, and there are {photos}. Label more.")


def fit_calibration(
    evidence: Sequence[Evidence], risk: float, region: str, coverage: float, sampling: dict[str, Any]
) -> Calibration:
    require_enough(len(evidence), risk, coverage)
    threshold = conformal.least_restrictive(np.array([photo.loss for photo in evidence]), risk)
    missed = np.array([conformal.missed_shares(photo.area_errors) for photo in evidence])
    references = _unit(np.array([photo.embedding for photo in evidence]))
    # Each photo is judged against the others alone, as a new photo will be.
    novelties = [1 - np.delete(references @ own, index).max() for index, own in enumerate(references)]
    answered = [photo.answered[threshold] for photo in evidence if not math.isnan(photo.answered[0])]
    return Calibration(
        risk=risk,
        region=region,
        coverage=coverage,
        photos=len(evidence),
        temperature=float(conformal.TEMPERATURES[np.sum([photo.nll for photo in evidence], 0).argmin()]),
        threshold=float(conformal.CONFIDENCE_THRESHOLDS[threshold]),
        answered=float(np.mean(answered or [0])),
        area_width=float(conformal.INTERVAL_WIDTHS[conformal.least_restrictive(missed, 1 - coverage)]),
        references=references,
        novelty_threshold=conformal.upper_quantile(np.array(novelties), UNFAMILIAR_RATE),
        sampling=sampling,
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)).astype(np.float32)
