"""The 2019 paper's Table 1, as an MMPretrain metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from mmfood.uncertainty.proportions import interval, paired_p_value, percent
from mmfood.uncertainty.routing import NO_VOTE

_VOTES = ("vote_dropout_off", "vote_sampled", "vote_lowest_entropy")


def describe_routing(routing: Mapping[str, Any], metainfo: Mapping[str, Any]) -> dict[str, Any]:
    """One photo's answer and the reasons for it, as the columns of predictions.csv."""
    cuisines, dish = metainfo["cuisines"], int(routing["dish"])
    row = dict(
        dish=metainfo["classes"][dish],
        cuisine=cuisines[metainfo["cuisine_of_dish"][dish]],
        confidence=float(routing["probs"][dish]),
        route="local" if routing["routed"] else "flat",
    )
    if routing["local_stage"]:
        votes = (None if vote == NO_VOTE else cuisines[vote] for vote in routing["votes"])
        row |= zip(_VOTES, votes, strict=True)
        row |= zip((f"entropy_{name}" for name in cuisines), routing["entropies"].tolist(), strict=True)
    return row


@METRICS.register_module()
class HierarchicalMetric(BaseMetric):
    """Accuracies in percent. `details` then holds intervals, tests, and values by cuisine and by photo.

    Until the local heads are trained, only `accuracy_flat` is reported.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.details: dict[str, Any] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            routing, dish = sample["routing"], int(sample["gt_label"])
            cuisine = self.dataset_meta["cuisine_of_dish"][dish]
            outcomes = dict(accuracy_flat=routing["flat_probs"].argmax() == dish)
            if routing["local_stage"]:
                outcomes.update(
                    accuracy_oracle=routing["local_dishes"][cuisine] == dish,
                    accuracy_cascade=routing["local_dishes"][routing["votes"][0]] == dish,
                    accuracy_routed=routing["dish"] == dish,
                    accuracy_cuisine=routing["votes"][0] == cuisine,
                    routed_share=routing["routed"],
                )
            row = dict(
                image=sample.get("name", sample.get("img_path")),
                **describe_routing(routing, self.dataset_meta),
                true_dish=self.dataset_meta["classes"][dish],
                true_cuisine=self.dataset_meta["cuisines"][cuisine],
            )
            self.results.append((row, {name: bool(value) for name, value in outcomes.items()}))

    def compute_metrics(self, results: list[tuple[dict[str, Any], dict[str, bool]]]) -> dict[str, float]:
        rows = [row for row, _ in results]
        right = {name: np.array([outcomes[name] for _, outcomes in results]) for name in results[0][1]}
        per_cuisine = []
        for index, name in enumerate(self.dataset_meta["cuisines"]):
            own = np.array([row["true_cuisine"] == name for row in rows])
            scores = {key: percent(values[own]) for key, values in right.items()}
            dishes = self.dataset_meta["cuisine_of_dish"].count(index)
            per_cuisine.append(dict(name=name, dishes=dishes, photos=int(own.sum()), **scores))
        compared = [name for name in ("accuracy_oracle", "accuracy_cascade", "accuracy_routed") if name in right]
        if compared:
            right["accuracy_on_routed"] = right["accuracy_routed"][right["routed_share"]]
            right["accuracy_flat_on_routed"] = right["accuracy_flat"][right["routed_share"]]
        self.details = dict(
            intervals={name: interval(values) for name, values in right.items()},
            p_against_flat={name: paired_p_value(right[name], right["accuracy_flat"]) for name in compared},
            per_cuisine=per_cuisine,
            per_photo=rows,
        )
        return {name: percent(values) for name, values in right.items()}
