"""Starts a new run from a trained checkpoint."""

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmfood.runtime.components import bare_model
from mmfood.runtime.pretrained import skip_initial_weights
from mmfood.runtime.record import has_same_outputs, metainfo_in, metainfo_of
from mmfood.runtime.upstream.mmengine_private import is_resuming, is_training, load_source
from mmfood.runtime.weights import Content, weights_of

# The classifier's local heads count too, since there is one for each cuisine.
_OUTPUT_LAYERS = (".conv_seg.", "head.fc.", ".output.", ".local_heads.", ".cuisine_of_dish")


@HOOKS.register_module()
class FineTuneHook(Hook):
    """Where `load_from` was trained on other classes, its output layers give way to fresh ones."""

    def before_run(self, runner: Runner) -> None:
        if load_source(runner):
            skip_initial_weights(bare_model(runner))

    def after_load_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        if not is_training(runner) or is_resuming(runner):
            return
        if has_same_outputs(metainfo_of(checkpoint), metainfo_in(runner.train_dataloader.dataset)):
            return
        fresh = {key: value for key, value in bare_model(runner).state_dict().items() if _depends_on_classes(key)}
        kept = {key: value for key, value in weights_of(checkpoint).items() if not _depends_on_classes(key)}
        checkpoint["state_dict"] = kept | fresh
        runner.logger.warning(
            f"{load_source(runner)} was trained on other classes: replaced its output layer and kept the rest."
        )


def _depends_on_classes(key: str) -> bool:
    return any(mark in key for mark in _OUTPUT_LAYERS)
