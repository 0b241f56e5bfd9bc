"""Adds foods or examples to a trained head, from new photos alone and without forgetting."""

import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from mmfood.answers.familiarity import Familiarity
from mmfood.errors import InputError
from mmfood.runtime.agreement import model_differences, require_same_settings
from mmfood.runtime.components import bare_model
from mmfood.runtime.config import configure
from mmfood.runtime.datasets import dataset_class, dataset_configs
from mmfood.runtime.saved import Checkpoint, SavedModel
from mmfood.runtime.terminal import tell
from mmfood.seg.frozen.head import Patches, PatchHead

_REPLAYED_PATCHES = 1024  # in each step
_REPLAY_WEIGHT = 2
_BACKGROUND_SHARE = 0.25  # of those, since it is far more varied than any food
_MOST_BLENDED = 0.5


class Teacher:
    """The head as it was. Its classes are the first of the new head's."""

    def __init__(self, head: PatchHead, familiarity: Familiarity | None) -> None:
        self.familiarity = familiarity
        self._head = head.eval().requires_grad_(False)
        has_examples = (head.examples.kept > 0).float()
        self._chances = has_examples * (1 - _BACKGROUND_SHARE) / has_examples[1:].sum().clamp(min=1)
        self._chances[0] = has_examples[0] * _BACKGROUND_SHARE

    def open_the_background(self, patches: Patches, probs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Keep known foods that the new photos leave unlabelled from being learned as background.

        Where the teacher sees such a food, the background's label gives way to an extra class. That class
        stands for the background and for every known food that the photo has no label of.

        Args:
            probs: The new head's, [N, h, w, classes].
            labels: [N, h, w, cells].
        """
        photos, classes = len(probs), probs.shape[-1]
        is_open = probs.new_zeros(photos, classes)
        is_open[:, : self._head.out_channels] = 1
        is_open.scatter_(1, labels.flatten(1), 0)
        seen = self._head.logits_of(patches.descriptions).argmax(-1)
        sees_open_food = is_open.gather(1, seen.flatten(1)).view_as(seen).bool() & (seen > 0)
        is_open[:, 0] = 1
        either = (probs * is_open[:, None, None]).sum(-1, keepdim=True)
        return torch.cat([probs, either], -1), labels.masked_fill(sees_open_food[..., None] & (labels == 0), classes)

    def replay_loss(self, student: PatchHead) -> Tensor:
        """How far the student strays from the teacher on its stored examples, and on blends of two."""
        first, second = (
            self._head.examples.draw(torch.multinomial(self._chances, _REPLAYED_PATCHES, replacement=True))
            for _ in range(2)
        )
        blended = first.lerp(second, _MOST_BLENDED * torch.rand_like(first[:, :1]).square())
        logits, taught = student.logits_of(blended), self._head.logits_of(blended).softmax(-1)
        return _REPLAY_WEIGHT * F.cross_entropy(logits, F.pad(taught, (0, logits.shape[1] - taught.shape[1])))


@HOOKS.register_module()
class ExtendHook(Hook):
    """Gives the model the head of `checkpoint` as its teacher. `train --extend` adds this hook."""

    def __init__(self, checkpoint: str) -> None:
        self._checkpoint = checkpoint

    def before_train(self, runner: Runner) -> None:
        model = bare_model(runner)
        saved = SavedModel.open(self._checkpoint)
        (earlier,) = saved.build(model.decode_head.conv_seg.weight.device)
        model.teacher = Teacher(earlier.decode_head, saved.card().familiarity)


def configure_extension(cfg: Config, checkpoint: Checkpoint) -> None:
    """Start from the checkpoint, at its input size and with its classes first."""
    record = checkpoint.require_record()
    cfg.model.decode_head.num_classes = len(checkpoint.metainfo["classes"])
    require_same_settings(checkpoint.path, model_differences(record, cfg.model))
    # Its stored examples describe patches at that scale.
    if size := next((step.get("size") for step in record["pipeline"] if step["type"] == "LoadPhoto"), None):
        configure(cfg, input_size=size)
    tell(f"Extending {checkpoint.path}, at its own input size of {size}.")
    for _, options in dataset_configs(cfg):
        if not (kind := dataset_class(options)) or not kind.is_users_own:
            raise InputError("--extend reads your own photos. Use the config bayes_dinov2_custom.")
        options.extends = tuple(checkpoint.metainfo["classes"])
    cfg.load_from = str(checkpoint.path)
    cfg.custom_hooks = [*cfg.get("custom_hooks", []), dict(type=ExtendHook.__name__, checkpoint=cfg.load_from)]
    # A few photos would spoil what the guide learned from many.
    cfg.merge_from_dict({"optim_wrapper.paramwise_cfg.custom_keys.guide.lr_mult": 0})
