"""Tries a fitted rule in place of the paper's vote, against a confidence threshold on the flat model.

The rule weighs a dish's flat, local and cuisine log-probabilities and its local classifier's entropy.
Its four weights are fitted on val, and cross-validation there decides whether it earns a place.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from tqdm import trange

from mmfood.apis import Inferencer
from mmfood.apis.calibrating import held_out_split
from mmfood.apis.checkpoints import Trained
from mmfood.data.photos import read_photo
from mmfood.uncertainty.proportions import paired_p_value, percent
from projects import study


def routed_split(trained: Trained, data_root: str, split: str) -> dict[str, np.ndarray]:
    model, samples, rows = Inferencer(trained), held_out_split(trained, data_root, split=split).samples, []
    for start in trange(0, len(samples), 32, desc=split):
        rows += model.predictor.infer([model.pack(read_photo(s.photo)) for s in samples[start : start + 32]])
    data: dict[str, Any] = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    cuisine = np.array(trained.record["metainfo"]["cuisine_of_dish"])
    entropy = data["entropies"] / np.log(np.maximum(np.bincount(cuisine), 2))
    logs = np.log(np.array([data["flat_probs"], data["local_probs"], data["cuisine_probs"][:, cuisine]]) + 1e-12)
    return data | dict(terms=np.stack([*logs, entropy[:, cuisine]], -1), truth=np.array([s.dish for s in samples]))


def fit(terms: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return minimize(lambda w: -log_softmax(terms @ w, 1)[np.arange(len(truth)), truth].mean(), [1, 0, 0, 0]).x


def compare(name: str, data: dict[str, np.ndarray], scores: np.ndarray) -> None:
    flat, truth = data["flat_probs"], data["truth"]
    flat_right, rule_right, routed = flat.argmax(1) == truth, scores.argmax(1) == truth, data["routed"]
    rows = []
    for share in (routed.mean(), 0.5, 0.8, 1):
        kept = round(share * len(truth))
        surest = (
            right[np.argsort(-values.max(1))[:kept]] for right, values in ((flat_right, flat), (rule_right, scores))
        )
        paper = f"{percent((data['dish'] == truth)[routed]):.1f}" if not rows else ""
        rows.append([f"{share:.0%}", *(f"{percent(right):.1f}" for right in surest), paper])
    study.print_table([f"Share of {name} answered", "Flat, by confidence", "Fitted rule", "The paper's vote"], rows)
    print(f"\nThe fitted rule against flat, answering all: p = {paired_p_value(rule_right, flat_right):.2f}")


def main() -> None:
    parser = study.start("second_rule", __doc__)
    parser.add_argument("checkpoint")
    args = parser.parse_args()
    trained = Trained.open(args.checkpoint)
    val, test = (routed_split(trained, args.data_root, split) for split in ("val", "test"))
    fold, crossed = np.arange(len(val["truth"])) % 5, np.zeros_like(val["flat_probs"])
    for held in (fold == index for index in range(5)):
        crossed[held] = log_softmax(val["terms"][held] @ fit(val["terms"][~held], val["truth"][~held]), 1)
    compare("val", val, crossed)
    compare("test", test, log_softmax(test["terms"] @ fit(val["terms"], val["truth"]), 1))


if __name__ == "__main__":
    main()
