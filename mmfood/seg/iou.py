"""IoU and accuracy, at the annotation's own size and at the network's."""

from collections.abc import Sequence

import numpy as np
from mmseg.registry import METRICS

from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map, size_of
from mmfood.errors import InputError
from mmfood.runtime.test_loop import DetailedMetric, Scored


def annotation_of(sample: Scored, num_classes: int, ignore_index: int) -> np.ndarray:
    """A test sample's labels [H, W], checked against the classes. Those of `ignore_index` become IGNORE."""
    if "gt_sem_seg" not in sample:
        raise InputError(f"{sample['img_path']}: the test pipeline loads no annotation. Use `mmfood predict` for it.")
    labels = sample["gt_sem_seg"]["data"][0].int().cpu().numpy()
    labels = np.where(labels == ignore_index, IGNORE, labels)
    if ((labels >= num_classes) & (labels != IGNORE)).any():
        raise InputError(
            f"{sample.get('seg_map_path') or sample['img_path']}: a label is outside the classes (0 to "
            f"{num_classes - 1}, or {IGNORE} to ignore). Correct the mask or the class list."
        )
    return labels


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
class FoodIoUMetric(DetailedMetric):
    """mIoU, mAcc and aAcc in percent. `details` then holds the values by class and by photo."""

    def __init__(
        self, ignore_index: int = IGNORE, output_dir: str | None = None, keep_results: bool = False, **kwargs: object
    ) -> None:
        if output_dir:  # MMSeg's tools/test.py passes these two for --out.
            raise InputError("to write masks, add MCDropoutHook to custom_hooks, or use `mmfood test --out`.")
        super().__init__(**kwargs)
        self.ignore_index = ignore_index

    def process(self, data_batch: object, data_samples: Sequence[Scored]) -> None:
        count = len(self.dataset_meta["classes"])
        for sample in data_samples:
            labels = annotation_of(sample, count, self.ignore_index)
            mask = sample["pred_sem_seg"]["data"].reshape(labels.shape).int().cpu().numpy()
            small = sample.get("network_mask", mask)
            resized = overlap_counts(small, resize_map(labels, size_of(small)), count)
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
