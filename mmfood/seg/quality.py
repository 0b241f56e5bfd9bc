"""The quality of the uncertainty, as an MMSeg metric."""

from collections.abc import Sequence

from mmengine.dist import all_gather_object, get_dist_info
from mmseg.registry import METRICS

from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map, size_of
from mmfood.errors import InputError
from mmfood.runtime.test_loop import DetailedMetric, Scored
from mmfood.seg.iou import annotation_of
from mmfood.uncertainty.quality import Tally, summarise, tally


def _add(total: dict[str, Tally], more: dict[str, Tally]) -> dict[str, Tally]:
    return total | {
        variant: {name: values + total.get(variant, {}).get(name, 0) for name, values in sums.items()}
        for variant, sums in more.items()
    }


@METRICS.register_module()
class UncertaintyMetric(DetailedMetric):
    """ECE, NLL, Brier, AUROC, AURC, AUSE and PAvPU at the network's size. It needs `MCDropoutHook`.

    Names that end in `_food` count annotated food alone, and those that end in `_dropout_off` score
    the plain softmax. `details` then holds the curves.
    """

    def __init__(self, ignore_index: int = IGNORE, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.ignore_index = ignore_index
        self._reset()

    def _reset(self) -> None:
        self._total: dict[str, Tally] = {}
        self._latest: dict[str, Tally] = {}
        self._seen = 0

    def process(self, data_batch: object, data_samples: Sequence[Scored]) -> None:
        for sample in data_samples:
            if "estimate" not in sample:
                raise InputError("UncertaintyMetric needs MCDropoutHook. Add it to custom_hooks.")
            labels = annotation_of(sample, len(self.dataset_meta["classes"]), self.ignore_index)
            labels = resize_map(labels, size_of(sample["estimate"].probs))
            regions = {"": labels != IGNORE, "_food": (labels != IGNORE) & (labels != 0)}
            self._total, self._seen = _add(self._total, self._latest), self._seen + 1
            self._latest = {
                region + suffix: sums
                for key, suffix in (("estimate", ""), ("dropout_off", "_dropout_off"))
                if sample.get(key) is not None
                for region, sums in tally(sample[key], labels, regions).items()
            }

    def evaluate(self, size: int) -> dict[str, float]:
        """Add up the processes' sums. Only a process's last photo can be a duplicate that pads the split."""
        rank, processes = get_dist_info()
        is_padding = (self._seen - 1) * processes + rank >= size
        own = self._total if is_padding else _add(self._total, self._latest)
        self._reset()
        return self.compute_metrics(all_gather_object(own))

    def compute_metrics(self, results: list[dict[str, Tally]]) -> dict[str, float]:
        total: dict[str, Tally] = {}
        for sums in results:
            total = _add(total, sums)
        summaries = {variant: summarise(sums) for variant, sums in total.items()}
        self.details = dict(curves={f"pixels{variant}": curves for variant, (_, curves) in summaries.items()})
        return {name + variant: value for variant, (scores, _) in summaries.items() for name, value in scores.items()}
