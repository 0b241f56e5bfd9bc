"""Learning-rate schedules of any length."""

from collections.abc import Sequence

import numpy as np
from mmengine.config import Config, ConfigDict

from mmfood.errors import InputError

_ENDLESS = 10**9


def stage_ends(train_cfg: ConfigDict) -> list[int]:
    """The epoch at which each stage of a run ends. A classifier has two."""
    if 0 < train_cfg.get("local_begin", 0) < train_cfg.max_epochs:
        return [train_cfg.local_begin, train_cfg.max_epochs]
    return [train_cfg.max_epochs]


def scale_schedule(cfg: Config, epochs: int, local_begin: int | None = None) -> None:
    """Stretch or shrink the whole schedule to `epochs`.

    A classifier's first stage ends at `local_begin`. By default it keeps its share of the run, and
    each stage at least one epoch.
    """
    loop = cfg.get("train_cfg") or ConfigDict()
    if "max_epochs" not in loop:
        raise InputError("--epochs needs a config that trains by epoch. Set train_cfg.max_iters instead.")
    if not isinstance(epochs, int) or epochs < 1:
        raise InputError(f"{epochs!r} epochs: use a whole number from 1.")
    old = stage_ends(loop)
    new = [epochs]
    if len(old) == 2 and local_begin is None:
        epochs = max(epochs, 2)
        local_begin = min(max(1, round(old[0] * epochs / old[1])), epochs - 1)
    if len(old) == 2 and local_begin is not None:
        new = [min(local_begin, epochs), epochs]
    schedulers = cfg.get("param_scheduler") or []
    cfg.param_scheduler = [schedulers] if isinstance(schedulers, dict) else schedulers
    for scheduler in cfg.param_scheduler:
        _move(scheduler, old, new)
    if local_begin is not None:
        loop.local_begin = local_begin
    elif loop.get("local_begin"):  # A run of the first stage alone stays one.
        loop.local_begin = epochs
    loop.max_epochs = epochs


def _move(scheduler: ConfigDict, old_ends: Sequence[int], new_ends: Sequence[int]) -> None:
    factor = new_ends[-1] / old_ends[-1]

    def moved(position: float) -> float:
        if scheduler.get("by_epoch", True) and position <= old_ends[-1]:
            return float(np.interp(position, [0, *old_ends], [0, *new_ends]))
        return position * factor

    digits = 6 if scheduler.get("convert_to_iter_based") else None
    for key in {"begin", "end"} & set(scheduler):
        scheduler[key] = round(moved(scheduler[key]), digits)
    for key in {"T_max", "step_size", "total_steps"} & set(scheduler):
        scheduler[key] = max(1, round(scheduler[key] * factor))
    if "milestones" in scheduler:
        scheduler["milestones"] = [max(1, round(moved(epoch))) for epoch in scheduler["milestones"]]


def drop_empty_phases(cfg: Config, steps_per_epoch: int) -> None:
    """Remove phases, such as a warm-up, that a short run on little data leaves too few steps for."""

    def lasts(scheduler: ConfigDict) -> bool:
        begin, end = scheduler.get("begin", 0), scheduler.get("end", _ENDLESS)
        if scheduler.get("convert_to_iter_based"):
            return int(end * steps_per_epoch) - int(begin * steps_per_epoch) > 1
        return bool(end > begin)

    if isinstance(cfg.get("param_scheduler"), list):
        cfg.param_scheduler = [scheduler for scheduler in cfg.param_scheduler if lasts(scheduler)] or None
