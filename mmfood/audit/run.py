"""Runs an audit: samples each photo that isn't done yet, then ranks them all."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack, cast

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dist import get_dist_info, is_main_process
from tqdm import tqdm

from mmfood.answers.estimate import SegmentationEstimate
from mmfood.answers.settings import Sampling, SamplingOptions
from mmfood.audit import faults, measures
from mmfood.audit.examination import Examination, picture_files
from mmfood.audit.models import HEADS_FILE, AuditModel, CheckpointModel, FoldModels
from mmfood.audit.review_page import AuditResults, RankedPhoto, write_results
from mmfood.audit.split import AuditedSplit
from mmfood.audit.state import AuditState, state_file
from mmfood.audit.trusted import Lesson, TrustedPhotos
from mmfood.data import prelabels
from mmfood.data.annotations import MaskFile
from mmfood.data.classes import class_list_text
from mmfood.data.samples import Sample
from mmfood.errors import InputError
from mmfood.files import PathLike, digest
from mmfood.report.folder import OutputFolder
from mmfood.report.writer import BackgroundWriter
from mmfood.runtime.processes import JoinedTeam, wait_for_all
from mmfood.runtime.runner import join_processes_of
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.task import task_for
from mmfood.runtime.terminal import tell
from mmfood.runtime.work_dirs import last_checkpoint
from mmfood.seg import TASK

Observer = Callable[[str, SegmentationEstimate, np.ndarray], None]
_OUTPUT_NAMES = (
    "state",
    "panels",
    "suggested",
    "ranking.csv",
    "audit.json",
    "report.html",
    "classes.txt",
    *prelabels.OUTPUT_NAMES,
)


def audit(
    cfg: Config,
    out: PathLike,
    checkpoint: ModelSource | None = None,
    folds: int | None = None,
    split: str = "train",
    clean_root: PathLike | None = None,
    lambda_: float = 0.1,
    observe: Observer | None = None,
    save_as: str | None = None,
    chunk_size: int | None = None,
    trusted: PathLike | None = None,
    **sampling: Unpack[SamplingOptions],
) -> AuditResults:
    """Rank a split's photos, worst annotation first. Under torchrun, only the first process gets the results.

    Args:
        checkpoint: By default, and without `folds`, the chosen one of the config's work directory.
        folds: Train that many small models instead, so that no photo is judged by one that saw it.
        clean_root: A better annotation of the same photos, to judge the measures by.
        lambda_: A pixel is uncertain when its entropy passes this share of ln(classes).
        observe: Called with the name, the estimate and the labels [H, W] of each photo as it is sampled.
        save_as: 'labelme' or 'coco' also writes the suggested masks as outlines.
        trusted: A folder of a few corrected photos, to learn the masks' habitual mistakes from. They aren't ranked.
        chunk_size, sampling: As for `Inferencer`.
    """
    cfg, options = copy.deepcopy(cfg), Sampling().changed(**sampling)
    measures.lambda_step(lambda_)
    prelabels.check_format(save_as)
    if not task_for(cfg.get("default_scope")).has_masks:
        raise InputError(f"{cfg.filename}: the audit ranks segmentation masks, and this is no segmenter's config.")
    if folds and checkpoint:
        raise InputError("--folds trains models that never saw the photos, so it takes no CHECKPOINT. Drop one.")
    if not (folds or checkpoint or last_checkpoint(cfg.work_dir)):
        raise InputError(f"{cfg.work_dir}: holds no checkpoint. Name one, or audit without one by --folds 5.")
    join_processes_of(cfg)
    folder = OutputFolder(out, "audit", _OUTPUT_NAMES, resumes=True)
    saved = None if folds else SavedModel.open(checkpoint or cfg.work_dir)
    with TASK.scope(), torch.random.fork_rng([]):
        photos = AuditedSplit(cfg, split, saved.first if saved else None)
        true_errors = photos.true_errors(clean_root) if clean_root else None
        trusted_photos = TrustedPhotos(trusted, photos) if trusted else None
        model: AuditModel
        if saved:
            model = CheckpointModel(cfg, photos, saved, options, chunk_size)
        else:
            model = FoldModels(cfg, photos, folds or 0, options, chunk_size)
        lesson = Lesson(trusted_photos, photos, model) if trusted_photos else None
        _sample_missing(photos, lesson, model, folder, observe)
    if not is_main_process():
        return AuditResults(ranking=[], comparison=[])

    classes, ranked = _classes(photos, lesson), [photos.samples[index] for index in _to_rank(photos, lesson)]
    ranking = _rank(photos, lesson, AuditState(folder), lambda_, true_errors)
    settings = {
        "data": str(photos.listing.folder),
        "checkpoint": saved and saved.name,
        "folds": folds,
        "lambda": lambda_,
        "trusted": trusted and str(trusted),
    }
    results = write_results(folder, ranking, settings)
    folder.write("classes.txt", class_list_text(classes))
    if save_as:
        _outline_suggestions(folder, ranked, classes, save_as)
    kept = [file for sample in ranked for file in (state_file(sample.name), *picture_files(sample.name))]
    folder.finish(settings, keep=[HEADS_FILE, *kept])
    return results


def _classes(photos: AuditedSplit, lesson: Lesson | None) -> tuple[str, ...]:
    return lesson.trusted.classes if lesson else photos.classes


def _to_rank(photos: AuditedSplit, lesson: Lesson | None) -> list[int]:
    left_out = set(lesson.trusted.originals.values()) if lesson else set()
    return [index for index in range(len(photos.samples)) if index not in left_out]


def _sample_missing(
    photos: AuditedSplit, lesson: Lesson | None, model: AuditModel, folder: OutputFolder, observe: Observer | None
) -> None:
    state, names = AuditState(folder), [sample.name for sample in photos.samples]
    setup = digest(model.key, photos.steps, photos.classes)
    if lesson:
        setup = digest(setup, lesson.trusted.key)
    keys = [digest(setup, fingerprint) for fingerprint in photos.fingerprints]
    wanted = _to_rank(photos, lesson)
    missing = [index for index in wanted if not state.load(names[index], keys[index])]
    changed = sum(state.load(names[index]) is not None for index in missing)
    if changed or len(missing) < len(wanted):
        reason = f" {changed} are redone, since their annotation or the audit's setup changed." if changed else ""
        tell(f"{len(wanted) - len(missing)} of {len(wanted)} photos are done already.{reason}")
    # This waits for all processes, so that each has listed the unfinished photos before any finishes one.
    JoinedTeam().begin(folder)
    if missing or lesson:
        model.prepare(folder)
    if lesson:
        lesson.learn()
    rank, processes = get_dist_info()
    with BackgroundWriter() as writer:
        for index in tqdm(missing[rank::processes], "Auditing", unit="photo", disable=rank > 0 or not missing):
            examination = Examination(photos, index, model, lesson)
            if observe:
                observe(names[index], examination.estimate, examination.labels)
            # In this order, so that a photo counts as done only once its pictures exist.
            writer.submit(partial(examination.save_pictures, folder, _classes(photos, lesson)))
            writer.submit(partial(state.save, names[index], keys[index], examination.findings()))
    wait_for_all()


def _outline_suggestions(
    folder: OutputFolder, samples: Sequence[Sample], classes: tuple[str, ...], save_as: str
) -> None:
    writer = prelabels.OutlineWriter(save_as, folder.path, classes, folder.write)
    for sample in tqdm(samples, "Outlining", unit="photo", delay=1):
        _, mask_file = picture_files(sample.name)
        if (folder.path / mask_file).exists():  # The user may have moved it into the dataset.
            suggested = replace(sample, annotation=MaskFile(folder.path / mask_file))
            writer.add(sample.name, sample.photo, suggested.truth(classes))
    writer.finish(writer.waiting)


def _rank(
    photos: AuditedSplit,
    lesson: Lesson | None,
    state: AuditState,
    lambda_: float,
    true_errors: Mapping[str, float] | None,
) -> Sequence[RankedPhoto]:
    examined = []
    for index in _to_rank(photos, lesson):
        sample = photos.samples[index]
        findings = state.load(sample.name)
        assert findings is not None
        row = measures.at_lambda(findings["measures"], lambda_)
        row.update(image=sample.name, photo=sample.photo, version=photos.fingerprints[index])
        if true_errors:
            row.update(true_error=true_errors.get(sample.name))
        examined.append((row, findings["suspects"], findings["habits"]))
    tallies = [tally for _, tally, _ in examined]
    judge = faults.Judge(tallies, _classes(photos, lesson), lesson.false_alarms if lesson else ())
    # Trusted photos bring many scores down to 0. The model's disputes still order those.
    examined.sort(key=lambda photo: (-judge.of_disputes(photo[1])["score"], photo[0]["image"]))
    ranking = [cast(RankedPhoto, row | judge(tally, habits)) for row, tally, habits in examined]
    return sorted(ranking, key=lambda row: -row["score"])
