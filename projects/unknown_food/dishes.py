"""How often a classifier names the dish, only the cuisine or nothing, and how many unseen dishes it calls unknown."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from mmfood.answers import ClassificationEstimate, ModelCard, find_photos, finish, fit_calibration, gather_evidence
from mmfood.apis import Inferencer, load_config, open_split, print_table
from projects import study

HELD_OUT_EVERY = 7
RISK, HALVES = 0.05, 20
Labelled = tuple[ClassificationEstimate, int]


def write_dishes(root: Path, cfg: Config) -> Path:
    """The config's train and val splits, without every seventh dish."""
    for split in ("train", "val"):
        listing = open_split(cfg, split)
        kept = [dish for dish in range(len(listing.classes)) if dish % HELD_OUT_EVERY]
        for sample in listing.samples:
            if sample.dish in kept:
                study.link(root / split / listing.classes[sample.dish] / sample.photo.name, sample.photo)
    rows = [(listing.cuisines[listing.cuisine_of_dish[dish]], listing.classes[dish]) for dish in kept]
    with (root / "hierarchy.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("cuisine", "dish"), *rows])
    return root


def answers_row(name: str, known: list[Labelled], card: ModelCard, may_climb: bool) -> list[str]:
    """Calibrates on a random half of the photos, scores the other half, and averages over many halves."""
    evidence = [gather_evidence(each, np.array(dish), card=card if may_climb else None) for each, dish in known]
    outcomes, lengths, rng = [], [], np.random.default_rng(0)
    for _ in range(HALVES):
        first, second = np.array_split(rng.permutation(len(known)), 2)
        calibrated = replace(card, calibration=fit_calibration([evidence[index] for index in first], RISK))
        for estimate, dish in (known[index] for index in second):
            result, cuisine = finish(estimate, calibrated), card.hierarchy.cuisine_of_dish[dish]
            is_wrong = result.answer not in (None, card.classes[dish], card.hierarchy.cuisines[cuisine])
            levels = [result.level == level for level in ("dish", "cuisine", None)]
            outcomes.append([*levels, is_wrong, card.classes[dish] in result.candidates])
            lengths.append(len(result.candidates))
    return [name, *(f"{share:.1%}" for share in np.mean(outcomes, 0)), f"{np.mean(lengths):.1f}"]


def unanswered_with_cuisines_alone(known: list[Labelled], card: ModelCard) -> float:
    """The least that any rule of this kind leaves: all the risk goes to cuisines, with the best threshold."""
    owners = np.array(card.hierarchy.cuisine_of_dish)
    by_cuisine = np.array([np.bincount(owners, estimate.probs) for estimate, _ in known])
    is_wrong = by_cuisine.argmax(1) != owners[[dish for _, dish in known]]
    return np.mean(is_wrong[np.argsort(-by_cuisine.max(1))].cumsum() > RISK * len(known))


def novelty_row(name: str, known: list, others: list, card: ModelCard) -> list[str]:
    def scores(estimate: ClassificationEstimate) -> tuple[float, ...]:
        return card.dish_familiarity.novelty(estimate.features, estimate.dish), -estimate.confidence, estimate.entropy

    own = np.array([scores(estimate) for estimate in others])
    caught = (own > np.quantile([scores(estimate) for estimate in known], 1 - RISK, 0)).mean(0)
    return [name, str(len(others)), *(f"{share:.1%}" for share in (np.mean(own[:, 0] > 0), *caught))]


def main() -> None:
    parser = study.start("unknown_dishes", __doc__)
    parser.add_argument("--config", default="hierarchical_custom_small")
    parser.add_argument("--others", nargs="*", default=[], help="folders of photos that should be unknown")
    args = parser.parse_args()
    whole = load_config(args.config, data_root=args.data_root)
    data = write_dishes(args.out / "data", whole)
    checkpoint = study.trained(load_config(args.config, data_root=data, work_dir=args.out))["checkpoint"]
    model, test = Inferencer(checkpoint), open_split(whole, "test")
    known, unseen = [], []
    estimates = model.estimates(sample.photo for sample in test.samples)
    for sample, estimate in zip(tqdm(test.samples, "Test photos"), estimates, strict=True):
        if (dish := test.classes[sample.dish]) in model.classes:
            known.append((estimate, model.classes.index(dish)))
        else:
            unseen.append(estimate)

    plain = replace(model.card, dish_familiarity=None)
    rows = [
        answers_row("The dish or nothing", known, plain, may_climb=False),
        answers_row("The dish, or else the cuisine", known, plain, may_climb=True),
        answers_row("The same, with unknown", known, model.card, may_climb=True),
    ]
    print_table(["", "Dish", "Only the cuisine", "No answer", "Wrong", "Candidates hold the dish", "Candidates"], rows)
    print(f"With cuisines alone, {unanswered_with_cuisines_alone(known, plain):.1%} get no answer.")

    others = {folder: list(model.estimates(find_photos([folder]).values())) for folder in args.others}
    familiar = [estimate for estimate, _ in known]
    groups = {"Known dishes": familiar, "Unseen dishes": unseen, **others}
    rows = [novelty_row(name, familiar, group, model.card) for name, group in groups.items()]
    print_table(["", "Photos", "Unknown", "At 5%: distance", "At 5%: softmax", "At 5%: entropy"], rows)


if __name__ == "__main__":
    main()
