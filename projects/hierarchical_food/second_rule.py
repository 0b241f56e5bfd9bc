"""Tries a fitted rule in place of the paper's vote, against a confidence threshold on the flat model.

The rule weighs a dish's flat, local and cuisine log-probabilities and its local classifier's entropy.
Its four weights are fitted on val, and cross-validation there decides whether it earns a place.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import binomtest
from tqdm import tqdm

from mmfood.apis import Inferencer, held_out_split, print_table
from projects import study


def routed_split(checkpoint: str, data_root: str, split: str) -> dict[str, np.ndarray]:
    model, samples = Inferencer(checkpoint), held_out_split(checkpoint, data_root, split=split).samples
    estimates = list(model.estimates(sample.photo for sample in tqdm(samples, split)))
    cuisine_of_dish = np.array(model.card.hierarchy.cuisine_of_dish)
    largest_entropies = np.log(np.maximum(np.bincount(cuisine_of_dish), 2))
    terms = []
    for estimate in estimates:
        route = estimate.route
        logs = np.log(np.array([estimate.flat_probs, route.local_probs, route.cuisine_probs[cuisine_of_dish]]) + 1e-12)
        terms.append(np.stack([*logs, (route.entropies / largest_entropies)[cuisine_of_dish]], -1))
    return dict(
        terms=np.array(terms),
        flat_probs=np.array([estimate.flat_probs for estimate in estimates]),
        routed=np.array([estimate.route.is_local for estimate in estimates]),
        dish=np.array([estimate.dish for estimate in estimates]),
        truth=np.array([sample.dish for sample in samples]),
    )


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
        paper = f"{100 * (data['dish'] == truth)[routed].mean():.1f}" if not rows else ""
        rows.append([f"{share:.0%}", *(f"{100 * right.mean():.1f}" for right in surest), paper])
    print_table([f"Share of {name} answered", "Flat, by confidence", "Fitted rule", "The paper's vote"], rows)
    wins, differing = (rule_right & ~flat_right).sum(), (rule_right != flat_right).sum()
    p_value = binomtest(wins, differing).pvalue if differing else 1  # McNemar's exact test
    print(f"\nThe fitted rule against flat, answering all: p = {p_value:.2f}")


def main() -> None:
    parser = study.start("second_rule", __doc__)
    parser.add_argument("checkpoint")
    args = parser.parse_args()
    val, test = (routed_split(args.checkpoint, args.data_root, split) for split in ("val", "test"))
    fold, crossed = np.arange(len(val["truth"])) % 5, np.zeros_like(val["flat_probs"])
    for held in (fold == index for index in range(5)):
        crossed[held] = log_softmax(val["terms"][held] @ fit(val["terms"][~held], val["truth"][~held]), 1)
    compare("val", val, crossed)
    compare("test", test, log_softmax(test["terms"] @ fit(val["terms"], val["truth"]), 1))


if __name__ == "__main__":
    main()
