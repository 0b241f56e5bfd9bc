"""The 2019 paper's Table 1, as an MMPretrain metric."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from mmpretrain.registry import METRICS

from mmfood.answers.card import Hierarchy
from mmfood.answers.estimate import ClassificationEstimate
from mmfood.answers.finish import finish_classification
from mmfood.files import Row
from mmfood.runtime.record import make_card
from mmfood.runtime.test_loop import DetailedMetric, Scored
from mmfood.uncertainty.proportions import interval, paired_p_value, percent

_TOP = 5
_COMPARED_WITH_FLAT = ("accuracy_oracle", "accuracy_cascade", "accuracy_routed")


@METRICS.register_module()
class HierarchicalMetric(DetailedMetric):
    """Accuracies in percent. `details` then holds intervals, tests, and values by cuisine and by photo.

    Without trained local heads, only `accuracy_flat` and `accuracy_top5` are reported.
    """

    def process(self, data_batch: object, data_samples: Sequence[Scored]) -> None:
        card = make_card(self.dataset_meta, [], {})
        for sample in data_samples:
            estimate, dish = _estimate_in(sample), int(sample["gt_label"])
            result = finish_classification(estimate, card)
            cuisine = card.hierarchy.cuisine_of_dish[dish] if card.hierarchy else None
            row = dict(
                image=sample.get("name", sample.get("img_path")),
                **{name: getattr(result, name) for name in ("dish", "cuisine", "confidence", "route")},
                **result.reasons,
                true_dish=card.classes[dish],
                true_cuisine=card.hierarchy.cuisines[cuisine] if card.hierarchy and cuisine is not None else None,
            )
            row["path"] = sample.get("img_path")
            self.results.append((row, _outcomes(estimate, dish, cuisine)))

    def compute_metrics(self, results: list[tuple[Row, dict[str, bool]]]) -> dict[str, float]:
        rows = [row for row, _ in results]
        right = {name: np.array([outcomes[name] for _, outcomes in results]) for name in results[0][1]}
        hierarchy = make_card(self.dataset_meta, [], {}).hierarchy
        per_cuisine = _by_cuisine(hierarchy, rows, right) if hierarchy else []
        compared = [name for name in _COMPARED_WITH_FLAT if name in right]
        if compared:
            right["accuracy_on_routed"] = right["accuracy_routed"][right["routed_share"]]
            right["accuracy_flat_on_routed"] = right["accuracy_flat"][right["routed_share"]]
        self.details = dict(
            intervals={name: interval(values) for name, values in right.items()},
            p_against_flat={name: paired_p_value(right[name], right["accuracy_flat"]) for name in compared},
            per_cuisine=per_cuisine,
            per_dish=_by_dish(rows),
            per_photo=rows,
        )
        return {name: percent(values) for name, values in right.items()}


def _estimate_in(sample: Scored) -> ClassificationEstimate:
    """A stock head leaves only its scores."""
    if "estimate" not in sample:
        return ClassificationEstimate.of(dict(probs=sample["pred_score"].float().cpu().numpy(), features=np.zeros(0)))
    estimate: ClassificationEstimate = sample["estimate"]
    return estimate


def _outcomes(estimate: ClassificationEstimate, dish: int, cuisine: int | None) -> dict[str, bool]:
    outcomes = dict(accuracy_flat=estimate.flat_probs.argmax() == dish)
    # The answer comes first, also where a dish of another cuisine is likelier.
    ahead = np.delete(estimate.probs, estimate.dish) > estimate.probs[dish]
    outcomes["accuracy_top5"] = dish == estimate.dish or 1 + ahead.sum() < _TOP
    if (route := estimate.route) and cuisine is not None:
        outcomes.update(
            accuracy_oracle=route.local_dishes[cuisine] == dish,
            accuracy_cascade=route.local_dishes[route.votes[0]] == dish,
            accuracy_routed=estimate.dish == dish,
            accuracy_cuisine=route.votes[0] == cuisine,
            routed_share=route.is_local,
        )
    return {name: bool(value) for name, value in outcomes.items()}


def _by_cuisine(hierarchy: Hierarchy, rows: Sequence[Row], right: dict[str, np.ndarray]) -> list[Row]:
    table: list[Row] = []
    for index, name in enumerate(hierarchy.cuisines):
        own = np.array([row["true_cuisine"] == name for row in rows])
        scores = {key: percent(values[own]) for key, values in right.items()}
        table.append(dict(name=name, dishes=hierarchy.cuisine_of_dish.count(index), photos=int(own.sum()), **scores))
    return table


def _by_dish(rows: Sequence[Row]) -> list[Row]:
    """For each dish that has photos: how many of them are named rightly, and how many of its namings are right."""
    photos, named = (Counter(row[column] for row in rows) for column in ("true_dish", "dish"))
    right = Counter(row["dish"] for row in rows if row["dish"] == row["true_dish"])
    table: list[Row] = []
    for dish, count in photos.items():
        precision = 100 * right[dish] / named[dish] if named[dish] else None
        table.append(dict(name=dish, photos=count, recall=100 * right[dish] / count, precision=precision))
    return table
