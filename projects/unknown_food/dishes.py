"""How often a classifier names the dish, only the cuisine or nothing, and how many unseen dishes it calls unknown."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from mmfood.answers import Classification, ClassificationEstimate, ModelCard, find_photos, finish
from mmfood.apis import Inferencer, calibrate, load_config, open_split, print_table
from projects import study

HELD_OUT_EVERY = 7
RISK = 0.05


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


def answers_row(name: str, results: list[Classification], truths: list[tuple[str, str]]) -> list[str]:
    """`truths` are each photo's dish and cuisine."""
    pairs = list(zip(results, truths, strict=True))
    shares = [np.mean([result.level == level for result in results]) for level in ("dish", "cuisine", None)]
    wrong = np.mean([result.answer not in (None, *truth) for result, truth in pairs])
    listed = np.mean([dish in result.candidates for result, (dish, _) in pairs])
    length = np.mean([len(result.candidates) for result in results])
    return [name, *(f"{share:.1%}" for share in (*shares, wrong, listed)), f"{length:.1f}"]


def at_the_risk(name: str, confidence: np.ndarray, is_wrong: np.ndarray) -> list[str]:
    """The best that one kind of answer can do, with its threshold chosen on these very photos."""
    answered = np.mean(is_wrong[np.argsort(-confidence)].cumsum() <= RISK * len(is_wrong))
    return [name, f"{1 - answered:.1%}"]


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
    if not (calibrated := args.out / "calibrated.pth").exists():
        calibrate(checkpoint, data, RISK, calibrated)
    model, test = Inferencer(calibrated), open_split(whole, "test")
    known, unseen, truths = [], [], []
    estimates = model.estimates(sample.photo for sample in test.samples)
    for sample, estimate in zip(tqdm(test.samples, "Test photos"), estimates, strict=True):
        if test.classes[sample.dish] in model.classes:
            known.append(estimate)
            truths.append((test.classes[sample.dish], test.cuisines[test.cuisine_of_dish[sample.dish]]))
        else:
            unseen.append(estimate)

    cards = {"As calibrated": model.card, "Without unknown": replace(model.card, dish_familiarity=None)}
    rows = [answers_row(name, [finish(each, card) for each in known], truths) for name, card in cards.items()]
    print_table(["", "Dish", "Only the cuisine", "No answer", "Wrong", "Candidates hold the dish", "Candidates"], rows)

    hierarchy = model.card.hierarchy
    dishes = np.array([model.classes.index(dish) for dish, _ in truths])
    owners = np.array(hierarchy.cuisine_of_dish)
    by_cuisine = np.array([np.bincount(owners, estimate.probs) for estimate in known])
    confidence, named = np.array([each.confidence for each in known]), np.array([each.dish for each in known])
    rows = [
        at_the_risk("Dishes alone", confidence, named != dishes),
        at_the_risk("Cuisines alone", by_cuisine.max(1), by_cuisine.argmax(1) != owners[dishes]),
    ]
    print_table([f"With exactly {RISK:.0%} wrong", "No answer"], rows)

    others = {folder: list(model.estimates(find_photos([folder]).values())) for folder in args.others}
    groups = {"Known dishes": known, "Unseen dishes": unseen, **others}
    rows = [novelty_row(name, known, group, model.card) for name, group in groups.items()]
    print_table(["", "Photos", "Unknown", "At 5%: distance", "At 5%: softmax", "At 5%: entropy"], rows)


if __name__ == "__main__":
    main()
