"""IoU and accuracy, at the annotation's own size and at the network's."""

from collections.abc import Sequence

import numpy as np
from mmseg.registry import METRICS
from scipy.sparse import coo_array

from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map, size_of
from mmfood.errors import InputError
from mmfood.runtime.test_loop import DetailedMetric, Scored

_DRAWS = 1000


def annotation_of(sample: Scored, num_classes: int, ignore_index: int) -> np.ndarray:
    """A test sample's labels [H, W], checked against the classes. Those of `ignore_index` become IGNORE."""
    if "gt_sem_seg" not in sample:
        raise InputError(f"{sample['img_path']}: the test pipeline loads no annotation. Use `mmfood predict` for it.")
    labels: np.ndarray = sample["gt_sem_seg"]["data"][0].int().cpu().numpy()
    labels = np.where(labels == ignore_index, IGNORE, labels)
    if ((labels >= num_classes) & (labels != IGNORE)).any():
        raise InputError(
            f"{sample.get('seg_map_path') or sample['img_path']}: a label is outside the classes (0 to "
            f"{num_classes - 1}, or {IGNORE} to ignore). Correct the mask or the class list."
        )
    return labels


def confusion_counts(predicted: np.ndarray, labels: np.ndarray, num_classes: int) -> coo_array:
    """Pixels [annotated class, predicted class]. It is sparse, since one is kept for each photo."""
    side = max(num_classes, IGNORE + 1)
    pairs = np.bincount((labels.astype(np.int32) * side + predicted).ravel(), minlength=side**2).reshape(side, side)
    pairs[IGNORE] = 0
    return coo_array(pairs[:num_classes, :num_classes])


def overlap_counts(confusion: coo_array) -> np.ndarray:
    """Pixels [3, classes] of each class that are right, predicted and annotated."""
    return np.stack([confusion.diagonal(), confusion.sum(0), confusion.sum(1)])


def _miou_interval(counts: np.ndarray) -> list[float]:
    """The middle 95% of the mIoU over bootstrap draws of the photos, from their counts [photos, 3, classes]."""
    rng, flat = np.random.default_rng(0), counts.reshape(len(counts), -1).astype(float)
    draws = (np.bincount(rng.integers(len(flat), size=len(flat)), minlength=len(flat)) for _ in range(_DRAWS))
    scores = [overlap_scores((draw @ flat).reshape(3, -1))[0]["mIoU"] for draw in draws]
    defined = [score for score in scores if not np.isnan(score)] or [np.nan]
    return list(np.percentile(defined, [2.5, 97.5]).tolist())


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
            resized = overlap_counts(confusion_counts(small, resize_map(labels, size_of(small)), count))
            name = sample.get("name", sample["img_path"])
            self.results.append((name, confusion_counts(mask, labels, count), resized))

    def compute_metrics(self, results: list[tuple[str, coo_array, np.ndarray]]) -> dict[str, float]:
        names, confusions, resized = zip(*results, strict=True)
        own_size = np.array([overlap_counts(confusion) for confusion in confusions])
        means, iou, accuracy = overlap_scores(np.sum(own_size, 0))
        by_class = zip(self.dataset_meta["classes"], iou.tolist(), accuracy.tolist(), strict=True)
        self.details = dict(
            per_class=[dict(id=index, name=name, IoU=i, Acc=a) for index, (name, i, a) in enumerate(by_class)],
            per_photo=[
                dict(image=name, **overlap_scores(counts)[0]) for name, counts in zip(names, own_size, strict=True)
            ],
            mIoU_interval=_miou_interval(own_size),
            confusion=sum(confusions[1:], confusions[0]).toarray(),
        )
        return means | {f"{name}_resized": value for name, value in overlap_scores(np.sum(resized, 0))[0].items()}
