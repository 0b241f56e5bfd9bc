"""Holds an exported file's answers against the sampler's."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmfood.answers.card import Agreement
from mmfood.answers.estimate import ClassificationEstimate, Estimate, SegmentationEstimate
from mmfood.answers.estimator import Estimator
from mmfood.answers.familiarity import unit
from mmfood.report.tables import Table

YARDSTICK_SAMPLES = 10
MEASURES = {
    "answers_differ": "Answers that differ, as a share",
    "probabilities": "Probabilities, total variation",
    "entropy": "Entropy, RMS in nats",
    "mutual_information": "Mutual information, RMS in nats",
    "unknown_food": "Features for unknown food, cosine distance",
}
# Errors below these pass whatever the yardstick's are.
_HARMLESS = dict(probabilities=0.005, entropy=0.02, mutual_information=0.003, unknown_food=0.001)
_HARMLESS_IN_INT8 = dict(probabilities=0.02, entropy=0.06, mutual_information=0.006, unknown_food=0.005)
_TIMES_THE_YARDSTICK = 3  # about the error of a single sample


class Reference:
    """The sampler's answers to some photos. The `yardstick` is the same model with a few independent samples."""

    def __init__(self, photos: Sequence[Image.Image], sampler: Estimator, yardstick: Estimator | None) -> None:
        self._photos = photos
        self._estimates = list(sampler(tqdm(photos, "Sampling for the check", unit="photo")))
        self._sampling_errors = _mean_errors(yardstick(photos), self._estimates) if yardstick else {}

    def agreement_of(self, exported: Estimator) -> Agreement:
        return Agreement(
            len(self._photos), _mean_errors(exported(self._photos), self._estimates), self._sampling_errors
        )


def _mean_errors(estimates: Iterable[Estimate], references: Sequence[Estimate]) -> dict[str, float]:
    """Each of `MEASURES`, over all pixels or photos."""
    by_photo = [_errors(estimate, reference) for estimate, reference in zip(estimates, references, strict=True)]
    means = {name: float(np.mean([photo[name] for photo in by_photo])) for name in by_photo[0]}
    return means | {name: means[name] ** 0.5 for name in ("entropy", "mutual_information") if name in means}


def _errors(estimate: Estimate, reference: Estimate) -> dict[str, np.floating]:
    errors = dict(
        probabilities=np.abs(estimate.probs - reference.probs).sum(-1).mean() / 2,
        entropy=np.square(estimate.entropy - reference.entropy).mean(),
    )
    if estimate.mutual_information is not None and reference.mutual_information is not None:
        errors["mutual_information"] = np.square(estimate.mutual_information - reference.mutual_information).mean()
    if isinstance(estimate, SegmentationEstimate) and isinstance(reference, SegmentationEstimate):
        errors["answers_differ"] = np.mean(estimate.best_class != reference.best_class)
        if estimate.patches is not None and reference.patches is not None:
            errors["unknown_food"] = _cosine_distance(estimate.patches, reference.patches)
    elif isinstance(estimate, ClassificationEstimate) and isinstance(reference, ClassificationEstimate):
        errors["answers_differ"] = np.float64(estimate.dish != reference.dish)
        errors["unknown_food"] = _cosine_distance(estimate.features, reference.features)
    return errors


def _cosine_distance(first: np.ndarray, second: np.ndarray) -> np.floating:
    squared_distance = float(np.square(unit(first) - unit(second)).sum(-1).mean())
    return np.float64(squared_distance / 2)


def failures(agreement: Agreement) -> list[str]:
    """A phrase for each error that is too large. Answers alone aren't judged, since a toss-up may go either way."""
    harmless = _HARMLESS if agreement.float_errors is None else _HARMLESS_IN_INT8
    found = []
    for name, error in agreement.errors.items():
        limit = max(harmless.get(name, 1), _TIMES_THE_YARDSTICK * agreement.sampling_errors.get(name, 0))
        if not error <= limit:
            found.append(f"{MEASURES[name]}: {error:.4f}, where the limit is {limit:.4f}")
    return found


def agreement_table(agreement: Agreement) -> Table:
    columns: dict[str, Mapping[str, float] | None] = {
        "The file": agreement.errors,
        "Before int8": agreement.float_errors,
        f"{YARDSTICK_SAMPLES} independent samples": agreement.sampling_errors,
    }
    shown = {title: errors for title, errors in columns.items() if errors}
    names = [name for name in MEASURES if name in agreement.errors]
    rows = [[MEASURES[name], *(f"{errors[name]:.4f}" for errors in shown.values())] for name in names]
    return [[f"Against the sampler, on {agreement.photos} photos", *shown], *rows]
