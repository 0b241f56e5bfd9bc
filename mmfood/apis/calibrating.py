"""Calibrates a model on held-out photos, and stores the result in a copy of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
from tqdm import tqdm

from mmfood.answers.calibration import DEFAULT_COVERAGE, REGIONS, Calibration, fit_calibration, require_enough
from mmfood.answers.estimator import Estimator
from mmfood.answers.evidence import gather_evidence
from mmfood.answers.exported import is_exported
from mmfood.answers.settings import SamplingOptions
from mmfood.apis.opening import open_estimator, task_of
from mmfood.apis.splits import held_out_split
from mmfood.data.duplicates import copy_groups, signatures_of
from mmfood.data.photos import read_photo
from mmfood.data.samples import LabelledPhoto, Listing
from mmfood.data.splits import MissingSplit
from mmfood.errors import InputError
from mmfood.files import PathLike, write_file
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.terminal import tell, warn


def calibrate(
    checkpoint: ModelSource,
    data_root: PathLike,
    risk: float,
    out: PathLike,
    region: str = "all",
    coverage: float = DEFAULT_COVERAGE,
    ann_format: str | None = None,
    split: str | None = None,
    device: object = None,
    chunk_size: int | None = None,
    **sampling: Unpack[SamplingOptions],
) -> Calibration:
    """Write a calibrated copy of the model to `out`. A list of checkpoints becomes one file, an ensemble.

    Args:
        risk: The bound on the expected share of a photo's pixels, or of photos, answered wrongly.
        region: 'food' counts only the pixels that are annotated as food.
        coverage: The expected share of a photo's foods whose true area lies in its interval.
        device, chunk_size, sampling: As for `Inferencer`.
    """
    if region not in REGIONS:
        raise InputError(f"region={region!r} is unknown. Use 'all' or 'food'.")
    model = replace(SavedModel.open(checkpoint), stored_calibration=None)
    _require_free(Path(out), model)
    listing = held_out_split(model, data_root, ann_format, split)
    samples = enough_to_calibrate(listing, risk, coverage)
    if not model.exported:
        add_familiarity(model, data_root, ann_format, listing)
    estimator = open_estimator(model, sampling, device, chunk_size)
    calibration = calibration_of(estimator, samples, listing.classes, risk, region, coverage)
    calibration = replace(calibration, preprocessing=model.card().preprocessing)
    write_file(out, model.calibrated(calibration))
    return calibration


def enough_to_calibrate(listing: Listing, risk: float, coverage: float) -> list[LabelledPhoto]:
    """The held-out photos that count. It fails before any long work if they are too few."""
    samples = _one_of_each_picture(listing)
    kind = "held-out photos" if len(samples) == len(listing.samples) else "held-out photos that are no copies"
    require_enough(len(samples), risk, coverage, kind)
    tell(f"Calibrating on {len(samples)} photos of {listing.folder}.")
    return samples


def calibration_of(
    estimator: Estimator,
    samples: Sequence[LabelledPhoto],
    classes: tuple[str, ...],
    risk: float,
    region: str,
    coverage: float,
) -> Calibration:
    card, estimates = estimator.card, estimator(read_photo(sample.photo) for sample in samples)
    evidence = [
        gather_evidence(estimate, sample.truth(classes), region, card)
        for sample, estimate in zip(tqdm(samples, "Calibrating", unit="photo"), estimates, strict=True)
    ]
    calibration = fit_calibration(evidence, risk, region, coverage)
    return replace(calibration, sampling=card.sampling, preprocessing=card.preprocessing)


def add_familiarity(model: SavedModel, data_root: PathLike, ann_format: str | None, held_out: Listing) -> None:
    """Give a checkpoint that can't tell unknown food yet the data's train split to go by."""

    def training_photos() -> Listing | None:
        with suppress(MissingSplit):
            listing = held_out_split(model, data_root, ann_format, "train")
            taken = {sample.photo for sample in held_out.samples}
            listing.samples = [sample for sample in listing.samples if sample.photo not in taken]
            if listing.samples:
                return listing
        warn(f"{data_root}: has no train split, so the copy won't tell unknown food.")
        return None

    task = task_of(model)
    with task.scope():
        task.familiarise(model.first, training_photos)


def _require_free(out: Path, model: SavedModel) -> None:
    """Only an earlier calibration of the very same weights may be replaced."""
    if model.exported and not is_exported(out):
        raise InputError(f"{out}: the model is an exported file, so its calibrated copy must end in .onnx too.")
    if is_exported(out) and not model.exported:
        raise InputError(f"{out}: a checkpoint's copy is a checkpoint. For an .onnx file, use `mmfood export --risk`.")
    if not out.exists():
        return
    if out.is_file() and not any(map(out.samefile, model.paths)):
        with suppress(InputError):
            existing = SavedModel.open(out)
            if existing.stored_calibration and existing.has_weights_of(model):
                return
    raise InputError(f"{out}: exists, and is no calibrated copy of this model. It stays intact. Name a new file.")


def _one_of_each_picture(listing: Listing) -> list[LabelledPhoto]:
    """Copies are no further evidence. Counting them would shrink the safety margin."""
    signatures = signatures_of([sample.photo for sample in listing.samples])
    _, firsts = np.unique(copy_groups(signatures), return_index=True)
    if copies := len(listing.samples) - len(firsts):
        tell(f"Left out {copies} photos that are copies of other held-out ones.")
    return [listing.samples[index] for index in sorted(firsts)]
