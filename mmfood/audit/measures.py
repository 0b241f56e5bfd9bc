"""Published measures of a photo's annotation: the 2022 paper's EM1 to EM3, and softmin."""

import math
from typing import TypedDict

import numpy as np

from mmfood.data.classes import IGNORE
from mmfood.errors import InputError

_LAMBDA_STEPS = 1000
_SOFTMIN_TEMPERATURE = 0.1

WORST_FIRST = {"score": 1, "EM1": 1, "EM2": 1, "EM3": 1, "EM1_count": 1, "EM2_count": 1, "EM3_count": 1}
WORST_FIRST |= {"mean_entropy": 1, "mean_mutual_information": 1, "softmin": -1}
"""Each measure, and the sign that makes it larger for a worse annotation."""


class UncertainPixels(TypedDict):
    pixels: int
    """In the region."""
    above: list[int]
    """How many of them are uncertain, at each step of lambda."""


class Measures(TypedDict):
    """The means are None for a photo without labelled pixels."""

    uncertain: dict[str, UncertainPixels]
    """For the annotated food and the annotated background."""
    mean_entropy: float | None
    mean_mutual_information: float | None
    softmin: float | None


def measure(
    entropy: np.ndarray, information: np.ndarray | None, label_probs: np.ndarray, labels: np.ndarray, classes: int
) -> Measures:
    """A photo's measures from its maps [H, W]. Ignored pixels count in none.

    For EM1 to EM3 it counts the uncertain pixels at every lambda, so a new lambda needs no new sampling.
    """
    labelled = labels != IGNORE
    thresholds = math.log(classes) * (np.arange(_LAMBDA_STEPS + 1) / _LAMBDA_STEPS)
    uncertain = {}
    for name, region in (("food", labelled & (labels != 0)), ("background", labels == 0)):
        values = np.sort(entropy[region]).astype(np.float64)
        above = len(values) - np.searchsorted(values, thresholds, side="right")
        uncertain[name] = UncertainPixels(pixels=len(values), above=above.tolist())
    if not labelled.any():
        return Measures(uncertain=uncertain, mean_entropy=None, mean_mutual_information=None, softmin=None)
    quality = label_probs[labelled].astype(np.float64)
    return Measures(
        uncertain=uncertain,
        mean_entropy=float(entropy[labelled].mean()),
        mean_mutual_information=None if information is None else float(information[labelled].mean()),
        softmin=float(np.average(quality, weights=np.exp((1 - quality) / _SOFTMIN_TEMPERATURE))),
    )


def lambda_step(lambda_: float) -> int:
    if not 0 <= lambda_ <= 1 or abs(round(lambda_ * _LAMBDA_STEPS) - lambda_ * _LAMBDA_STEPS) > 1e-6:
        raise InputError(f"lambda is {lambda_}, but must lie from 0 to 1, with at most three decimals.")
    return round(lambda_ * _LAMBDA_STEPS)


def at_lambda(measures: Measures, lambda_: float) -> dict[str, object]:
    """The measures as columns. EM1 covers the photo, EM2 its food and EM3 its background.

    Each is a share of its region, beside the paper's count. An empty region has neither.
    """
    columns = {name: value for name, value in measures.items() if name != "uncertain"}
    regions, step = measures["uncertain"], lambda_step(lambda_)
    for name, parts in (("EM1", ("food", "background")), ("EM2", ("food",)), ("EM3", ("background",))):
        pixels = sum(regions[part]["pixels"] for part in parts)
        count = sum(regions[part]["above"][step] for part in parts)
        columns |= {name: count / pixels if pixels else None, f"{name}_count": count if pixels else None}
    return columns
