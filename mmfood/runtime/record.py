"""The plain data that travels with the weights, and where a run keeps its checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.runner import Runner

import mmfood
from mmfood.errors import InputError, abridge
from mmfood.files import PathLike
from mmfood.runtime.config import dataset_configs
from mmfood.runtime.weights import misfits, to_plain, weights_of

FORMAT_VERSION = 1
RECORD_KEY = "mmfood"


def make_record(runner: Runner) -> dict[str, Any]:
    """What is needed to use the weights without their config file."""
    datasets = dict(dataset_configs(runner.cfg))
    dataset = datasets.get("test") or datasets.get("val") or {}
    return to_plain(
        dict(
            format_version=FORMAT_VERSION,
            mmfood_version=mmfood.__version__,
            scope=runner.cfg.get("default_scope"),
            model={"data_preprocessor": runner.cfg.get("data_preprocessor"), **runner.cfg.get("model", {})},
            pipeline=dataset.get("pipeline"),
            dataset={key: value for key, value in dataset.items() if key != "pipeline"},
            metainfo=getattr(runner.train_dataloader.dataset, "metainfo", {}),
            run=runner.timestamp,
            max_iters=runner.max_iters,
        )
    )


def record_of(checkpoint: Mapping[str, Any], source: PathLike) -> dict[str, Any]:
    """The checkpoint's record, which is empty for one that mmfood didn't write."""
    record = checkpoint.get(RECORD_KEY, {})
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{source}: written by mmfood {record.get('mmfood_version')}. Upgrade to open it.")
    return record


def classes_of(checkpoint: Mapping[str, Any]) -> list[str]:
    meta = checkpoint.get("meta") or {}
    return list((meta.get("dataset_meta") or {}).get("classes") or meta.get("CLASSES") or [])


def require_same_classes(source: PathLike, trained: Sequence[str], given: Sequence[str]) -> None:
    if trained and given and list(trained) != list(given):
        differences = [
            f"id {i} is {a!r}, not {b!r}" for i, (a, b) in enumerate(zip(trained, given, strict=False)) if a != b
        ]
        raise InputError(
            f"{source}: its {len(trained)} classes are not the data's {len(given)}"
            f"{f' ({abridge(differences, 3)})' if differences else ''}. Use data with the classes it was "
            "trained on, or fine-tune it with load_from."
        )


def require_fit(source: PathLike, checkpoint: Mapping[str, Any], model: torch.nn.Module) -> None:
    """Stop on weights that don't fit, which mmengine would only log."""
    faults = misfits(weights_of(checkpoint), model)
    if faults := [fault for fault in faults if not fault.startswith("auxiliary_head")]:
        raise InputError(f"{source}: doesn't fit this model: {abridge(faults, 3)}. Use the config that trained it.")


def last_checkpoint(work_dir: PathLike) -> Path | None:
    """The checkpoint that `last_checkpoint` names, also after the folder was moved."""
    pointer = Path(work_dir, "last_checkpoint")
    if not pointer.is_file():
        return None
    named = Path(pointer.read_text(encoding="utf-8").strip())
    return Path(work_dir, named.name) if Path(work_dir, named.name).is_file() else named


def newest_run(parent: PathLike = "work_dirs") -> Path:
    pointers = list(Path(parent).glob("*/last_checkpoint"))
    if not pointers:
        raise InputError(f"{parent}/ holds no trained run. Train first, or name a CONFIG and a CHECKPOINT.")
    return max(pointers, key=lambda pointer: pointer.stat().st_mtime_ns).parent
