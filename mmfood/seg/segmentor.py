"""MMSeg's EncoderDecoder, with a loss and a post-processing that stay small on large photos."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.models.losses import CrossEntropyLoss
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from mmfood.errors import InputError
from mmfood.seg.loss import enlarged_cross_entropy
from mmfood.uncertainty.enlarge import enlarged_argmax


def undo_padding(planes: Tensor, meta: Mapping[str, Any]) -> Tensor:
    """Take the test pipeline's padding and flip out of a map [H, W, ...]."""
    left, right, top, bottom = meta.get("img_padding_size", meta.get("padding_size", (0, 0, 0, 0)))
    planes = planes[top : planes.shape[0] - bottom, left : planes.shape[1] - right]
    return planes.flip(int(meta["flip_direction"] == "horizontal")) if meta.get("flip") else planes


def _share_of_run_left() -> float:
    hub = MessageHub.get_current_instance()
    return 1 - hub.get_info("iter", 0) / hub.get_info("max_iters", 1)


@MODELS.register_module()
class FoodSegmentor(EncoderDecoder):
    """An EncoderDecoder whose `seg_logits` stay at the network's size.

    Args:
        balance: Each pixel's loss is weighted by its class's share of the batch to the power
            `-balance`, so that small and rare foods are learned early. The power fades to 0 over the
            run, or the final probabilities would favour food. 0 is the paper's plain cross-entropy.
    """

    def __init__(self, balance: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.balance = balance
        loss, head = self.decode_head.loss_decode, self.decode_head
        self._plain_loss = (
            type(loss) is CrossEntropyLoss
            and not (loss.use_sigmoid or loss.use_mask or head.sampler)
            and loss.reduction == "mean"
        )
        if balance and not self._plain_loss:
            raise InputError("model.balance weights a single softmax CrossEntropyLoss. Set it to 0 for others.")

    def extract_feat(self, inputs: Tensor) -> list[Tensor]:
        if self.training and len(inputs) == 1:
            raise InputError(
                "a training batch holds 1 photo, but BatchNorm on pooled features needs 2. Set "
                "train_dataloader.batch_size to 2 or more, with drop_last=True."
            )
        return super().extract_feat(inputs)

    def _decode_head_forward_train(
        self, inputs: list[Tensor], data_samples: Sequence[SegDataSample]
    ) -> dict[str, Tensor]:
        if not self._plain_loss:
            return super()._decode_head_forward_train(inputs, data_samples)
        head, loss = self.decode_head, self.decode_head.loss_decode
        labels = torch.cat([sample.gt_sem_seg.data for sample in data_samples])
        counted = labels != head.ignore_index
        labels = labels * counted
        pixels = torch.bincount(labels[counted], minlength=self.num_classes)
        power = -self.balance * _share_of_run_left()
        # A few stray pixels of a class shouldn't outweigh whole foods.
        class_weights = pixels.float().clamp(min=labels[0].numel() / 50) ** power
        if loss.class_weight is not None:
            class_weights *= class_weights.new_tensor(loss.class_weight)
        weights = class_weights[labels] * counted
        weighted = loss.avg_non_ignore or self.balance or loss.class_weight is not None
        total = weights.sum().clamp(min=1e-12) if weighted else labels.numel()
        summed = enlarged_cross_entropy(head(inputs), labels, weights, head.align_corners)
        return {f"decode.{loss.loss_name}": loss.loss_weight * summed / total}

    def postprocess_result(
        self, seg_logits: Tensor, data_samples: Sequence[SegDataSample] | None = None
    ) -> Sequence[SegDataSample]:
        if data_samples is None or self.out_channels == 1:
            return super().postprocess_result(seg_logits, data_samples)
        for logits, sample in zip(seg_logits, data_samples, strict=True):
            logits = undo_padding(logits.permute(1, 2, 0), sample.metainfo).float()
            mask = enlarged_argmax(logits.softmax(-1), tuple(sample.ori_shape))
            sample.pred_sem_seg = PixelData(data=mask[None].long())
            sample.seg_logits = PixelData(data=logits.permute(2, 0, 1))
        return data_samples


def fit_to_classes(model: dict[str, Any], metainfo: Mapping[str, Any]) -> None:
    """Size the output layers of a model's config for a dataset."""
    for key in ("decode_head", "auxiliary_head"):
        heads = model.get(key) or []
        for head in [heads] if isinstance(heads, dict) else heads:
            head["num_classes"] = len(metainfo["classes"])
