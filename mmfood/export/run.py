"""Exports a model: distils it, writes the graph, checks it, and calibrates it anew."""

import logging
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from mmengine.logging import print_log
from tqdm import tqdm
from typing_extensions import Unpack

from mmfood.answers.calibration import DEFAULT_COVERAGE, Calibration
from mmfood.answers.card import Agreement, ModelCard
from mmfood.answers.estimator import Estimator
from mmfood.answers.exported import ExportedEstimator, is_exported
from mmfood.answers.framing import Framing
from mmfood.answers.settings import SamplingOptions
from mmfood.apis.calibrating import calibration_of, enough_to_calibrate
from mmfood.apis.opening import task_of
from mmfood.data.photos import read_photo
from mmfood.errors import InputError
from mmfood.export import check, graph
from mmfood.export.classifier import OnePassClassifier
from mmfood.export.photos import ExportPhotos
from mmfood.export.quantising import quantise
from mmfood.export.segmenter import OnePassSegmenter
from mmfood.files import PathLike, write_file
from mmfood.runtime.devices import default_device
from mmfood.runtime.exported import ExportedFile, with_metadata
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.vetting import vetted_steps

VIEWS = 800
_ONE_PASS = dict(mmseg=OnePassSegmenter, mmpretrain=OnePassClassifier)
_RANGE_PHOTOS = 32


def export(
    checkpoint: ModelSource,
    out: PathLike,
    data_root: PathLike | None = None,
    ann_format: str | None = None,
    photos: Iterable[PathLike] = (),
    risk: float | None = None,
    int8: bool = False,
    views: int = VIEWS,
    **sampling: Unpack[SamplingOptions],
) -> ModelCard:
    """Write one ONNX file that answers as the model's sampler does, and give its card.

    Args:
        data_root: Its train split is learned from, and its held-out one checks and calibrates the file. By default,
            the data that the model was trained on.
        photos: Files and folders to learn from instead. They need no labels.
        risk: As for `calibrate`. By default that of the model's own calibration, if it has one.
        views: How many changed copies of the photos the student sees.
        sampling: As for `Inferencer`. They describe the sampler that the file stands in for.
    """
    model = SavedModel.open(checkpoint)
    _require_free(Path(out), model)
    task, stored, record = task_of(model), model.card(), model.first.record
    framing = Framing.of(stored.preprocessing, model.name)
    found = ExportPhotos.find(model, data_root, ann_format, photos, views)
    range_photos = found.to_learn_from()[:_RANGE_PHOTOS] if int8 else []
    calibrate = _plan_calibration(stored, found, risk)

    with task.scope():
        # A GPU draws other masks, and a classifier's file holds those of the CPU.
        networks = model.build(default_device() if task.has_masks else torch.device("cpu"))
        steps = vetted_steps(stored.preprocessing.steps, model.name)
        asked = replace(stored, calibration=None, preprocessing=replace(stored.preprocessing, steps=steps))
        sampler = task.estimator(networks, replace(asked, sampling=stored.sampling.changed(**sampling)))
        sampler.announce()
        card = sampler.card
        few = replace(card.sampling, mc_samples=check.YARDSTICK_SAMPLES, stratified=False, seed=card.sampling.seed + 1)
        yardstick = task.estimator(networks, replace(card, sampling=few)) if card.sampling.mc_samples else None
        one_pass = _ONE_PASS[task.name](networks, card, found)
        checked_on = found.to_check_on()
        references = list(sampler(tqdm(checked_on, "Sampling for the check", unit="photo")))
        sampling_errors = check.errors_between(yardstick(checked_on), references) if yardstick else {}
        print_log("Writing the graph.", "current")
        traced = graph.trace(one_pass, framing, model.name)

    with tempfile.TemporaryDirectory() as scratch:

        def opened(content: onnx.ModelProto) -> ExportedEstimator:
            write_file(path := Path(scratch, "model.onnx"), with_metadata(content, card, record))
            return ExportedEstimator(path, device="cpu")

        exported = opened(traced)
        agreement = Agreement(len(checked_on), check.errors_between(exported(checked_on), references), sampling_errors)
        _require_agreement(agreement, out, "More photos, or more --views, may help.")
        if int8:
            print_log("Quantising.", "current")
            with graph.quietly():
                traced = quantise(traced, [framing(read_photo(path)) for path in range_photos], Path(scratch))
            exported = opened(traced)
            errors = check.errors_between(exported(checked_on), references)
            agreement = replace(agreement, errors=errors, float_errors=agreement.errors)
            _require_agreement(agreement, out, "It passes without --int8.")
        card = replace(card, agreement=agreement, calibration=calibrate(exported) if calibrate else None)
    graph.forget_origins(traced)
    write_file(out, with_metadata(traced, card, record))
    return card


def _plan_calibration(
    stored: ModelCard, photos: ExportPhotos, risk: float | None
) -> Callable[[Estimator], Calibration] | None:
    """What calibrates the file. The teacher's calibration lends only its settings, since it holds for other numbers."""
    earlier, held_out = stored.calibration, photos.held_out
    if risk is None and earlier and held_out:
        risk = earlier.risk
    if risk is None:
        if earlier:
            advice = "The file won't be calibrated: that needs held-out labelled photos, named with --data-root."
            print_log(advice, "current", logging.WARNING)
        return None
    if not held_out:
        raise InputError("--risk needs labelled photos that the model never saw. Name their data with --data-root.")
    region, coverage = (earlier.region, earlier.coverage) if earlier else ("all", DEFAULT_COVERAGE)
    samples = enough_to_calibrate(held_out, risk, coverage)
    return lambda estimator: calibration_of(estimator, samples, held_out.classes, risk, region, coverage)


def _require_agreement(agreement: Agreement, out: PathLike, advice: str) -> None:
    if failures := check.failures(agreement):
        raise InputError(
            f"{out}: was not written, as it lies too far from the sampler: {'; '.join(failures)}. {advice}"
        )


def _require_free(out: Path, model: SavedModel) -> None:
    """Only an earlier export may be replaced."""
    if model.exported:
        raise InputError(f"{model.name}: is exported already. Name its checkpoint.")
    if not is_exported(out):
        raise InputError(f"{out}: name a file that ends in .onnx, by which mmfood knows an exported model.")
    if out.exists():
        with suppress(InputError):
            ExportedFile(out)
            return
        raise InputError(f"{out}: exists, and is not one of mmfood's exports. It stays intact. Name a new file.")
