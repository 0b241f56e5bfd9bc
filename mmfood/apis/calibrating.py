"""Calibrates a model on held-out photos, and stores the result in a copy of it."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.logging import print_log
from tqdm import tqdm
from typing_extensions import Unpack

from mmfood.answers.calibration import REGIONS, Calibration, fit_calibration, require_enough
from mmfood.answers.evidence import gather_evidence
from mmfood.answers.settings import SamplingOptions
from mmfood.apis.opening import open_estimator, task_of
from mmfood.apis.splits import held_out_split
from mmfood.data.duplicates import copy_groups, signatures_of
from mmfood.data.photos import read_photo
from mmfood.data.samples import LabelledPhoto, Listing
from mmfood.data.splits import MissingSplit
from mmfood.errors import InputError
from mmfood.files import PathLike, write_file
from mmfood.runtime.record import stored_familiarity
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.weights import checkpoint_bytes


def calibrate(
    checkpoint: ModelSource,
    data_root: PathLike,
    risk: float,
    out: PathLike,
    region: str = "all",
    coverage: float = 0.9,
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
    samples = _one_of_each_picture(listing)
    kind = "held-out photos" if len(samples) == len(listing.samples) else "held-out photos that are no copies"
    require_enough(len(samples), risk, coverage, kind)
    print_log(f"Calibrating on {len(samples)} photos of {listing.folder}.", "current")

    _add_familiarity(model, data_root, ann_format, listing)
    estimator = open_estimator(model, sampling, device, chunk_size)
    estimates = estimator(read_photo(sample.photo) for sample in samples)
    evidence = [
        gather_evidence(estimate, sample.truth(listing.classes), region, estimator.card)
        for sample, estimate in zip(tqdm(samples, "Calibrating", unit="photo"), estimates, strict=True)
    ]
    calibration = fit_calibration(evidence, risk, region, coverage)
    calibration = replace(calibration, sampling=estimator.card.sampling, preprocessing=model.card().preprocessing)
    write_file(out, checkpoint_bytes(model.calibrated(calibration)))
    return calibration


def _add_familiarity(model: SavedModel, data_root: PathLike, ann_format: str | None, held_out: Listing) -> None:
    """Give a checkpoint that can't tell unknown food yet the servings of the data's train split to go by."""

    def training_photos() -> Listing | None:
        with suppress(MissingSplit):
            listing = held_out_split(model, data_root, ann_format, "train")
            taken = {sample.photo for sample in held_out.samples}
            listing.samples = [sample for sample in listing.samples if sample.photo not in taken]
            if listing.samples:
                return listing
        print_log(f"{data_root}: has no train split, so the copy won't tell unknown food.", "current", logging.WARNING)
        return None

    task = task_of(model)
    if "familiarity" not in model.first.record:
        with task.scope():
            if familiarity := task.familiarity(model.first, training_photos):
                model.first.record["familiarity"] = stored_familiarity(familiarity)


def _require_free(out: Path, model: SavedModel) -> None:
    """Only an earlier calibration of the very same weights may be replaced."""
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
        print_log(f"Left out {copies} photos that are copies of other held-out ones.", "current")
    return [listing.samples[index] for index in sorted(firsts)]
