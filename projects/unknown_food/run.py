"""How many servings of foods that a model never saw it calls unknown, beside what its own doubt would catch."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmfood.answers import ModelCard, Portion, SegmentationEstimate, find_portions, finish, servings_in, tally_servings
from mmfood.apis import Inferencer, load_config, print_table
from mmfood.data import IGNORE
from projects import study
from projects.study import Labelled

FLAGGED = 0.05
RULES = ("novelty", "softmax", "entropy", "mutual information")
NEW_MENU = "20221130"
"""The lunch trays from this day on have dishes that the earlier ones lack."""


@dataclass
class Task:
    name: str
    training: list[Labelled]
    scored: list[Labelled]


def without_foods(name: str, training: list[Labelled], val: list[Labelled], classes: Sequence[str]) -> Task:
    held_out = [classes.index(food) for food in name.split(",")]
    return Task(name, [(sample, mask) for sample, mask in training if not np.isin(mask, held_out).any()], val)


def before_day(day: str, training: list[Labelled], val: list[Labelled]) -> Task:
    def is_later(photo: Labelled) -> bool:
        return re.findall(r"2022\d{4}", photo[0].name)[0] >= day

    later = [photo for photo in training if is_later(photo)]
    return Task(f"from {day}", [photo for photo in training if not is_later(photo)], val + later)


def scores_of(portion: Portion, estimate: SegmentationEstimate, plain: SegmentationEstimate) -> list[float]:
    """By each of RULES. Only the first sees food that the network calls background."""
    novelty = portion.novelty if portion.is_food else -np.inf
    if portion.is_overlooked:
        return [novelty, *[-np.inf] * 3]
    softmax = plain.probs[portion.pixels][:, portion.class_id].mean()
    return [novelty, -softmax, estimate.entropy[portion.pixels].mean(), portion.mutual_information]


def judge(estimate: SegmentationEstimate, plain: SegmentationEstimate, card: ModelCard, labels: np.ndarray) -> Any:
    """What became of one photo's annotated servings, and for each rule the threshold below which each is flagged."""
    maps = np.full((*estimate.entropy.shape, len(RULES)), -np.inf)
    for portion in find_portions(estimate, card.familiarity):
        maps[portion.pixels] = scores_of(portion, estimate, plain)
    small = np.asarray(Image.fromarray(labels).resize(maps.shape[1::-1], Image.Resampling.NEAREST))
    servings = [
        dict(known=food < len(card.classes), scores=np.quantile(maps[pixels], 0.5, 0, method="lower").tolist())
        for food, pixels in servings_in(small)
    ]
    result = finish(estimate, card)
    tally = tally_servings(result, labels)
    unknown = [index for index, serving in enumerate(result.servings) if serving.status == "unknown"]
    on_background = sum(bool(np.mean(small[result.serving_map == index] == 0) > 0.5) for index in unknown)
    return dict(servings=servings, known=tally.known, unknown=tally.unknown, on_background=on_background)


def run_task(args: argparse.Namespace, task: Task, classes: Sequence[str]) -> list[Any]:
    folder = args.out / task.name
    foods = sorted({int(food) for _, mask in task.training for food in np.unique(mask)} - {0, IGNORE})
    data = study.write_data(folder / "data", task.training, classes, foods)
    settings = dict(data_root=data, work_dir=folder, hold_out=0, epochs=args.epochs, input_size=args.input_size)
    checkpoint = study.trained(load_config(args.config, **settings))["checkpoint"]
    # The model's ids, and then one for each food that it lacks.
    ids = np.full(IGNORE + 1, IGNORE, np.uint8)
    ids[[0, *foods, *sorted(set(range(1, len(classes))) - {*foods})]] = range(len(classes))
    sampled, plain = Inferencer(checkpoint, args.mc_samples), Inferencer(checkpoint, 0)
    photos = [sample.photo for sample, _ in task.scored]
    together = zip(sampled.estimates(photos), plain.estimates(photos), tqdm(task.scored, task.name), strict=True)
    return [judge(estimate, once, sampled.card, ids[mask]) for estimate, once, (_, mask) in together]


def row_of(name: str, photos: list[Any]) -> list[object]:
    servings = [serving for photo in photos for serving in photo["servings"]]
    scores, is_known = (np.array([serving[key] for serving in servings]) for key in ("scores", "known"))
    thresholds = np.quantile(scores[is_known], 1 - FLAGGED, 0, method="higher")
    caught = (scores[~is_known] > thresholds).mean(0)

    def share(kind: str, outcome: str) -> float:
        return sum(photo[kind].get(outcome, 0) for photo in photos) / sum(sum(photo[kind].values()) for photo in photos)

    by_default = share("unknown", "flagged"), share("known", "flagged"), share("unknown", "missed")
    on_background = f"{np.mean([photo['on_background'] for photo in photos]):.2f}"
    counts = f"{np.sum(~is_known)} / {np.sum(is_known)}"
    return [name, counts, on_background, *(f"{value:.1%}" for value in (*by_default, *caught))]


def main() -> None:
    parser = study.start("unknown_food", __doc__)
    parser.add_argument("--config", default="bayes_dinov2_custom")
    parser.add_argument("--without", nargs="*", default=[], help="sets of foods to hold out, such as beans,spaghetti")
    parser.add_argument("--new-menu", action="store_true", help="hold out the lunch trays' last two days")
    parser.add_argument("--tune", action="store_true", help="score on a fifth of train, and leave val untouched")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--input-size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--mc-samples", type=int, default=100)
    args = parser.parse_args()
    cfg = load_config(args.config, data_root=args.data_root, ann_format=args.ann_format)
    classes, training, val = study.labelled_splits(cfg, args.tune)
    tasks = [without_foods(name, training, val, classes) for name in args.without]
    tasks += [before_day(NEW_MENU, training, val)] if args.new_menu else []
    rows = []
    for task in tasks:
        photos = study.once(args.out / task.name / "servings.json", lambda task=task: run_task(args, task, classes))
        rows.append(row_of(task.name, photos))
    by_default = "On background, a photo", "Caught", "Known flagged", "Vanished"
    print_table(["Held out", "Unseen / known", *by_default, *(f"At 5%: {rule}" for rule in RULES)], rows)


if __name__ == "__main__":
    main()
