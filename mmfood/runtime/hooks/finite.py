"""Stops a run that has diverged."""

import math
from collections.abc import Mapping
from typing import NoReturn

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from mmfood.errors import InputError
from mmfood.runtime.components import bare_model
from mmfood.runtime.weights import Content, not_finite


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at the first loss or weight that is not finite, before a checkpoint can hold the damage."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: Mapping[str, Tensor] | None = None
    ) -> None:
        if outputs and not math.isfinite(loss := outputs["loss"].item()):
            _stop(runner, f"the loss became {loss} in epoch {runner.epoch + 1}, step {batch_idx + 1}")

    def before_save_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        # BatchNorm's running variance can overflow while the loss stays finite.
        if damaged := not_finite(bare_model(runner)):
            _stop(runner, f"the training diverged: {damaged[0]} is no longer finite")


def _stop(runner: Runner, cause: str) -> NoReturn:
    raise InputError(
        f"{cause}. No checkpoint in {runner.work_dir} holds such values. Lower optim_wrapper.optimizer.lr and "
        "train again."
    )
