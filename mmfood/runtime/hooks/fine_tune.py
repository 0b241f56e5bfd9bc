"""Starts a new run from a trained checkpoint."""

from collections.abc import Sequence

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from mmfood.data.classes import ids_by_name
from mmfood.data.folders import name_key
from mmfood.errors import abridge
from mmfood.runtime.components import bare_model
from mmfood.runtime.pretrained import skip_initial_weights
from mmfood.runtime.record import has_same_outputs, metainfo_in, metainfo_of
from mmfood.runtime.terminal import tell
from mmfood.runtime.upstream.mmengine_private import is_resuming, is_training, load_source
from mmfood.runtime.weights import Content, weights_of

# The tensors that have a row for each of the metainfo's classes or cuisines, by a part of their keys.
_ROWS = {
    **dict.fromkeys((".conv_seg.", ".examples.", "head.fc.", "flat_head.output."), "classes"),
    "cuisine_head.output.": "cuisines",
}
# The classifier's local heads start afresh, since there is one for each cuisine.
_OUTPUT_LAYERS = (*_ROWS, ".output.", ".local_heads.", ".cuisine_of_dish")


@HOOKS.register_module()
class FineTuneHook(Hook):
    """Where `load_from` was trained on other classes, its output layers keep only the rows of those known by name."""

    def before_run(self, runner: Runner) -> None:
        if load_source(runner):
            skip_initial_weights(bare_model(runner))

    def after_load_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        if not is_training(runner) or is_resuming(runner):
            return
        before, now = metainfo_of(checkpoint), metainfo_in(runner.train_dataloader.dataset)
        if has_same_outputs(before, now):
            return
        trained = weights_of(checkpoint)
        weights = {key: value for key, value in trained.items() if not _depends_on_classes(key)}
        for key, fresh in bare_model(runner).state_dict().items():
            if _depends_on_classes(key):
                weights[key] = fresh.clone()
                kind = next((kind for mark, kind in _ROWS.items() if mark in key), None)
                if kind and key in trained:
                    _copy_rows(trained[key], before.get(kind, ()), weights[key], now.get(kind, ()))  # type: ignore[arg-type]
        checkpoint["state_dict"] = weights
        known = set(map(name_key, before.get("classes", ())))
        added = [name for name in now.get("classes", ()) if name_key(name) not in known]
        tell(f"{load_source(runner)} keeps what it knows of the data's classes. New to it: {abridge(added) or 'none'}.")


def _copy_rows(trained: Tensor, old_names: Sequence[str], fresh: Tensor, new_names: Sequence[str]) -> None:
    if trained.shape != (len(old_names), *fresh.shape[1:]) or len(fresh) != len(new_names):
        return
    old_rows = ids_by_name(old_names)
    for row, name in enumerate(new_names):
        if name_key(name) in old_rows:
            fresh[row] = trained[old_rows[name_key(name)]]


def _depends_on_classes(key: str) -> bool:
    return any(mark in key for mark in _OUTPUT_LAYERS)
