"""Trains a `PatchHead` on cached features."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from mmfood.errors import InputError
from mmfood.seg.frozen.backbone import FrozenViT, caching_features
from mmfood.seg.frozen.examples import PatchExamples
from mmfood.seg.frozen.extending import Teacher
from mmfood.seg.frozen.guide import CELLS, around, by_patch
from mmfood.seg.frozen.head import PatchHead
from mmfood.seg.segmentor import FoodSegmentor

_PATCH_LOSS_WEIGHT = 0.5  # beside the cells' loss
_SMALLEST_PROBABILITY = 1e-6


@MODELS.register_module()
class FrozenSegmentor(FoodSegmentor):
    """A `FrozenViT` with a `PatchHead`. Training computes each photo's features once, and keeps them in the cache."""

    decode_head: PatchHead

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)  # type: ignore[arg-type]
        has_its_parts = isinstance(self.backbone, FrozenViT) and isinstance(self.decode_head, PatchHead)
        if not has_its_parts or self.with_neck or self.with_auxiliary_head or not self.has_plain_loss:
            raise InputError("FrozenSegmentor takes a FrozenViT, and a PatchHead with a softmax CrossEntropyLoss.")
        if (self.test_cfg or {}).get("mode", "whole") != "whole":
            raise InputError("FrozenSegmentor sees a photo whole. For more detail, raise input_size instead.")
        self.teacher: Teacher | None = None
        """The model that this run extends."""

    def fit_to_class_count(self, classes: int) -> None:
        super().fit_to_class_count(classes)
        stored = self.decode_head.examples.descriptions
        self.decode_head.examples = PatchExamples(classes, stored.shape[-1]).to(stored.device)

    def val_step(self, data: Mapping[str, Any]) -> Sequence[SegDataSample]:
        """On cached features too, and as fast as training. `test` samples in float32, and may differ a little."""
        with self.backbone.as_in_training([sample.img_path for sample in data["data_samples"]]):
            return super().val_step(data)

    def loss(self, inputs: Tensor, data_samples: Sequence[SegDataSample]) -> dict[str, Tensor]:
        head = self.decode_head
        with caching_features([sample.img_path for sample in data_samples]):
            patches = head.look_at(self.backbone(inputs))
        probs = head.logits_of(patches.descriptions).softmax(-1)
        labels = _cell_labels(data_samples, probs.shape[1:3])
        counted = labels != head.ignore_index
        labels = labels * counted
        weights = self.pixel_weights(labels, counted)
        weights /= weights.sum().clamp(min=1e-12)
        if self.teacher:
            probs, labels = self.teacher.open_the_background(patches, probs, labels)
        shares = torch.zeros_like(probs).scatter_add_(-1, labels, counted / CELLS**2)
        share, majority = shares.max(-1)
        is_clear = (share > 0.5) & (majority < self.num_classes)
        head.examples.show(patches.descriptions[is_clear], majority[is_clear])

        # The chance of each cell's label: by its own patch, and by the guide's mix of nine.
        by_patch_alone = probs.gather(-1, labels)
        by_neighbour = around(probs).mT.gather(3, labels[..., None].expand_as(patches.guide))
        guided = (by_neighbour * patches.guide).sum(-1)
        losses = dict(
            loss_cells=_cross_entropy(guided, weights),
            loss_patches=_PATCH_LOSS_WEIGHT * _cross_entropy(by_patch_alone, weights),
            loss_dice=_PATCH_LOSS_WEIGHT * _dice(probs[..., : self.num_classes], shares),
        )
        if self.teacher:
            losses["loss_replay"] = self.teacher.replay_loss(head)
        return losses


def _cell_labels(data_samples: Sequence[SegDataSample], grid: Sequence[int]) -> Tensor:
    """[N, h, w, cells], for a grid of h by w patches."""
    labels = torch.stack([sample.gt_sem_seg.data for sample in data_samples]).byte()
    cells = F.interpolate(labels, [count * CELLS for count in grid], mode="nearest-exact")
    return by_patch(cells[:, 0]).long()


def _cross_entropy(label_probs: Tensor, weights: Tensor) -> Tensor:
    return -((label_probs + _SMALLEST_PROBABILITY).log() * weights).sum()


def _dice(probs: Tensor, shares: Tensor) -> Tensor:
    """The Dice loss, averaged over the classes in the batch, so that a small food counts as much as a large one.

    `shares` [N, h, w, classes] say how much of each patch a class covers. It may end with a class that `probs` lacks.
    """
    shares = shares[..., : probs.shape[-1]].flatten(0, 2)
    probs = probs.flatten(0, 2) * shares.sum(-1, keepdim=True)
    overlap = 2 * (probs * shares).sum(0) / (probs.square().sum(0) + shares.square().sum(0) + 1)
    present = shares.any(0)
    return ((1 - overlap) * present).sum() / present.sum().clamp(min=1)
