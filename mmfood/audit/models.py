"""Which model looks at which photo: one checkpoint for all, or a head for each fold."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmseg.models import EncoderDecoder
from torch import Tensor

from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import SegmentationEstimate
from mmfood.answers.settings import Sampling
from mmfood.audit import folds
from mmfood.audit.split import AuditedSplit
from mmfood.errors import InputError
from mmfood.files import digest, file_digest
from mmfood.report.folder import OutputFolder
from mmfood.runtime.agreement import model_differences, pipeline_differences, require_same_settings
from mmfood.runtime.devices import default_device, has_bfloat16
from mmfood.runtime.estimator import Packed
from mmfood.runtime.normalisation import settle_normalisation
from mmfood.runtime.processes import wait_for_all
from mmfood.runtime.record import Metainfo, make_card
from mmfood.runtime.saved import SavedModel
from mmfood.runtime.weights import checkpoint_bytes, read_checkpoint, to_plain
from mmfood.seg import TASK, MCSampler
from mmfood.seg.frozen import caching_features

HEADS_FILE = "state/heads.pth"
_FOLD_SAMPLES = 20
_MAX_FOLDS = 50


class AuditModel(Protocol):
    key: str
    """Names all that its answers depend on, beside the photo."""
    network: EncoderDecoder
    """One of its networks."""

    def prepare(self, folder: OutputFolder) -> None:
        """Do any slow work that sampling needs first."""

    def estimate(self, packed: Packed, photo: Path, index: int) -> SegmentationEstimate:
        """Of a photo that has this index in the split."""


def _estimate(sampler: MCSampler, packed: Packed, photo: Path) -> SegmentationEstimate:
    with caching_features([photo]):
        return sampler.estimate([packed])[0]


def _card(cfg: Config, split: AuditedSplit, sampling: Sampling) -> ModelCard:
    return replace(make_card(Metainfo(classes=split.classes), split.steps, cfg.model), sampling=sampling)


class CheckpointModel:
    """The paper's way: the model has seen the photos."""

    def __init__(
        self, cfg: Config, split: AuditedSplit, model: SavedModel, sampling: Sampling, chunk_size: int | None
    ) -> None:
        record = model.first.record
        TASK.fit_to_classes(cfg.model, Metainfo(classes=split.classes))
        settle_normalisation(cfg.model, record)
        networks = model.build(default_device(), cfg.model)
        require_same_settings(
            model.name, model_differences(record, cfg.model) + pipeline_differences(record, split.steps)
        )
        self._sampler = TASK.estimator(networks, _card(cfg, split, sampling), chunk_size)
        self._sampler.announce()
        self.network = networks[0]
        self.key = digest(*map(file_digest, model.paths), to_plain(cfg.model), self._sampler.card.sampling.to_dict())

    def prepare(self, folder: OutputFolder) -> None:
        pass

    def estimate(self, packed: Packed, photo: Path, index: int) -> SegmentationEstimate:
        return _estimate(self._sampler, packed, photo)


class FoldModels:
    """Each photo meets a head that never saw it. The heads depend on every annotation, and so does `key`."""

    def __init__(
        self, cfg: Config, split: AuditedSplit, count: int, sampling: Sampling, chunk_size: int | None
    ) -> None:
        most = min(len(split.samples), _MAX_FOLDS)
        if not 2 <= count <= most:
            raise InputError(f"--folds {count}: use from 2 to {most} folds.")
        if sampling.mc_samples is None:
            sampling = sampling.changed(mc_samples=_FOLD_SAMPLES)
        self._split, self._count, self._chunk_size = split, count, chunk_size
        self._fold_of = folds.assign_folds(len(split.samples), count, sampling.seed)
        torch.manual_seed(sampling.seed)
        settle_normalisation(cfg.model)
        # Training's precision, so that the two share a frozen backbone's cached features.
        self._in_bfloat16 = sampling.precision != "float32" and has_bfloat16(default_device())
        self._card = _card(cfg, split, sampling.changed(precision="bfloat16" if self._in_bfloat16 else None))
        self.network = folds.frozen_trunk(cfg.model, len(split.classes), default_device())
        # This checks the options against the network now, not after the heads have trained.
        MCSampler([self.network], self._card).announce()
        self._samplers: list[MCSampler] = []

        backbone = digest(*(value.cpu().numpy().tobytes() for value in self.network.backbone.state_dict().values()))
        setup = to_plain([cfg.model.backbone, cfg.model.data_preprocessor, split.steps, split.classes])
        self._heads_key = digest(backbone, setup, split.fingerprints, self._fold_of.tolist())
        self.key = digest(self._heads_key, _as_stored(sampling))

    def prepare(self, folder: OutputFolder) -> None:
        """Train the heads, unless an earlier run left the same ones."""
        path = folder.path / HEADS_FILE
        if is_main_process() and not (path.exists() and read_checkpoint(path)["key"] == self._heads_key):
            folder.write(HEADS_FILE, checkpoint_bytes(dict(key=self._heads_key, heads=self._train())))
        wait_for_all()
        for weights in read_checkpoint(path)["heads"]:
            head = folds.ProbeHead(len(weights["norm.running_mean"]), len(self._split.classes))
            head.load_state_dict(weights)
            self.network.decode_head = head.to(default_device())
            self._samplers.append(MCSampler([self.network], self._card, self._chunk_size))

    def _train(self) -> list[dict[str, Tensor]]:
        with torch.autocast(default_device().type, torch.bfloat16, self._in_bfloat16):
            cells, labels, owners = folds.pool_cells(self.network, len(self._fold_of), self._split.load)
        fold_of_cell = torch.from_numpy(self._fold_of)[owners]
        heads = []
        for fold in range(self._count):
            allowed = (fold_of_cell != fold).nonzero()[:, 0]
            if not len(allowed):
                raise InputError(f"{self._split.listing.folder}: too few photos have labelled pixels for --folds.")
            head = folds.train_probe(cells, labels, allowed, len(self._split.classes), default_device())
            heads.append(head.cpu().state_dict())
        return heads

    def estimate(self, packed: Packed, photo: Path, index: int) -> SegmentationEstimate:
        return _estimate(self._samplers[int(self._fold_of[index])], packed, photo)


def _as_stored(sampling: Sampling) -> list[tuple[str, object]]:
    """The options in the form that the keys of stored audits were made from."""
    defaults = Sampling().to_dict()
    changed = {name: value for name, value in sampling.to_dict().items() if value != defaults[name]}
    changed.update(samples=changed.pop("mc_samples"), seed=sampling.seed)
    return sorted(changed.items())
