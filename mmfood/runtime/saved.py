"""A model on disk: a checkpoint, several that answer together, or an exported file. Opening runs no code from them."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from mmengine.config import ConfigDict
from mmengine.model import BaseModel, revert_sync_batchnorm
from mmengine.registry import MODELS

import mmfood
from mmfood import shipped
from mmfood.answers.calibration import Calibration
from mmfood.answers.card import ModelCard
from mmfood.answers.exported import is_exported
from mmfood.errors import InputError, abridge
from mmfood.files import PathLike
from mmfood.runtime.agreement import pipeline_differences, require_fit
from mmfood.runtime.components import building
from mmfood.runtime.devices import with_fast_layout
from mmfood.runtime.exported import ExportedFile
from mmfood.runtime.record import (
    FORMAT_VERSION,
    RECORD_KEY,
    Metainfo,
    Record,
    has_same_outputs,
    make_card,
    metainfo_of,
    record_of,
    with_familiarity,
)
from mmfood.runtime.vetting import vetted_model
from mmfood.runtime.weights import Content, checkpoint_bytes, not_finite, read_checkpoint, weights_of
from mmfood.runtime.work_dirs import chosen_checkpoint

_ONLY_FOR_RESUMING = ("optimizer", "param_schedulers", "message_hub")
_MEMBERS_KEY = "members"
MAX_MEMBERS = 32


@dataclass(frozen=True)
class Checkpoint:
    """One network's weights, and what was stored with them."""

    path: Path
    content: Content
    record: Record

    @property
    def metainfo(self) -> Metainfo:
        return metainfo_of(self.content)

    def require_record(self) -> Record:
        if not self.record.get("pipeline") or not self.metainfo.get("classes"):
            raise InputError(
                f"{self.path}: lacks the model's config and preprocessing, which `mmfood train` stores. Use "
                "`mmfood test CONFIG CHECKPOINT` for it."
            )
        return self.record

    def build(self, device: torch.device, config: ConfigDict | None = None) -> BaseModel:
        """The network with these weights, from `config` or else from its own. Call it inside the task's scope."""
        if is_exported(self.path):
            raise InputError(
                f"{self.path}: an exported file serves `predict`, `test` and `calibrate`. Use its checkpoint."
            )
        if config is None:
            config = ConfigDict(vetted_model(self.require_record()["model"], self.path))
        with building("the model"), torch.random.fork_rng([]):  # Building draws initial weights.
            model = MODELS.build(copy.deepcopy(config))
        require_fit(self.path, self.content, model)
        model.load_state_dict(weights_of(self.content), strict=False)
        if damaged := not_finite(model):
            raise InputError(
                f"{self.path}: its training diverged, so {abridge(damaged, 1)} hold values that are not finite. "
                "Use an earlier checkpoint, or train again with a lower learning rate."
            )
        return with_fast_layout(revert_sync_batchnorm(model)).to(device).eval()


@dataclass(frozen=True)
class SavedModel:
    paths: tuple[Path, ...]
    checkpoints: tuple[Checkpoint, ...]
    stored_calibration: dict[str, object] | None
    exported: ExportedFile | None = None
    """If it is one, its only checkpoint has a record and no weights."""

    @classmethod
    def open(cls, sources: ModelSource) -> SavedModel:
        """Open a checkpoint, the chosen one of a work directory, a shipped model by its name, or a list of these."""
        if isinstance(sources, SavedModel):
            return sources
        given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
        if not 1 <= len(given) <= MAX_MEMBERS:
            raise InputError(f"{len(given)} checkpoints were named. Name from 1 to {MAX_MEMBERS}.")
        paths = tuple(map(_file_of, given))
        if any(map(is_exported, paths)):
            return cls._open_exported(paths)
        checkpoints, calibrations = [], []
        for path in paths:
            content = read_checkpoint(path)
            calibrations.append(record_of(content, path).get("calibration"))
            for member in content.get(_MEMBERS_KEY, [content]):
                kept = {key: value for key, value in member.items() if key not in _ONLY_FOR_RESUMING}
                checkpoints.append(Checkpoint(path, kept, record_of(kept, path)))
        for other in checkpoints[1:]:
            _require_alike(checkpoints[0], other)
        # A member's own calibration says nothing about an ensemble.
        return cls(paths, tuple(checkpoints), calibrations[0] if len(paths) == 1 else None)

    @classmethod
    def _open_exported(cls, paths: tuple[Path, ...]) -> SavedModel:
        if len(paths) > 1:
            raise InputError(f"{abridge(paths)}: an exported file joins no ensemble. Export the checkpoints together.")
        exported = ExportedFile(paths[0])
        content = dict(meta=dict(dataset_meta=exported.record.get("metainfo")))
        calibration = exported.card.calibration.to_dict() if exported.card.calibration else None
        return cls(paths, (Checkpoint(paths[0], content, exported.record),), calibration, exported)

    @property
    def first(self) -> Checkpoint:
        return self.checkpoints[0]

    @property
    def name(self) -> str:
        return " + ".join(path.stem if path.parent == shipped.MODEL_DIR else str(path) for path in self.paths)

    @property
    def work_dir(self) -> Path:
        """Where its results go by default."""
        folder = self.first.path.parent
        return Path("work_dirs") if folder == shipped.MODEL_DIR else folder

    @property
    def tells_unknown_servings(self) -> bool:
        return bool(self.exported.card.familiarity if self.exported else self.first.record.get("familiarity"))

    def build(self, device: torch.device, config: ConfigDict | None = None) -> list[BaseModel]:
        """The networks. `config` describes the first, and any other that doesn't describe itself."""
        return [
            member.build(device, config if member is self.first or not member.record else None)
            for member in self.checkpoints
        ]

    def card(self) -> ModelCard:
        """The card as stored. Its sampling is that of its calibration, if it has one."""
        if self.exported:
            return self.exported.card
        record = self.first.require_record()
        card = make_card(self.first.metainfo, record["pipeline"], record["model"], record.get("training"))
        card = with_familiarity(card, record)
        if not self.stored_calibration:
            return card
        dataset = record.get("dataset", ConfigDict())
        # Version 1 was fitted on photos as they were annotated, and these annotate the stored pixels.
        upright = dataset.get("upright", True) and dataset.get("type") != "UNIMIB2016Dataset"
        as_trained = replace(card.preprocessing, upright=upright)
        calibration = Calibration.from_dict(self.stored_calibration, as_trained, self.name)
        return replace(card, sampling=calibration.sampling, calibration=calibration)

    def calibrated(self, calibration: Calibration) -> bytes:
        """The content of one file that holds this model and the calibration."""
        if self.exported:
            return self.exported.calibrated(calibration)
        stored = calibration.to_dict() | dict(references=torch.from_numpy(calibration.references))
        members = [_with_record(checkpoint) for checkpoint in self.checkpoints]
        content: Content = members[0] if len(members) == 1 else {_MEMBERS_KEY: members, RECORD_KEY: {}}
        content[RECORD_KEY].update(format_version=FORMAT_VERSION, mmfood_version=mmfood.__version__, calibration=stored)
        return checkpoint_bytes(content)

    def has_weights_of(self, other: SavedModel) -> bool:
        if self.exported or other.exported:
            return bool(self.exported and other.exported and self.exported.graph.graph == other.exported.graph.graph)
        mine, theirs = ([weights_of(each.content) for each in model.checkpoints] for model in (self, other))
        return len(mine) == len(theirs) and all(
            ours.keys() == others.keys() and all(torch.equal(ours[key], others[key]) for key in ours)
            for ours, others in zip(mine, theirs, strict=True)
        )


ModelSource = PathLike | Sequence[PathLike] | SavedModel


def _file_of(source: PathLike) -> Path:
    return shipped.model(source) or (chosen_checkpoint(source) if Path(source).is_dir() else Path(source))


def _with_record(checkpoint: Checkpoint) -> Content:
    record = copy.copy(checkpoint.record)
    record.pop("calibration", None)
    record["format_version"] = FORMAT_VERSION
    return checkpoint.content | {RECORD_KEY: record}


def _require_alike(first: Checkpoint, other: Checkpoint) -> None:
    found = [] if has_same_outputs(first.metainfo, other.metainfo) else ["their classes differ"]
    if other.record.get("pipeline"):
        found += pipeline_differences(first.record, other.record["pipeline"])
    if found:
        raise InputError(
            f"{other.path}: can't answer together with {first.path}: {'; '.join(found[:3])}. The members of an "
            "ensemble need the same classes and the same input size."
        )
