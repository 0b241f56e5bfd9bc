"""Runs an audit: samples each photo that isn't done yet, then ranks them all."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dist import barrier, get_dist_info, is_main_process
from mmengine.logging import print_log
from tqdm import tqdm

from mmfood.apis.checkpoints import Trained
from mmfood.apis.plugins import plugin_scope
from mmfood.audit import faults, measures
from mmfood.audit.examination import Examination
from mmfood.audit.review_page import write_results
from mmfood.audit.state import AuditState
from mmfood.audit.subject import Subject
from mmfood.errors import InputError
from mmfood.files import PathLike, digest
from mmfood.report.outputs import Background, claim_folder
from mmfood.runtime.record import last_checkpoint
from mmfood.runtime.weights import to_plain
from mmfood.uncertainty.moments import Posterior


def audit(
    cfg: Config,
    out: PathLike,
    checkpoint: PathLike | None = None,
    folds: int | None = None,
    split: str = "train",
    clean_root: PathLike | None = None,
    lambda_: float = 0.1,
    observe: Callable[[str, Posterior, np.ndarray], None] | None = None,
    **sampling: Any,
) -> dict[str, Any]:
    """Rank a split's photos, worst annotation first. Gives the `ranking` and, with `clean_root`, the `comparison`.

    Args:
        checkpoint: By default, and without `folds`, the last one in the config's work directory.
        folds: Train that many small models instead, so that no photo is judged by one that saw it.
        clean_root: A better annotation of the same photos, to judge the measures by.
        lambda_: A pixel is uncertain when its entropy passes this share of ln(classes).
        observe: Called with the name, the posterior and the labels [H, W] of each photo as it is sampled.
        sampling: Options of `MCSampler`, such as `samples`.
    """
    cfg = copy.deepcopy(cfg)
    measures.lambda_step(lambda_)
    if cfg.get("default_scope") != "mmseg":
        raise InputError(f"{cfg.filename}: the audit ranks segmentation masks, and this is no segmenter's config.")
    if folds and checkpoint:
        raise InputError("--folds trains models that never saw the photos, so it takes no CHECKPOINT. Drop one.")
    if not (folds or checkpoint or last_checkpoint(cfg.work_dir)):
        raise InputError(f"{cfg.work_dir}: holds no checkpoint. Name one, or audit without one by --folds 5.")
    trained = None if folds else Trained.open(checkpoint or cfg.work_dir)
    with plugin_scope("mmseg"), torch.random.fork_rng([]):
        from mmfood.audit.models import CheckpointModel, FoldModels

        subject = Subject(cfg, split, trained)
        true_errors = subject.true_errors(clean_root) if clean_root else None
        out = claim_folder(out)
        state = AuditState(out / "state")
        if trained:
            model: Any = CheckpointModel(cfg, subject, trained, sampling)
        else:
            model = FoldModels(cfg, subject, folds or 0, state.folder, sampling)
        setup = digest(model.key, to_plain(subject.steps), subject.classes)
        keys = [digest(setup, fingerprint) for fingerprint in subject.fingerprints]
        _sample_missing(subject, model, state, keys, out, observe)
    if not is_main_process():
        return {}
    rows, tallies = [], []
    for sample in subject.samples:
        entry = state.load(sample.name)
        assert entry is not None
        rows.append(dict(image=sample.name, **measures.at_lambda(entry["measures"], lambda_)))
        tallies.append(entry["suspects"])
    judge = faults.Judge(tallies, subject.classes)
    for row, tally in zip(rows, tallies, strict=True):
        row |= judge(tally) | (dict(true_error=true_errors.get(row["image"])) if true_errors else {})
    rows.sort(key=lambda row: (-row["score"], row["image"]))
    settings = dict(data=str(subject.listing.folder), checkpoint=trained and str(trained.path), folds=folds)
    return write_results(out, rows, settings | {"lambda": lambda_})


def _sample_missing(subject: Subject, model: Any, state: AuditState, keys: list[str], out: Path, observe: Any) -> None:
    names = [sample.name for sample in subject.samples]
    missing = [index for index, name in enumerate(names) if not state.load(name, keys[index])]
    changed = sum(state.load(names[index]) is not None for index in missing)
    if changed or len(missing) < len(names):
        reason = f" For {changed}, the annotation, the model or the settings changed." if changed else ""
        print_log(f"{len(names) - len(missing)} of {len(names)} photos are done already.{reason}", "current")
    barrier()  # Every process must see the same list before any shortens it.
    if missing:
        model.prepare()
    rank, processes = get_dist_info()
    writer = Background()
    for index in tqdm(missing[rank::processes], "Auditing", unit="photo", disable=rank > 0 or not missing):
        examination = Examination(subject, index, model.sampler_for(index))
        if observe:
            observe(names[index], examination.posterior, examination.labels)
        # In this order, so that a photo counts as done only once its pictures exist.
        writer.submit(examination.save_pictures, out)
        writer.submit(state.save, names[index], keys[index], examination.findings())
    writer.finish()
    barrier()
