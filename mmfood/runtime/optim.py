"""Mixed precision on any device, and schedules of any length."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS

from mmfood.errors import InputError
from mmfood.runtime.devices import default_device, has_bfloat16


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """bfloat16 autocast on a CPU, where mmengine's AmpOptimWrapper refuses to run."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


def apply_amp(cfg: Config) -> None:
    """Act on the config's `amp`: True, or 'auto' for wherever the hardware gains from it."""
    device, wrapper = default_device(), cfg.optim_wrapper
    gains = device.type == "cuda" or has_bfloat16(device)
    wanted = gains if cfg.get("amp") == "auto" else cfg.get("amp")
    if not wanted or wrapper.get("type", "OptimWrapper") not in ("OptimWrapper", "AmpOptimWrapper"):
        return
    if not gains:
        print_log("This device has no native bfloat16, so --amp slows it down.", "current", logging.WARNING)
    if device.type == "cpu":
        wrapper.type = "CpuAmpOptimWrapper"
        wrapper.pop("loss_scale", None)
    else:
        wrapper.update(type="AmpOptimWrapper", dtype="bfloat16" if has_bfloat16(device) else "float16")


def scale_schedule(cfg: Config, epochs: int) -> None:
    """Stretch or shrink the whole schedule to `epochs`."""
    if "max_epochs" not in cfg.train_cfg:
        raise InputError("--epochs needs a config that trains by epoch. Set train_cfg.max_iters instead.")
    loop, factor = cfg.train_cfg, epochs / cfg.train_cfg.max_epochs
    old, new = [0, loop.max_epochs], [0, epochs]
    if 0 < loop.get("local_begin", 0) < loop.max_epochs:  # Each of two stages keeps a whole epoch or more.
        new[1] = max(epochs, 2)
        old.insert(1, loop.local_begin)
        new.insert(1, min(max(1, round(loop.local_begin * factor)), new[1] - 1))
    schedulers = cfg.get("param_scheduler") or []
    cfg.param_scheduler = [schedulers] if isinstance(schedulers, dict) else schedulers

    def moved(epoch: float) -> float:
        return float(np.interp(epoch, old, new)) if epoch <= old[-1] else epoch * factor

    for scheduler in cfg.param_scheduler:
        by_step = scheduler.get("convert_to_iter_based")
        position = moved if scheduler.get("by_epoch", True) else factor.__mul__
        for key in {"begin", "end"} & set(scheduler):
            scheduler[key] = round(position(scheduler[key]), 6 if by_step else None)
        for key in {"T_max", "step_size", "total_steps"} & set(scheduler):
            scheduler[key] = max(1, round(scheduler[key] * factor))
        if "milestones" in scheduler:
            scheduler["milestones"] = [max(1, round(position(value))) for value in scheduler["milestones"]]
    if "local_begin" in loop:
        loop.local_begin = round(moved(loop.local_begin))
    loop.max_epochs = new[-1]


def drop_empty_phases(cfg: Config, steps_per_epoch: int) -> None:
    """Remove phases, such as a warm-up, that a short run on little data leaves too few steps for."""

    def lasts(scheduler: dict[str, Any]) -> bool:
        begin, end = scheduler.get("begin", 0), scheduler.get("end", 10**9)
        if scheduler.get("convert_to_iter_based"):
            return int(end * steps_per_epoch) - int(begin * steps_per_epoch) > 1
        return end > begin

    if isinstance(cfg.get("param_scheduler"), list):
        cfg.param_scheduler = [scheduler for scheduler in cfg.param_scheduler if lasts(scheduler)] or None
