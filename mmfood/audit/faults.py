"""The label-aware score: the share of a photo on which the model confidently contradicts the annotation."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypedDict

import cv2
import numpy as np

from mmfood.data.classes import IGNORE
from mmfood.data.masks import pixel_counts

MISSED, WRONG_CLASS, SPURIOUS, OUTLINE = KINDS = (
    "food left as background",
    "wrong class",
    "background marked as food",
    "poor outline",
)
_BORDER_WIDTH = 0.02  # of the photo's side; the model's own outlines are no better than that
_BORDER_WEIGHT = 0.5
_OUTLINE_SHARE = 0.4  # of a food's area
_USUAL_MIX_UP = 0.03  # of a food's area, averaged over its photos
_SMALLEST_FAULT = 0.004  # of the photo
_CLEAR_SUSPICION = 0.5  # The label has under half the probability of the predicted class.
_FOOD_DOUBT_POWER = 5  # A label with an eighth of the prediction's probability then counts half.
_PHOTOS_TO_LEARN_A_FOOD = 0.5  # With one other photo of a food, a claim about it counts two thirds.


class Suspects(TypedDict):
    """In shares of a photo's labelled pixels."""

    areas: list[tuple[int, float]]
    """Of each annotated class."""
    disputes: list[tuple[int, int, float]]
    """The annotated class, the predicted one, and the suspicion in wide regions between the two."""
    border: float
    """The suspicion outside wide regions."""


class Verdict(TypedDict):
    score: float
    fault: str
    """The likeliest, in words. Empty if none is clear."""
    kind: str
    """One of KINDS, or empty."""
    foods: list[str]
    """Those involved."""


def find_suspects(
    labels: np.ndarray, best: np.ndarray, confidence: np.ndarray, label_probs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How strongly (0 to 1) each pixel [H, W] is contradicted, and which lie in regions wider than a border."""
    suspicion = np.where((best != labels) & (labels != IGNORE), 1 - label_probs / confidence, 0).clip(0, 1)
    side = 2 * round(_BORDER_WIDTH * np.sqrt(labels.size) / 2) + 1
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(side, 3),) * 2)
    wide = cv2.morphologyEx((suspicion > _CLEAR_SUSPICION).astype(np.uint8), cv2.MORPH_OPEN, brush) > 0
    # Telling foods apart is the model's weak side, so there only a label that it rules out counts in full.
    return np.where((labels != 0) & (best != 0), suspicion**_FOOD_DOUBT_POWER, suspicion), wide


def tally_suspects(labels: np.ndarray, best: np.ndarray, suspicion: np.ndarray, wide: np.ndarray) -> Suspects:
    """`suspicion` and `wide` are those of `find_suspects`."""
    counts = pixel_counts(labels)[:IGNORE]
    pixels = max(counts.sum(), 1)
    disputes = np.bincount(labels[wide].astype(int) * 256 + best[wide], suspicion[wide]) / pixels
    return Suspects(
        areas=[(int(label), counts[label] / pixels) for label in np.flatnonzero(counts)],
        disputes=[(*divmod(int(pair), 256), disputes[pair]) for pair in np.flatnonzero(disputes)],
        border=float(suspicion[~wide].sum() / pixels),
    )


class Judge:
    """Scores each photo's tally in the light of all of them.

    A model that mixes two foods up contradicts their labels everywhere, which says nothing about the
    annotation. So a claim that a food is another one counts only if the model rarely makes it, either
    way round, in the other photos, and only as far as it covers the whole food.
    """

    def __init__(self, tallies: Sequence[Suspects], classes: Sequence[str]) -> None:
        self._classes = classes
        self._photos = Counter(label for tally in tallies for label, _ in tally["areas"])
        self._mix_ups: dict[tuple[int, int], float] = defaultdict(float)
        for tally in tallies:
            for pair, share in _mix_ups(tally).items():
                self._mix_ups[pair] += share

    def __call__(self, tally: Suspects) -> Verdict:
        areas, own = dict(tally["areas"]), _mix_ups(tally)
        faults: dict[tuple[str, str], float] = defaultdict(float)
        foods = {self._classes[label] for label in areas if label}
        for annotated, predicted, share in tally["disputes"]:
            weight = self._credibility(annotated, predicted, own) if annotated and predicted else 1
            faults[self._describe(annotated, predicted, share, areas)] += weight * share
            foods |= {self._classes[predicted]} if predicted and weight * share >= _SMALLEST_FAULT else set()
        (kind, fault), largest = max(faults.items(), key=lambda item: item[1], default=(("", ""), 0))
        if largest < _SMALLEST_FAULT:
            kind = fault = ""
        score = sum(faults.values()) + _BORDER_WEIGHT * tally["border"]
        return Verdict(score=score, fault=fault, kind=kind, foods=sorted(foods))

    def _credibility(self, annotated: int, predicted: int, own: Mapping[tuple[int, int], float]) -> float:
        usual = sum(
            (self._mix_ups[pair] - own.get(pair, 0)) / max(self._photos[pair[0]] - 1, 1)
            for pair in ((annotated, predicted), (predicted, annotated))
        )
        others = self._photos[annotated] - 1  # A food seen nowhere else can't have been learned.
        whole = sum(share for (food, _), share in own.items() if food == annotated)
        return math.exp(-usual / _USUAL_MIX_UP) * others / (others + _PHOTOS_TO_LEARN_A_FOOD) * whole

    def _describe(self, annotated: int, predicted: int, share: float, areas: Mapping[int, float]) -> tuple[str, str]:
        food = annotated or predicted
        if share < _OUTLINE_SHARE * areas.get(food, 0) and (not annotated or not predicted or predicted in areas):
            return OUTLINE, f"{OUTLINE}: {self._classes[food]}"
        if annotated and predicted:
            return WRONG_CLASS, f"{WRONG_CLASS}: {self._classes[annotated]} for {self._classes[predicted]}"
        kind = SPURIOUS if annotated else MISSED
        return kind, f"{kind}: {self._classes[food]}"


def _mix_ups(tally: Suspects) -> dict[tuple[int, int], float]:
    """For each (annotated, predicted) pair of foods, the share of the first that is taken for the second."""
    areas = dict(tally["areas"])
    return {(a, b): share / areas[a] for a, b, share in tally["disputes"] if a and b}
