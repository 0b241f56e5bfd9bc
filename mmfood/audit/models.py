"""Which model looks at which photo: one checkpoint for all, or a head for each fold."""

from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import barrier, is_main_process
from mmseg.registry import MODELS

from mmfood.apis.checkpoints import Trained
from mmfood.audit import folds
from mmfood.audit.subject import Subject
from mmfood.errors import InputError
from mmfood.files import atomic_write, digest, file_digest
from mmfood.runtime.devices import default_device
from mmfood.runtime.weights import read_checkpoint, to_plain
from mmfood.seg import MCSampler, fit_to_classes

_FOLD_SAMPLES = 20


class CheckpointModel:
    """The paper's way: the model has seen the photos. `key` names all that its answers depend on."""

    def __init__(self, cfg: Config, subject: Subject, trained: Trained, sampling: dict[str, Any]) -> None:
        fit_to_classes(cfg.model, dict(classes=subject.classes))
        model = trained.load_into(MODELS.build(cfg.model), default_device())
        self._sampler = MCSampler(model, **sampling)
        self.key = digest(file_digest(trained.path), to_plain(cfg.model), self._sampler.settings)

    def prepare(self) -> None:
        pass

    def sampler_for(self, index: int) -> MCSampler:
        return self._sampler


class FoldModels:
    """Each photo meets a head that never saw it. The heads depend on every annotation, and so does `key`."""

    def __init__(self, cfg: Config, subject: Subject, count: int, folder: Path, sampling: dict[str, Any]) -> None:
        if not 2 <= count <= min(len(subject.samples), 50):
            raise InputError(f"--folds {count}: use from 2 to {min(len(subject.samples), 50)} folds.")
        self._subject, self._count, self._path = subject, count, folder / "heads.pth"
        self._sampling: dict[str, Any] = {"samples": _FOLD_SAMPLES, "seed": 0} | sampling
        self._fold_of = folds.assign_folds(len(subject.samples), count, self._sampling["seed"])
        torch.manual_seed(self._sampling["seed"])
        self._trunk = folds.frozen_trunk(cfg.model, len(subject.classes), default_device())
        backbone = digest(*(value.cpu().numpy().tobytes() for value in self._trunk.backbone.state_dict().values()))
        setup = to_plain([cfg.model.backbone, cfg.model.data_preprocessor, subject.steps, subject.classes])
        self._heads_key = digest(backbone, setup, subject.fingerprints, self._fold_of.tolist())
        self.key = digest(self._heads_key, sorted(self._sampling.items()))

    def prepare(self) -> None:
        """Train the heads, unless an earlier run left the same ones."""
        if is_main_process() and not (self._path.exists() and read_checkpoint(self._path)["key"] == self._heads_key):
            heads = self._train()
            with atomic_write(self._path) as file:
                torch.save(dict(key=self._heads_key, heads=heads), file)
        barrier()
        self._samplers = []
        for weights in read_checkpoint(self._path)["heads"]:
            head = folds.ProbeHead(len(weights["norm.running_mean"]), len(self._subject.classes))
            head.load_state_dict(weights)
            self._trunk.decode_head = head.to(default_device())
            self._samplers.append(MCSampler(self._trunk, **self._sampling))

    def _train(self) -> list[dict[str, torch.Tensor]]:
        cells, labels, owners = folds.pool_cells(self._trunk, len(self._fold_of), self._subject.load)
        fold_of_cell, heads = torch.from_numpy(self._fold_of)[owners], []
        for fold in range(self._count):
            if not len(allowed := (fold_of_cell != fold).nonzero()[:, 0]):
                raise InputError(f"{self._subject.listing.folder}: too few photos have labelled pixels for --folds.")
            head = folds.train_probe(cells, labels, allowed, len(self._subject.classes), default_device())
            heads.append(head.cpu().state_dict())
        return heads

    def sampler_for(self, index: int) -> MCSampler:
        return self._samplers[self._fold_of[index]]
