"""Turns MC-dropout on at test time, for any MMSeg EncoderDecoder that has dropout."""

from typing import Unpack

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from mmfood.answers.settings import Sampling, SamplingOptions
from mmfood.runtime.upstream.mmengine_private import is_testing, replace_test_loop
from mmfood.seg.test_loop import MCDropoutTestLoop


@HOOKS.register_module()
class MCDropoutHook(Hook):
    """Puts an `MCDropoutTestLoop` with these options in the place of the config's test loop."""

    def __init__(
        self,
        out_dir: str | None = None,
        show_dir: str | None = None,
        chunk_size: int | None = None,
        **sampling: Unpack[SamplingOptions],
    ) -> None:
        Sampling().changed(**sampling)  # A mistake shows now, not after the training.
        self._out_dir, self._show_dir, self._chunk_size, self._sampling = out_dir, show_dir, chunk_size, sampling

    def before_run(self, runner: Runner) -> None:
        if is_testing(runner):
            loop = MCDropoutTestLoop(
                runner,
                runner.test_dataloader,
                runner.test_evaluator,
                out_dir=self._out_dir,
                show_dir=self._show_dir,
                chunk_size=self._chunk_size,
                **self._sampling,
            )
            replace_test_loop(runner, loop)
