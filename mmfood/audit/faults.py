"""The label-aware score: the share of a photo on which the model confidently contradicts the annotation."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import cv2
import numpy as np

from mmfood.data.classes import IGNORE
from mmfood.data.masks import pixel_counts

MISSED, WRONG_CLASS, SPURIOUS, OUTLINE, USUAL_MIX_UP, HABIT = KINDS = (
    "food left as background",
    "wrong class",
    "background marked as food",
    "poor outline",
    "usual mix-up",
    "corrected in trusted photos",
)
_BORDER_WIDTH = 0.02  # of the photo's side; the model's own outlines are no better than that
_BORDER_WEIGHT = 0.5
_OUTLINE_SHARE = 0.4  # of a food's area. If more is taken for other foods, its class is wrong.
# Of a food's area, averaged over its photos. A few wrong labels in other photos must stay well below it.
_USUAL_MIX_UP = 0.1
_SMALLEST_FAULT = 0.004  # of the photo
_CLEAR_SUSPICION = 0.5  # The label has under half the probability of the predicted class.
_FOOD_DOUBT_POWER = 5  # A label with an eighth of the prediction's probability then counts half.
_PHOTOS_TO_LEARN_A_FOOD = 0.5  # With one other photo of a food, a claim about it counts two thirds.
_FALSE_ALARM_QUANTILE = 0.9  # Of ten trusted photos' scores, this takes the second highest.

Dispute = tuple[int, int, float]
"""An annotated class, the class that some of it is taken for, and how much, in shares of the labelled pixels."""


class Extent(NamedTuple):
    """A dispute's, in shares of a photo's labelled pixels. Unlike the suspicion, it counts each pixel in full."""

    share: float
    adjoining: float
    """The part that touches a place where annotation and model agree on the food."""


class Suspects(TypedDict):
    """In shares of a photo's labelled pixels."""

    areas: list[tuple[int, float]]
    """Of each annotated class."""
    disputes: list[Dispute]
    """The suspicion in wide regions."""
    extents: list[Extent]
    """Of each dispute."""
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
    # Against the background all foods count together, since the model needn't know which one was left out.
    rival_probs = np.where(labels == 0, np.maximum(confidence, 1 - label_probs), confidence)
    suspicion = np.where((best != labels) & (labels != IGNORE), 1 - label_probs / rival_probs, 0).clip(0, 1)
    wide = cv2.morphologyEx((suspicion > _CLEAR_SUSPICION).astype(np.uint8), cv2.MORPH_OPEN, _brush(labels)) > 0
    # Telling foods apart is the model's weak side, so there only a label that it rules out counts in full.
    return np.where((labels != 0) & (best != 0), suspicion**_FOOD_DOUBT_POWER, suspicion), wide


def _brush(labels: np.ndarray) -> np.ndarray:
    """As wide as a border."""
    side = 2 * round(_BORDER_WIDTH * np.sqrt(labels.size) / 2) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(side, 3),) * 2)


def tally_pairs(labels: np.ndarray, others: np.ndarray, weights: np.ndarray) -> list[Dispute]:
    """Adds up the pixels' weights [H, W] for each pair of an annotated class and another."""
    counted = weights > 0
    totals = np.bincount(labels[counted].astype(int) * 256 + others[counted], weights[counted])
    pixels = max(int(np.count_nonzero(labels != IGNORE)), 1)
    return [(int(pair) // 256, int(pair) % 256, float(totals[pair] / pixels)) for pair in np.flatnonzero(totals)]


def tally_suspects(labels: np.ndarray, best: np.ndarray, suspicion: np.ndarray, wide: np.ndarray) -> Suspects:
    """`suspicion` and `wide` are those of `find_suspects`."""
    counts = pixel_counts(labels)[:IGNORE]
    pixels = max(counts.sum(), 1)
    disputes = tally_pairs(labels, best, suspicion * wide)

    def extent(annotated: int, predicted: int) -> Extent:
        region, food = wide & (labels == annotated) & (best == predicted), annotated or predicted
        near_agreement = cv2.dilate(((labels == food) & (best == food)).astype(np.uint8), _brush(labels)) > 0
        _, pieces = cv2.connectedComponents(region.astype(np.uint8))
        return Extent(region.sum() / pixels, np.isin(pieces, pieces[region & near_agreement]).sum() / pixels)

    return Suspects(
        areas=[(int(label), counts[label] / pixels) for label in np.flatnonzero(counts)],
        disputes=disputes,
        extents=[extent(annotated, predicted) for annotated, predicted, _ in disputes],
        border=float(suspicion[~wide].sum() / pixels),
    )


def guess_extents(tally: Suspects) -> list[Extent]:
    """For a tally of version 1, which has only the suspicion. A small dispute is taken to lie along an outline."""
    areas = dict(tally["areas"])
    return [Extent(share, share * (share < _OUTLINE_SHARE * areas.get(a or b, 0))) for a, b, share in tally["disputes"]]


class Judge:
    """Scores each photo's tally in the light of all of them.

    A model that mixes two foods up contradicts their labels everywhere, which says nothing about the
    annotation. So a claim that a food is another one counts only if the model rarely makes it, either
    way round, in the other photos, and only as far as it covers the whole food.

    Args:
        false_alarms: The tallies of trusted masks. A score that is usual among them counts as 0.
    """

    def __init__(
        self, tallies: Sequence[Suspects], classes: Sequence[str], false_alarms: Sequence[Suspects] = ()
    ) -> None:
        self._classes, tallies = classes, [*tallies, *false_alarms]
        self._photos = Counter(label for tally in tallies for label, _ in tally["areas"])
        self._mix_ups: dict[tuple[int, int], float] = defaultdict(float)
        for tally in tallies:
            for pair, share in _mix_ups(tally).items():
                self._mix_ups[pair] += share
        scores = sorted(self.of_disputes(tally)["score"] for tally in false_alarms)
        scores = scores[:-1] or scores or [0]  # The highest may be that of one odd photo.
        self._usual_score = float(np.quantile(scores, _FALSE_ALARM_QUANTILE, method="higher"))

    def __call__(self, tally: Suspects, habits: Sequence[Dispute] = ()) -> Verdict:
        verdict = self.of_disputes(tally)
        unusual = max(0, verdict["score"] - self._usual_score)
        verdict["score"] = unusual + sum(share for *_, share in habits)
        annotated, meant, share = max(habits, key=lambda habit: habit[2], default=(0, 0, 0))
        if self._usual_score and unusual < _SMALLEST_FAULT:
            verdict["kind"] = verdict["fault"] = ""
        if share >= max(_SMALLEST_FAULT, unusual, self._usual_score):
            verdict["kind"] = HABIT
            verdict["fault"] = f"labelled {self._classes[annotated]}, {HABIT} to {self._classes[meant]}"
            verdict["foods"] = sorted({*verdict["foods"], self._classes[meant]} - {self._classes[0]})
        return verdict

    def of_disputes(self, tally: Suspects) -> Verdict:
        """The verdict without any trusted photos."""
        areas, own = dict(tally["areas"]), _mix_ups(tally)
        faults: dict[tuple[str, str], float] = defaultdict(float)
        foods = {self._classes[label] for label in areas if label}
        discounted: dict[tuple[str, str], float] = {}
        for (annotated, predicted, share), extent in zip(tally["disputes"], tally["extents"], strict=True):
            weight = self._credibility(annotated, predicted, own) if annotated and predicted else 1
            kind, fault = self._describe(annotated, predicted, Extent(*extent), tally)
            faults[kind, fault] += weight * share
            foods |= {self._classes[predicted]} if predicted and weight * share >= _SMALLEST_FAULT else set()
            if kind == WRONG_CLASS:
                discounted[USUAL_MIX_UP, f"{fault}, but the model can't tell these apart well"] = share
        kind, fault = _largest(faults) or _largest(discounted) or ("", "")
        score = sum(faults.values()) + _BORDER_WEIGHT * tally["border"]
        return Verdict(score=score, fault=fault, kind=kind, foods=sorted(foods))

    def _credibility(self, annotated: int, predicted: int, own: Mapping[tuple[int, int], float]) -> float:
        usual = sum(
            (self._mix_ups[pair] - own.get(pair, 0)) / max(self._photos[pair[0]] - 1, 1)
            for pair in ((annotated, predicted), (predicted, annotated))
        )
        others = self._photos[annotated] - 1  # A food seen nowhere else can't have been learned.
        whole = sum(share for (food, _), share in own.items() if food == annotated)
        return math.exp(-((usual / _USUAL_MIX_UP) ** 2)) * others / (others + _PHOTOS_TO_LEARN_A_FOOD) * whole

    def _describe(self, annotated: int, predicted: int, extent: Extent, tally: Suspects) -> tuple[str, str]:
        food, areas = self._classes[annotated or predicted], dict(tally["areas"])
        if annotated and predicted:
            pairs = zip(tally["disputes"], tally["extents"], strict=True)
            taken_for_others = sum(share for (label, other, _), (share, _) in pairs if label == annotated and other)
            if taken_for_others >= _OUTLINE_SHARE * areas[annotated] or predicted not in areas:
                return WRONG_CLASS, f"labelled {food}, looks like {self._classes[predicted]}"
        elif extent.adjoining < extent.share / 2:
            kind = SPURIOUS if annotated else MISSED
            return kind, f"{kind}: {food}"
        return OUTLINE, f"{OUTLINE}: {food}"


def _largest(faults: Mapping[tuple[str, str], float]) -> tuple[str, str] | None:
    """Its kind and its words, if any is large enough to name."""
    clear = [fault for fault, share in faults.items() if share >= _SMALLEST_FAULT]
    return max(clear, key=faults.__getitem__, default=None)


def _mix_ups(tally: Suspects) -> dict[tuple[int, int], float]:
    """For each (annotated, predicted) pair of foods, the share of the first that is taken for the second."""
    areas = dict(tally["areas"])
    return {(a, b): share / areas[a] for a, b, share in tally["disputes"] if a and b}
