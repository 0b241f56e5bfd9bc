"""Writes checkpoints that are safe to open, and never loses one."""

from pathlib import Path

import numpy as np
import torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmfood.data.duplicates import signatures_of
from mmfood.files import write_file
from mmfood.runtime.datasets import listings_of
from mmfood.runtime.record import (
    RECORD_KEY,
    Record,
    Training,
    describe_training,
    has_same_outputs,
    make_record,
    metainfo_in,
)
from mmfood.runtime.seen import signatures_seen
from mmfood.runtime.terminal import warn
from mmfood.runtime.upstream.mmengine_private import OwnSavingCheckpointHook
from mmfood.runtime.weights import Content, to_plain
from mmfood.runtime.work_dirs import POINTER, last_checkpoint, moved_to


@register_backend("mmfood_atomic")
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_file(filepath, obj)


@HOOKS.register_module()
class PortableCheckpointHook(OwnSavingCheckpointHook):
    """Writes checkpoints atomically, as tensors and plain data, with their classes and preprocessing."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**{"backend_args": dict(backend="mmfood_atomic"), **kwargs})
        self._earlier_run: list[Path] = []
        self._training = Training()
        self._parent = Record()

    def after_load_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        """A model has also seen the photos of the run that it starts from."""
        self._parent = checkpoint.get(RECORD_KEY, Record())

    def before_train(self, runner: Runner) -> None:
        # mmengine deletes the best checkpoint that it remembers, which in a copied run is the original's.
        for key, path in list(runner.message_hub.runtime_info.items()):
            if key.startswith("best_ckpt") and not self.out_dir:
                runner.message_hub.update_info(key, str(moved_to(Path(runner.work_dir), path)))
        super().before_train(runner)
        if is_main_process():
            self._training = describe_training(runner)
            if listings := listings_of(runner.train_dataloader.dataset):
                photos = [sample.photo for listing in listings for sample in listing.samples]
                signatures = np.concatenate([*self._seen_by_parent(runner), signatures_of(photos)])
                self._training["signatures"] = torch.from_numpy(np.unique(signatures, axis=0))
            for partial in Path(self.out_dir).glob(".*.partial"):
                partial.unlink()
            if runner.iter == 0:
                self._earlier_run = [*Path(self.out_dir).glob("best_*.pth"), *self._periodic_checkpoints()]

    def _seen_by_parent(self, runner: Runner) -> list[np.ndarray]:
        """Where its data has moved, data with the same classes is taken for it."""
        dataset = runner.train_dataloader.dataset
        is_alike = has_same_outputs(self._parent.get("metainfo", {}), metainfo_in(dataset))
        signatures = signatures_seen(self._parent, getattr(dataset, "data_root", None) if is_alike else None)
        return [] if signatures is None else [signatures]

    def before_save_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        hub = checkpoint["message_hub"]
        checkpoint["meta"].pop("cfg", None)
        hub["log_scalars"] = {}
        hub["runtime_info"].pop("cfg", None)
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        checkpoint.update({key: to_plain(value) for key, value in checkpoint.items() if key != "state_dict"})
        checkpoint[RECORD_KEY] = make_record(runner, self._training)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        if self.save_best:
            self._set_earlier_run_aside(runner)
        super().after_val_epoch(runner, metrics)

    def save_step(self, runner: Runner, step: int, meta: dict[str, int]) -> None:
        """Write, then point to the file, then prune. mmengine prunes first, which a crash turns into loss."""
        path = Path(self.out_dir, self.filename_tmpl.format(step))
        self.last_ckpt = str(path)
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        if not is_main_process():
            return
        self._set_earlier_run_aside(runner)
        runner.save_checkpoint(
            self.out_dir,
            path.name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta=meta,
            by_epoch=self.by_epoch,
            backend_args=self.backend_args,
        )
        write_file(Path(runner.work_dir, POINTER), self.last_ckpt)
        if self.max_keep_ckpts > 0 and path in (saved := self._periodic_checkpoints()):
            up_to_now = saved[: saved.index(path) + 1]
            for old in up_to_now[: -self.max_keep_ckpts]:
                old.unlink()

    def _periodic_checkpoints(self) -> list[Path]:
        """Oldest first."""
        paths = Path(self.out_dir).glob(self.filename_tmpl.replace("{}", "[0-9]*"))
        steps = {path: path.stem.rpartition("_")[2] for path in paths}
        return sorted((path for path, step in steps.items() if step.isdigit()), key=lambda path: int(steps[path]))

    def _set_earlier_run_aside(self, runner: Runner) -> None:
        if not self._earlier_run:
            return
        last = last_checkpoint(runner.work_dir)
        aside = Path(self.out_dir, f"before_{runner.timestamp}")
        while aside.exists():  # Two runs can start within a second.
            aside = aside.with_name(f"{aside.name}_")
        aside.mkdir()
        for path in self._earlier_run:
            path.rename(aside / path.name)
        if last:
            write_file(Path(runner.work_dir, POINTER), str(aside / last.name))
        warn(f"Moved the checkpoints of an earlier run to {aside}.")
        self._earlier_run = []
