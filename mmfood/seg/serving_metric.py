"""How well the servings are found, named and doubted, as an MMSeg metric."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from mmseg.registry import METRICS

from mmfood.answers.serving_scores import OUTCOMES, NamedServing, ServingTally
from mmfood.errors import InputError
from mmfood.runtime.test_loop import DetailedMetric, Scored
from mmfood.uncertainty.proportions import percent

_BINS = 10
_CURVE_POINTS = 100


@METRICS.register_module()
class ServingMetric(DetailedMetric):
    """It needs `MCDropoutHook`, and leaves its figures in `details`, under `servings`."""

    def process(self, data_batch: object, data_samples: Sequence[Scored]) -> None:
        if not all("servings" in sample for sample in data_samples):
            raise InputError("ServingMetric needs annotations, and MCDropoutHook in custom_hooks.")
        self.results += [sample["servings"] for sample in data_samples]

    def compute_metrics(self, results: list[ServingTally]) -> dict[str, float]:
        known = sum((tally.known for tally in results), Counter[str]())
        unknown = sum((tally.unknown for tally in results), Counter[str]())
        named = [serving for tally in results for serving in tally.named]
        servings = dict(
            known={outcome: known[outcome] for outcome in OUTCOMES},
            unknown=dict(caught=unknown["flagged"], misnamed=unknown["misnamed"], missed=unknown["missed"]),
            sure_share=100 * sum(tally.sure for tally in results) / (known.total() or np.nan),
            sure_risk=percent(np.array([not serving.is_right for serving in named if serving.is_sure])),
            **_calibration(named),
        )
        self.details = dict(servings=servings)
        return {}


def _calibration(named: Sequence[NamedServing]) -> dict[str, object]:
    surest_first = sorted(named, key=lambda serving: -serving.confidence)
    confidence = np.array([serving.confidence for serving in surest_first])
    right = np.array([serving.is_right for serving in surest_first], float)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    counts, claimed, held = (np.bincount(bins, weights, _BINS) for weights in (None, confidence, right))
    used = counts > 0
    answered = np.unique(np.linspace(0, len(named), _CURVE_POINTS + 1).round().astype(int))[1:]
    return dict(
        ECE=np.abs(claimed - held).sum() / (len(named) or np.nan),
        reliability=dict(confidence=claimed[used] / counts[used], accuracy=held[used] / counts[used]),
        risk_coverage=dict(coverage=answered / max(1, len(named)), risk=1 - right.cumsum()[answered - 1] / answered),
    )
