"""IoU and accuracy, at the annotation's own size and at the network's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map
from mmfood.errors import InputError


def annotation_of(sample: Mapping[str, Any], num_classes: int) -> np.ndarray:
    """A test sample's labels [H, W], checked against the classes."""
    labels = sample["gt_sem_seg"]["data"][0]
    if ((labels >= num_classes) & (labels != IGNORE)).any():
        raise InputError(
            f"{sample.get('seg_map_path') or sample['img_path']}: a label is outside the classes (0 to "
            f"{num_classes - 1}, or {IGNORE} to ignore). Correct the mask or the class list."
        )
    return labels.int().cpu().numpy()


def overlap_counts(predicted: np.ndarray, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Pixels [3, classes] of each class that are right, predicted and annotated."""
    side = max(num_classes, IGNORE + 1)
    pairs = np.bincount((labels.astype(np.int32) * side + predicted).ravel(), minlength=side**2).reshape(side, side)
    pairs[IGNORE] = 0
    return np.stack([pairs.diagonal(), pairs.sum(0), pairs.sum(1)])[:, :num_classes]


def overlap_scores(counts: np.ndarray) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    """The means in percent, then IoU and accuracy by class. A class that is absent is NaN, and skipped."""
    right, predicted, annotated = counts
    with np.errstate(invalid="ignore"):
        iou, accuracy = 100 * right / (predicted + annotated - right), 100 * right / annotated
    if not annotated.any():
        return dict.fromkeys(("mIoU", "mAcc", "aAcc"), float("nan")), iou, accuracy
    means = dict(mIoU=np.nanmean(iou), mAcc=np.nanmean(accuracy), aAcc=100 * right.sum() / annotated.sum())
    return {name: float(value) for name, value in means.items()}, iou, accuracy


@METRICS.register_module()
class FoodIoUMetric(BaseMetric):
    """mIoU, mAcc and aAcc in percent. `details` then holds the values by class and by photo."""

    def __init__(self, output_dir: str | None = None, keep_results: bool = False, **kwargs: Any) -> None:
        if output_dir:  # MMSeg's tools/test.py passes these two for --out.
            raise InputError("to write masks, add MCDropoutHook to custom_hooks, or use `mmfood test --out`.")
        super().__init__(**kwargs)
        self.details: dict[str, Any] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        count = len(self.dataset_meta["classes"])
        for sample in data_samples:
            labels, mask = annotation_of(sample, count), sample["pred_sem_seg"]["data"][0].int().cpu().numpy()
            if "posterior" in sample:
                small = sample["posterior"].best_class.cpu().numpy()
            else:
                small = sample["seg_logits"]["data"].argmax(0).cpu().numpy()
            resized = overlap_counts(small, resize_map(labels, small.shape[::-1]), count)
            name = sample.get("name", sample["img_path"])
            self.results.append((name, overlap_counts(mask, labels, count), resized))

    def compute_metrics(self, results: list[tuple[str, np.ndarray, np.ndarray]]) -> dict[str, float]:
        _, own_size, resized = zip(*results, strict=True)
        means, iou, accuracy = overlap_scores(np.sum(own_size, 0))
        by_class = zip(self.dataset_meta["classes"], iou.tolist(), accuracy.tolist(), strict=True)
        self.details = dict(
            per_class=[dict(id=index, name=name, IoU=i, Acc=a) for index, (name, i, a) in enumerate(by_class)],
            per_photo=[dict(image=name, **overlap_scores(counts)[0]) for name, counts, _ in results],
        )
        return means | {f"{name}_resized": value for name, value in overlap_scores(np.sum(resized, 0))[0].items()}
