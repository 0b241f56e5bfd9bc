"""Exports a model: distils it, writes the graph, checks it, and calibrates it anew."""

import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import onnx
import torch

from mmfood.answers.calibration import DEFAULT_COVERAGE, Calibration
from mmfood.answers.card import Agreement, ModelCard, TrainingData
from mmfood.answers.estimator import Estimator
from mmfood.answers.exported import ExportedEstimator, is_exported
from mmfood.answers.framing import Framing
from mmfood.answers.inputs import find_photos
from mmfood.answers.settings import Sampling, SamplingOptions
from mmfood.apis.calibrating import add_familiarity, calibration_of, enough_to_calibrate
from mmfood.apis.opening import task_of
from mmfood.data.duplicates import signatures_of
from mmfood.data.photos import read_photo
from mmfood.data.samples import Listing
from mmfood.errors import InputError
from mmfood.export import check, graph
from mmfood.export.classifier import OnePassClassifier
from mmfood.export.photos import ExportPhotos, data_root_of, read_data
from mmfood.export.quantising import quantise
from mmfood.export.segmenter import OnePassSegmenter, needs_a_student
from mmfood.files import PathLike, write_file
from mmfood.runtime.devices import default_device
from mmfood.runtime.estimator import TorchEstimator
from mmfood.runtime.exported import ExportedFile, with_metadata
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.seen import signatures_seen
from mmfood.runtime.terminal import tell, warn
from mmfood.runtime.vetting import vetted_model, vetted_steps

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
    task, framing = task_of(model), Framing.of(model.card().preprocessing, model.name)
    root = data_root or data_root_of(model)
    training, held_out = _read(model, root, ann_format, is_named=bool(data_root))
    is_learning = int8 or (task.has_masks and needs_a_student(model) and sampling.get("mc_samples") != 0)
    found = ExportPhotos.choose(list(find_photos(photos).values()) or training, held_out, is_learning, views)
    range_photos = found.to_learn_from()[:_RANGE_PHOTOS] if int8 else []
    calibrate = _plan_calibration(model.card(), found, risk)
    if calibrate and root and held_out:
        add_familiarity(model, root, ann_format, held_out)

    with task.scope():
        traced, card, reference = _trace(model, framing, found, sampling)
        record = model.first.record | {"model": vetted_model(model.first.record["model"], model.name)}

    with tempfile.TemporaryDirectory() as scratch:

        def opened(content: onnx.ModelProto) -> ExportedEstimator:
            write_file(path := Path(scratch, "model.onnx"), with_metadata(content, card, record))
            return ExportedEstimator(path, device="cpu")

        exported = opened(traced)
        agreement = reference.agreement_of(exported)
        _require_agreement(agreement, out, "More photos, or more --views, may help.")
        if int8:
            tell("Quantising.")
            with graph.quietly():
                traced = quantise(traced, [framing(read_photo(path)) for path in range_photos], Path(scratch))
            exported = opened(traced)
            agreement = replace(reference.agreement_of(exported), float_errors=agreement.errors)
            _require_agreement(agreement, out, "It passes without --int8.")
        card = replace(card, agreement=agreement, calibration=calibrate(exported) if calibrate else None)
    graph.forget_origins(traced)
    write_file(out, with_metadata(traced, card, record))
    return card


def _trace(
    model: SavedModel, framing: Framing, photos: ExportPhotos, options: SamplingOptions
) -> tuple[onnx.ModelProto, ModelCard, check.Reference]:
    """The graph, its card, and what to check it against. Call it inside the task's scope."""
    task, stored = task_of(model), model.card()
    steps = vetted_steps(stored.preprocessing.steps, model.name)
    card = replace(
        stored,
        calibration=None,
        preprocessing=replace(stored.preprocessing, steps=steps),
        trained_on=_all_seen(model, photos.learning),
    )
    # A GPU draws other masks, and a classifier's file holds those of the CPU.
    networks = model.build(default_device() if task.has_masks else torch.device("cpu"))

    def sampler_with(sampling: Sampling) -> TorchEstimator:
        return task.estimator(networks, replace(card, sampling=sampling))

    sampler, yardstick = sampler_with(card.sampling.changed(**options)), None
    in_float32 = sampler.card.sampling.changed(precision="float32")
    if in_float32.mc_samples:
        few = sampler.card.sampling.changed(mc_samples=check.YARDSTICK_SAMPLES, stratified=False)
        yardstick = sampler_with(few.changed(seed=few.seed + 1))
    else:  # Without sampling noise, bfloat16's rounding would be all the error.
        sampler = sampler_with(in_float32)
    sampler.announce()
    one_pass = _ONE_PASS[task.name](networks, sampler.card, photos)
    reference = check.Reference(photos.to_check_on(), sampler, yardstick)
    tell("Writing the graph.")
    for network in networks:
        network.cpu()  # Only a model's own method also moves its preprocessor.
    return graph.trace(one_pass, framing, model.name), replace(card, sampling=in_float32), reference


def _read(
    model: SavedModel, root: PathLike | None, ann_format: str | None, is_named: bool
) -> tuple[list[Path], Listing | None]:
    """Data that the user didn't name may have changed since training, and may not be needed at all."""
    try:
        return read_data(model, root, ann_format) if root else ([], None)
    except InputError as error:
        if is_named:
            raise
        warn(f"The model's training data is left unused: {error}")
        return [], None


def _all_seen(model: SavedModel, learned_from: list[Path]) -> TrainingData:
    """Every member's photos and the export's own, so that `test` and `calibrate` leave them all out."""
    seen = [own for member in model.checkpoints if (own := signatures_seen(member.record)) is not None]
    signatures = np.unique(np.concatenate([*seen, signatures_of(learned_from)]), axis=0) if seen else None
    return replace(model.card().trained_on, signatures=signatures)


def _plan_calibration(
    stored: ModelCard, photos: ExportPhotos, risk: float | None
) -> Callable[[Estimator], Calibration] | None:
    """What calibrates the file. The teacher's calibration lends only its settings, since it holds for other numbers."""
    earlier, held_out = stored.calibration, photos.held_out
    region, coverage = (earlier.region, earlier.coverage) if earlier else ("all", DEFAULT_COVERAGE)
    wanted = earlier.risk if earlier and risk is None else risk
    if wanted is None:
        return None
    try:
        if not held_out:
            raise InputError(
                "a calibration needs labelled photos that the model never saw. Name them with --data-root."
            )
        samples = enough_to_calibrate(held_out, wanted, coverage)
    except InputError as error:
        if risk is not None:
            raise
        warn(f"The file won't be calibrated, since {error}")
        return None
    return lambda estimator: calibration_of(estimator, samples, held_out.classes, wanted, region, coverage)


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
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"{out.parent}: can't be written to. Choose another --out.")
    if out.exists():
        with suppress(InputError):
            ExportedFile(out)
            return
        raise InputError(f"{out}: exists, and is not one of mmfood's exports. It stays intact. Name a new file.")
