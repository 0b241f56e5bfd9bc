"""Stops a run whose checkpoint doesn't belong to its model or its data."""

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmfood.runtime import agreement
from mmfood.runtime.components import bare_model
from mmfood.runtime.config import model_config
from mmfood.runtime.record import metainfo_in, metainfo_of, record_of
from mmfood.runtime.upstream.mmengine_private import is_resuming, is_training, load_source, running_loop
from mmfood.runtime.weights import Content


@HOOKS.register_module()
class CheckedLoadHook(Hook):
    """Checks a checkpoint's shapes and, unless it is being fine-tuned, its classes and settings."""

    priority = "BELOW_NORMAL"  # after FineTuneHook has replaced any layers

    def after_load_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        source, loop = load_source(runner), running_loop(runner)
        if not source or not loop:  # Loaded by hand, outside a run.
            return
        is_fine_tuning = is_training(runner) and not is_resuming(runner)
        if not is_fine_tuning:
            agreement.require_same_classes(source, metainfo_of(checkpoint), metainfo_in(loop.dataloader.dataset))
        agreement.require_fit(source, checkpoint, bare_model(runner))
        if not is_fine_tuning and "model" in runner.cfg:
            found = agreement.model_differences(record_of(checkpoint, source), model_config(runner.cfg))
            agreement.require_same_settings(source, found)
