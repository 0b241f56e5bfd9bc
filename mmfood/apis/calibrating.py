"""Calibrates a checkpoint on held-out photos, and stores the result in a copy of it."""

from pathlib import Path
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from tqdm import tqdm

from mmfood.apis.checkpoints import Trained
from mmfood.apis.inferencer import Inferencer, pack_calibration
from mmfood.apis.plugins import plugin_scope
from mmfood.apis.vetting import registered
from mmfood.data.folders import data_folder
from mmfood.data.photos import read_photo
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike, atomic_write
from mmfood.runtime.datasets import ListedDataset
from mmfood.runtime.record import RECORD_KEY, require_same_classes
from mmfood.uncertainty.calibration import Calibration, fit_calibration, require_enough


def held_out_split(
    trained: Trained, data_root: PathLike, ann_format: str | None = None, split: str | None = None
) -> Any:
    """The checked listing of `split`: by default val, or test where the data has no val."""
    with plugin_scope(trained.scope):
        options = trained.dataset_config(data_root, ann_format)
        kind = registered(DATASETS, options.pop("type"))
        if not (isinstance(kind, type) and issubclass(kind, ListedDataset)):
            raise InputError(f"{trained.path}: was trained on a kind of dataset that `calibrate` can't read.")
        split = split or ("val" if kind.has_split(data_folder(str(data_root)), "val") else "test")
        listing = kind(split=split, strict=False, lazy_init=True, **options).listing
    require_same_classes(trained.path, trained.classes, listing.classes)
    raise_problems(kind.check({"held out": listing})[0])
    return listing


def calibrate(
    checkpoint: PathLike,
    data_root: PathLike,
    risk: float,
    out: PathLike,
    region: str = "all",
    coverage: float = 0.9,
    ann_format: str | None = None,
    split: str | None = None,
    **options: Any,
) -> Calibration:
    """Write a calibrated copy of the checkpoint to `out`.

    Args:
        risk: The bound on the expected share of a photo's pixels, or of photos, answered wrongly.
        region: 'food' counts only the pixels that are annotated as food.
        coverage: The expected share of a photo's foods whose true area lies in its interval.
        options: Those of `Inferencer`.
    """
    trained = Trained.open(checkpoint)
    if Path(out).is_dir() or (Path(out).exists() and Path(out).samefile(trained.path)):
        raise InputError(f"{out}: --out must name a new file, so that the original checkpoint stays intact.")
    if region not in ("all", "food"):
        raise InputError(f"region={region!r} is unknown. Use 'all' or 'food'.")
    trained.record.pop("calibration", None)
    listing = held_out_split(trained, data_root, ann_format, split)
    require_enough(len(listing.samples), risk, coverage)
    print_log(f"Calibrating on the {len(listing.samples)} photos of {listing.folder}.", "current")
    inferencer = Inferencer(trained, **options)
    predictor, evidence = inferencer.predictor, []
    for sample in tqdm(listing.samples, "Calibrating", unit="photo"):
        (output,) = predictor.infer([inferencer.pack(read_photo(sample.photo, getattr(sample, "upright", True)))])
        evidence.append(predictor.evidence(output, sample, region))
    calibration = fit_calibration(evidence, risk, region, coverage, predictor.settings)
    record = dict(trained.record, calibration=pack_calibration(calibration))
    with atomic_write(out) as file:
        torch.save(trained.content | {RECORD_KEY: record}, file)
    return calibration
