"""MMSeg's EncoderDecoder, with a loss and a post-processing that stay small on large photos."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.config import ConfigDict
from mmengine.logging import MessageHub
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.models.losses import CrossEntropyLoss
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmfood.answers.enlarge import enlarged_argmax
from mmfood.errors import InputError
from mmfood.seg.loss import enlarged_cross_entropy

Meta = Mapping[str, Any]
"""The metainfo of MMSeg's data sample."""

# In the balance, a class counts as covering at least this share of a photo, or stray pixels would outweigh foods.
_SMALLEST_CLASS_SHARE = 1 / 50


def undo_padding(planes: Tensor, meta: Meta) -> Tensor:
    """Take the test pipeline's padding and flip out of a map [H, W, ...]."""
    left, right, top, bottom = meta.get("img_padding_size", meta.get("padding_size", (0, 0, 0, 0)))
    planes = planes[top : planes.shape[0] - bottom, left : planes.shape[1] - right]
    if not meta.get("flip"):
        return planes
    return planes.flip(1 if meta["flip_direction"] == "horizontal" else 0)


def _share_of_run_left() -> float:
    hub = MessageHub.get_current_instance()
    return float(1 - hub.get_info("iter", 0) / hub.get_info("max_iters", 1))


@MODELS.register_module()
class FoodSegmentor(EncoderDecoder):
    """An EncoderDecoder that validates without enlarging each class's logits to the photo's size.

    Args:
        balance: Each pixel's loss is weighted by its class's share of the batch to the power
            `-balance`, so that small and rare foods are learned early. The power fades to 0 over the
            run, or the final probabilities would favour food. 0 is the paper's plain cross-entropy.
    """

    def __init__(self, balance: float = 0.0, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.balance = balance
        loss, head = self.decode_head.loss_decode, self.decode_head
        self.has_plain_loss = (
            type(loss) is CrossEntropyLoss
            and not (loss.use_sigmoid or loss.use_mask or head.sampler)
            and loss.reduction == "mean"
        )
        if balance and not self.has_plain_loss:
            raise InputError("model.balance weights a single softmax CrossEntropyLoss. Set it to 0 for others.")
        self.register_load_state_dict_pre_hook(_take_class_count)

    def _init_decode_head(self, decode_head: ConfigDict) -> None:
        """A head whose `in_channels` are None takes the backbone's widths."""
        if "in_channels" in decode_head and decode_head["in_channels"] is None:
            if not (widths := getattr(self.backbone, "stage_channels", None)):
                raise InputError(
                    f"{type(self.backbone).__name__} doesn't tell its widths. Set decode_head.in_channels."
                )
            stages = decode_head.get("in_index", (0, -1))
            chosen = widths[stages] if isinstance(stages, int) else [widths[stage] for stage in stages]
            decode_head = ConfigDict(decode_head, in_channels=chosen)
        super()._init_decode_head(decode_head)

    def extract_feat(self, inputs: Tensor) -> list[Tensor]:
        if self.training and len(inputs) == 1:
            raise InputError(
                "a training batch holds 1 photo, but BatchNorm on pooled features needs 2. Set "
                "train_dataloader.batch_size to 2 or more, with drop_last=True."
            )
        return list(super().extract_feat(inputs))

    def _decode_head_forward_train(
        self, inputs: list[Tensor], data_samples: Sequence[SegDataSample]
    ) -> dict[str, Tensor]:
        if not self.has_plain_loss:
            return dict(super()._decode_head_forward_train(inputs, data_samples))
        head, loss = self.decode_head, self.decode_head.loss_decode
        labels = torch.cat([sample.gt_sem_seg.data for sample in data_samples])
        counted = labels != head.ignore_index
        labels = labels * counted
        weights = self.pixel_weights(labels, counted)
        weighted = loss.avg_non_ignore or self.balance or loss.class_weight is not None
        total = weights.sum().clamp(min=1e-12) if weighted else labels.numel()
        summed = enlarged_cross_entropy(head(inputs), labels, weights, head.align_corners)
        return {f"decode.{loss.loss_name}": loss.loss_weight * summed / total}

    def pixel_weights(self, labels: Tensor, counted: Tensor) -> Tensor:
        """The weight of each label [N, ...] in the loss: by the balance and `class_weight`, and 0 unless `counted`."""
        pixels = torch.bincount(labels[counted], minlength=self.num_classes)
        power = -self.balance * _share_of_run_left()
        class_weights = pixels.float().clamp(min=labels[0].numel() * _SMALLEST_CLASS_SHARE) ** power
        if (configured := self.decode_head.loss_decode.class_weight) is not None:
            class_weights *= class_weights.new_tensor(configured)
        return class_weights[labels] * counted

    def fit_to_class_count(self, classes: int) -> None:
        """Replace the layers whose size depends on it."""
        head = self.decode_head
        head.conv_seg = nn.Conv2d(head.channels, classes, 1, device=head.conv_seg.weight.device)
        head.num_classes = head.out_channels = self.num_classes = self.out_channels = classes

    def val_step(self, data: Mapping[str, object]) -> Sequence[SegDataSample]:
        """The masks alone. The logits of 100 classes on a 12-megapixel photo would take 5 GB."""
        batch = self.data_preprocessor(data, False)
        samples: Sequence[SegDataSample] = batch["data_samples"]
        logits = self.inference(batch["inputs"], [sample.metainfo for sample in samples])
        return self.postprocess_result(logits, samples, with_logits=False)

    def postprocess_result(
        self, seg_logits: Tensor, data_samples: Sequence[SegDataSample] | None = None, with_logits: bool = True
    ) -> Sequence[SegDataSample]:
        """As MMSeg's, with the mask that the sampler would give, and `network_mask` [H, W] before it is enlarged."""
        if data_samples is None or self.out_channels == 1:
            return list(super().postprocess_result(seg_logits, data_samples))
        for padded, sample in zip(seg_logits, data_samples, strict=True):
            logits = undo_padding(padded.permute(1, 2, 0), sample.metainfo).float()
            height, width = sample.ori_shape
            sample.network_mask = logits.argmax(-1).int().cpu().numpy()
            mask = enlarged_argmax(logits.detach().softmax(-1).cpu().numpy(), sample.network_mask, (width, height))
            sample.pred_sem_seg = PixelData(data=torch.from_numpy(mask)[None].to(logits.device, torch.long))
            if with_logits:
                planes = F.interpolate(logits.permute(2, 0, 1)[None], (height, width), mode="bilinear")
                sample.seg_logits = PixelData(data=planes[0])
        return data_samples


def _take_class_count(model: FoodSegmentor, weights: Mapping[str, Tensor], prefix: str, *_: object) -> None:
    """Size the output layer for the weights. MMSeg's `init_model` would leave a misfitting one random."""
    saved, head = weights.get(f"{prefix}decode_head.conv_seg.weight"), model.decode_head
    if saved is not None and len(saved) != head.out_channels and saved.shape[1] == head.channels:
        model.fit_to_class_count(len(saved))
