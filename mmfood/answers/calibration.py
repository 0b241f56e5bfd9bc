"""From held-out photos to a temperature, an abstention threshold, area intervals and a novelty test."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from mmfood.answers import conformal
from mmfood.answers.arrays import dot
from mmfood.answers.candidates import fit_floor
from mmfood.answers.familiarity import unit
from mmfood.answers.serving_calibration import ServingEvidence, ServingRule, fit_serving_rule
from mmfood.answers.settings import Preprocessing, Sampling
from mmfood.errors import InputError

FORMAT_VERSION = 2
REGIONS = ("all", "food")
DEFAULT_COVERAGE = 0.9
UNFAMILIAR_RATE = 0.05
"""The most that photos like the held-out ones are called unfamiliar."""

# A photo this much nearer than the typical other one shows the same scene, as shots in a burst do.
_TWIN_DISTANCE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one held-out photo tells. `loss` and `answered` have a value for each confidence threshold."""

    loss: np.ndarray | None
    """The share of the counted pixels that is answered wrongly. None if no pixel counts."""
    answered: np.ndarray | None
    nll: np.ndarray
    """By temperature."""
    area_errors: np.ndarray
    """For each food found, the error of its area in units of its spread."""
    features: np.ndarray
    servings: ServingEvidence | None = None
    true_dish_probability: float | None = None
    """A classifier's. It is 1 where the answer is right."""
    covers_cuisines: bool = False
    """Whether `loss` and `answered` also count a cuisine that is given in place of a dish."""

    def at(self, threshold: float) -> tuple[float, float] | None:
        """The loss and the share answered, under a calibration's threshold."""
        if self.loss is None or self.answered is None:
            return None
        index = np.searchsorted(conformal.CONFIDENCE_THRESHOLDS, np.float32(threshold))
        return float(self.loss[index]), float(self.answered[index])


@dataclass(frozen=True, eq=False)
class Calibration:
    """The threshold and the intervals act on untempered probabilities.

    They are thus independent of the temperature, and the same photos can fit all without voiding the
    guarantees.
    """

    risk: float
    region: str
    coverage: float
    photos: int
    """How many distinct photos the threshold rests on."""
    temperature: float
    threshold: float
    answered: float
    """The mean share of a held-out photo that the threshold answers."""
    area_width: float | None
    """Half an interval, in spreads. None if too few photos had food found in them."""
    references: np.ndarray = field(repr=False)
    """The held-out photos' features [photos, channels], of length 1."""
    novelty_threshold: float
    sampling: Sampling = field(default_factory=Sampling)
    preprocessing: Preprocessing = field(default_factory=Preprocessing, repr=False)
    servings: ServingRule | None = None
    """A segmenter's. Version 1 has none."""
    dish_floor: float | None = None
    """A classifier's: every dish with this probability is among the candidates. Version 1 has none."""
    covers_cuisines: bool = False
    """Whether the threshold also holds for a cuisine that is given in place of a dish. In version 1 it doesn't."""

    def is_unfamiliar(self, features: np.ndarray) -> bool:
        """Whether the cosine distance to the most similar held-out photo is unusually large."""
        return bool(1 - dot(self.references, unit(features)).max() > self.novelty_threshold)

    def area_interval(self, share: float, spread: float) -> tuple[float, float] | None:
        if self.area_width is None:
            return None
        return max(0.0, share - self.area_width * spread), min(1.0, share + self.area_width * spread)

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | dict(sampling=self.sampling.to_dict(), format_version=FORMAT_VERSION)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], trained_with: Preprocessing, source: object) -> Calibration:
        """Open any released version. Version 1 doesn't name its preprocessing, which was that of training."""
        fields = dict(stored)
        if fields.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{source}: calibrated by a newer mmfood. Upgrade to open it.")
        fields["references"] = np.asarray(fields["references"], np.float32)
        # A classifier's calibration of version 1 has no precision, since it always runs in float32.
        fields["sampling"] = Sampling(precision="float32").changed(**fields["sampling"])
        fields["preprocessing"] = (
            Preprocessing(**fields["preprocessing"]) if "preprocessing" in fields else trained_with
        )
        if fields.get("servings"):
            fields["servings"] = ServingRule(**fields["servings"])
        return cls(**fields)


def require_enough(photos: int, risk: float, coverage: float, kind: str = "held-out photos") -> None:
    for name, value in (("risk", risk), ("coverage", coverage)):
        if not 0 < value < 1:
            raise InputError(f"{name} is {value:g}, but must be a share between 0 and 1: 5% is 0.05.")
    purposes = {
        f"a risk of {risk:g}": risk,
        f"area intervals that cover {coverage:g}": 1 - coverage,
        "the test for unfamiliar photos": UNFAMILIAR_RATE,
    }
    purpose = min(purposes, key=purposes.__getitem__)
    _require_photos(purpose, purposes[purpose], photos, kind)


def _require_photos(purpose: str, risk: float, photos: int, kind: str) -> None:
    if photos < (needed := conformal.photos_needed(risk)):
        raise InputError(f"{purpose} needs at least {needed} {kind}, and there are {photos}. Label more.")


def fit_calibration(
    evidence: Sequence[Evidence], risk: float, region: str = "all", coverage: float = DEFAULT_COVERAGE
) -> Calibration:
    """Fit on distinct photos. Each guarantee rests on those that it speaks of, or the others would dilute it."""
    require_enough(len(evidence), risk, coverage)
    losses = np.array([photo.loss for photo in evidence if photo.loss is not None])
    counted = "annotated food" if region == "food" else "labelled pixels"
    _require_photos(f"a risk of {risk:g}", risk, len(losses), f"held-out photos with {counted}")
    threshold = conformal.least_restrictive(losses, risk)
    total_nll = np.sum([photo.nll for photo in evidence], 0)
    references = unit(np.array([photo.features for photo in evidence]))
    servings = [photo.servings for photo in evidence if photo.servings]
    dishes = [np.array([chance]) for photo in evidence if (chance := photo.true_dish_probability) is not None]
    return Calibration(
        risk=risk,
        region=region,
        coverage=coverage,
        photos=len(losses),
        temperature=float(conformal.TEMPERATURES[total_nll.argmin()]),
        threshold=float(conformal.CONFIDENCE_THRESHOLDS[threshold]),
        answered=float(np.mean([photo.answered[threshold] for photo in evidence if photo.answered is not None])),
        area_width=_area_width(evidence, coverage),
        references=references,
        novelty_threshold=conformal.upper_quantile(_novelties(references), UNFAMILIAR_RATE),
        servings=fit_serving_rule(servings, risk, coverage) if servings else None,
        dish_floor=fit_floor(dishes, coverage) if dishes else None,
        covers_cuisines=all(photo.covers_cuisines for photo in evidence),
    )


def _area_width(evidence: Sequence[Evidence], coverage: float) -> float | None:
    missed = [conformal.missed_shares(photo.area_errors) for photo in evidence if photo.area_errors.size]
    if len(missed) < conformal.photos_needed(1 - coverage):
        return None
    return float(conformal.INTERVAL_WIDTHS[conformal.least_restrictive(np.array(missed), 1 - coverage)])


def _novelties(references: np.ndarray) -> np.ndarray:
    """Each photo's distance to the nearest other scene, since a new photo will have no twin among them."""
    novelties = []
    for index, own in enumerate(references):
        distances = np.delete(1 - references @ own, index).clip(min=0)
        novelties.append(distances[distances >= _TWIN_DISTANCE_SHARE * np.median(distances)].min())
    return np.array(novelties)
