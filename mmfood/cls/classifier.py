"""The classifier, and the loop that trains its two stages in one run."""

from collections.abc import Mapping, Sequence

import torch
from mmengine.optim.scheduler.lr_scheduler import LRSchedulerMixin
from mmengine.runner import EpochBasedTrainLoop
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import LOOPS, MODELS, PARAM_SCHEDULERS
from mmpretrain.structures import DataSample
from torch import Tensor

from mmfood.runtime.components import bare_model
from mmfood.runtime.terminal import tell
from mmfood.runtime.upstream.mmengine_private import ParamScheduler


@MODELS.register_module()
class HierarchicalClassifier(ImageClassifier):
    """A trunk under an `EURoutingHead`. In the local stage the trunk is frozen, BatchNorm statistics too."""

    def train(self, mode: bool = True) -> HierarchicalClassifier:
        super().train(mode)
        if self.head.local_stage:
            self.backbone.eval()
        return self

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> tuple[Tensor, ...]:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.head.local_stage):
            return tuple(super().extract_feat(inputs, stage))

    def val_step(self, data: Mapping[str, object]) -> list[DataSample]:
        """Validation during training has dropout off."""
        return list(self.predict(**self.data_preprocessor(data, False), samples=0))


@LOOPS.register_module()
class TwoStageTrainLoop(EpochBasedTrainLoop):
    """Trains the trunk and the flat head, and after `local_begin` epochs only the other heads."""

    def __init__(self, *args: object, local_begin: int, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.local_begin = local_begin

    def run_epoch(self) -> None:
        head = bare_model(self.runner).head
        head.set_hierarchy(self.dataloader.dataset.metainfo["cuisine_of_dish"])
        head.local_stage.fill_(self.epoch >= self.local_begin)
        if self.epoch == self.local_begin:
            head.start_from_flat()
            tell("Second stage: the trunk is frozen, and the local heads train.")
        # Frozen weights must have no gradient at all, or the optimiser's momentum would move them.
        self.runner.model.zero_grad(set_to_none=True)
        super().run_epoch()

    def run_iter(self, idx: int, data_batch: Mapping[str, Sequence[object]]) -> None:
        head = bare_model(self.runner).head
        # The epoch's last step takes whatever photos still wait, so a checkpoint misses none.
        head.local_batch_size = 1 if idx == len(self.dataloader) - 1 else len(data_batch["inputs"])
        super().run_iter(idx, data_batch)


@PARAM_SCHEDULERS.register_module()
class RestartLR(LRSchedulerMixin, ParamScheduler):
    """At epoch `begin`, sets the learning rate to `factor` times the optimiser's initial one."""

    def __init__(self, optimizer: torch.optim.Optimizer, factor: float, **kwargs: object) -> None:
        self.factor = factor
        super().__init__(optimizer, **kwargs)

    def _get_value(self) -> list[float]:
        if self.last_step == 0:
            return [self.factor * initial for initial in self.base_values]
        return [group["lr"] for group in self.optimizer.param_groups]
