"""The private parts of mmengine that mmfood needs, under plain names."""

from mmengine.config import DictAction
from mmengine.hooks import CheckpointHook
from mmengine.optim.scheduler.param_scheduler import _ParamScheduler
from mmengine.runner import BaseLoop, Runner

ParamScheduler = _ParamScheduler


def parse_option_value(text: str) -> object:
    """A value of `--cfg-options`, as OpenMMLab's tools read it."""
    return DictAction._parse_iterable(text)


def load_source(runner: Runner) -> str | None:
    """The checkpoint that the run starts from."""
    source: str | None = runner._load_from
    return source


def is_resuming(runner: Runner) -> bool:
    return bool(runner._resume)


def start_from(runner: Runner, source: str | None, resume: bool) -> None:
    runner._load_from, runner._resume = source, resume


def running_loop(runner: Runner) -> BaseLoop | None:
    """The loop that `runner.test`, `train` or `val` has built. The Runner's properties would build one."""
    loops = runner._test_loop, runner._train_loop, runner._val_loop
    return next((loop for loop in loops if isinstance(loop, BaseLoop)), None)


def is_training(runner: Runner) -> bool:
    loop = running_loop(runner)
    return loop is not None and loop is runner._train_loop


def is_testing(runner: Runner) -> bool:
    return isinstance(runner._test_loop, BaseLoop)


def replace_test_loop(runner: Runner, loop: BaseLoop) -> None:
    runner._test_loop = loop


class OwnSavingCheckpointHook(CheckpointHook):
    """A CheckpointHook that leaves writing and pruning its periodic checkpoints to `save_step`."""

    def save_step(self, runner: Runner, step: int, meta: dict[str, int]) -> None:
        raise NotImplementedError

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, int]) -> None:
        self.save_step(runner, step, meta)
