"""Progress bars for a Runner, in place of mmengine's line for every few steps."""

from collections.abc import Mapping
from numbers import Real

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner
from tqdm import tqdm

from mmfood.runtime.terminal import is_verbose, tell

_SCORES_SHOWN = 3  # The log file has all of them.
_STEPS_AVERAGED = 50


class ProgressHook(Hook):
    """One bar spans a whole training, and each validation leaves a line with its scores."""

    priority = "LOWEST"  # after any hook that has a bar of its own

    def __init__(self) -> None:
        self._training = self._scoring = tqdm(disable=True)

    def close(self) -> None:
        self._scoring.close()
        self._training.close()

    def before_train_epoch(self, runner: Runner) -> None:
        if self._training.disable:
            self._training = _bar("Training", runner.max_iters, "step", initial=runner.iter)

    def after_train_iter(self, runner: Runner, *_: object, **__: object) -> None:
        loss = runner.message_hub.log_scalars.get("train/loss")
        epoch = f"epoch {runner.epoch + 1}, " if _counts_epochs(runner) else ""
        shown = f"loss {loss.mean(_STEPS_AVERAGED):.3f}" if loss else ""
        self._training.set_postfix_str(f"{epoch}{shown}", refresh=False)
        self._training.update()

    def before_val_epoch(self, runner: Runner) -> None:
        self._scoring = _bar("Validating", len(runner.val_dataloader), "batch", leave=False)

    def after_val_iter(self, runner: Runner, *_: object, **__: object) -> None:
        self._scoring.update()

    def after_val_epoch(self, runner: Runner, metrics: Mapping[str, object] | None = None) -> None:
        self._scoring.close()
        scores = [f"{name} {value:.1f}" for name, value in (metrics or {}).items() if isinstance(value, Real)]
        if scores and not is_verbose():
            moment = f"epoch {runner.epoch}" if _counts_epochs(runner) else f"step {runner.iter}"
            tell(f"On the held-out photos after {moment}: {', '.join(scores[:_SCORES_SHOWN])}")

    def before_test_epoch(self, runner: Runner) -> None:
        self._scoring = _bar("Testing", len(runner.test_dataloader), "batch")

    def after_test_iter(self, runner: Runner, *_: object, **__: object) -> None:
        self._scoring.update()

    def after_test_epoch(self, runner: Runner, metrics: Mapping[str, object] | None = None) -> None:
        self._scoring.close()


def _counts_epochs(runner: Runner) -> bool:
    return not isinstance(runner.train_loop, IterBasedTrainLoop)


def _bar(title: str, total: int, unit: str, initial: int = 0, leave: bool = True) -> tqdm:
    if is_verbose() or not is_main_process():
        return tqdm(disable=True)
    return tqdm(desc=title, total=total, unit=unit, initial=initial, leave=leave, mininterval=1)
