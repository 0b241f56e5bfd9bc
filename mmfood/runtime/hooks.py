"""Hooks that make checkpoints safe to write and to load. Configs name them, so upstream's tools get them."""

import math
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook, Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import BaseLoop, Runner
from torch import nn

from mmfood.errors import InputError
from mmfood.files import atomic_write, write_text
from mmfood.runtime import record
from mmfood.runtime.weights import to_plain, weights_of

# The classifier's local heads count too, since there is one for each cuisine.
_OUTPUT_LAYERS = (".conv_seg.", "head.fc.", ".output.", ".local_heads.", ".cuisine_of_dish")


def bare_model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@register_backend("mmfood_atomic")
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        with atomic_write(filepath) as file:
            file.write(obj)


@HOOKS.register_module()
class PortableCheckpointHook(CheckpointHook):
    """Writes checkpoints atomically, as tensors and plain data, with their classes and preprocessing."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"backend_args": dict(backend="mmfood_atomic"), **kwargs})
        self._earlier: list[Path] = []

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        if is_main_process():
            write_text(Path(runner.log_dir, "config.py"), runner.cfg.pretty_text)
            for partial in Path(self.out_dir).glob(".*.partial"):
                partial.unlink()
            self._earlier = self._periodic_checkpoints() if runner.iter == 0 else []

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        hub = checkpoint["message_hub"]
        checkpoint["meta"].pop("cfg", None)
        hub["log_scalars"] = {}
        hub["runtime_info"].pop("cfg", None)
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        checkpoint.update({key: to_plain(value) for key, value in checkpoint.items() if key != "state_dict"})
        checkpoint[record.RECORD_KEY] = record.make_record(runner)

    def _periodic_checkpoints(self) -> list[Path]:
        """Oldest first."""
        paths = Path(self.out_dir).glob(self.filename_tmpl.replace("{}", "[0-9]*"))
        named = (path for path in paths if path.stem.rpartition("_")[2].isdigit())
        return sorted(named, key=lambda path: int(path.stem.rpartition("_")[2]))

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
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
        write_text(Path(runner.work_dir, "last_checkpoint"), self.last_ckpt)
        if self.max_keep_ckpts > 0 and path in (saved := self._periodic_checkpoints()):
            for old in saved[: saved.index(path) + 1][: -self.max_keep_ckpts]:
                old.unlink()

    def _set_earlier_run_aside(self, runner: Runner) -> None:
        if self._earlier:
            aside = Path(self.out_dir, f"before_{runner.timestamp}")
            aside.mkdir(exist_ok=True)
            moved = [path.rename(aside / path.name) for path in self._earlier]
            write_text(Path(runner.work_dir, "last_checkpoint"), str(moved[-1]))
            runner.logger.warning(f"Moved the checkpoints of an earlier run to {aside}.")
            self._earlier = []


@HOOKS.register_module()
class CheckedLoadHook(Hook):
    """Checks a checkpoint against the model and the data, for testing, resuming and fine-tuning."""

    def before_run(self, runner: Runner) -> None:
        self._training = isinstance(runner._train_loop, BaseLoop) and not isinstance(runner._test_loop, BaseLoop)
        if runner._resume:
            # A fine-tuning config's load_from is where its run began, not where it stopped.
            chosen = runner._load_from and Path(runner._load_from).resolve().parent == Path(runner.work_dir).resolve()
            if not chosen and (last := record.last_checkpoint(runner.work_dir)):
                runner._load_from = str(last)
            elif not chosen:
                runner.logger.warning(f"{runner.work_dir} holds no checkpoint to resume. Starting afresh.")
                runner._resume = False
        backbone = getattr(bare_model(runner), "backbone", None)
        if runner._load_from and backbone is not None:
            backbone.is_init = True  # The checkpoint replaces the ImageNet weights.

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if not hasattr(self, "_training"):  # Loaded by hand, outside a run.
            return
        source, model = runner._load_from, bare_model(runner)
        saved = record.record_of(checkpoint, source)
        loop = runner._train_loop if self._training else runner._test_loop
        dataset = loop.dataloader.dataset if isinstance(loop, BaseLoop) else None
        classes = list(getattr(dataset, "metainfo", {}).get("classes") or [])
        if self._training and not runner._resume and record.classes_of(checkpoint) != classes:
            self._replace_output_layers(runner, checkpoint)
        else:
            record.require_same_classes(source, record.classes_of(checkpoint), classes)
        record.require_fit(source, checkpoint, model)
        if self._training and runner._resume and saved.get("max_iters", runner.max_iters) != runner.max_iters:
            self._follow_new_schedule(runner, checkpoint)

    def before_train(self, runner: Runner) -> None:
        """Fused optimisers need their state laid out as the weights are, which another tool's run may not be."""
        for weight, state in getattr(getattr(runner.optim_wrapper, "optimizer", None), "state", {}).items():
            for name, value in state.items():
                if torch.is_tensor(value) and value.shape == weight.shape and value.stride() != weight.stride():
                    state[name] = torch.empty_like(weight).copy_(value)

    def _replace_output_layers(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        def depends_on_classes(key: str) -> bool:
            return any(mark in key for mark in _OUTPUT_LAYERS)

        fresh = {key: value for key, value in bare_model(runner).state_dict().items() if depends_on_classes(key)}
        kept = {key: value for key, value in weights_of(checkpoint).items() if not depends_on_classes(key)}
        checkpoint["state_dict"] = kept | fresh
        runner.logger.warning(
            f"{runner._load_from} was trained on other classes: replaced its output layer and kept the rest."
        )

    def _follow_new_schedule(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        """The run's length changed, so wind the new schedule forward instead of restoring the old one."""
        checkpoint.pop("param_schedulers", None)
        meta = checkpoint["meta"]
        meta["iter"] = meta["epoch"] * len(runner.train_dataloader) or meta["iter"]
        for done in range(1, meta["iter"] + 1):
            for scheduler in runner.param_schedulers or []:
                if not scheduler.by_epoch or done % len(runner.train_dataloader) == 0:
                    scheduler.step()
        if "optimizer" in checkpoint:
            checkpoint["optimizer"]["param_groups"] = runner.optim_wrapper.state_dict()["param_groups"]
        runner.logger.warning("The run's length has changed. The learning rate follows the new schedule.")


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at the first loss that is not finite, before a checkpoint can hold the damage."""

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not math.isfinite(loss := outputs["loss"].item()):
            raise InputError(
                f"the loss became {loss} in epoch {runner.epoch + 1}, step {batch_idx + 1}. Earlier checkpoints "
                f"in {runner.work_dir} are intact. Lower optim_wrapper.optimizer.lr and train again."
            )
