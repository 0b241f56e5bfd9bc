"""Gives every training mask the same habit, and audits the masks without and with ten trusted photos."""

import argparse
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr

from mmfood import Inferencer
from mmfood.apis import load_config, open_split, print_table
from mmfood.audit import audit
from mmfood.data import IGNORE, Listing, Sample
from projects import study

TRUSTED = 10
RIM_WIDTH = 0.04  # of the photo's side
WEAK_STEPS, WEAK_BATCH, WEAK_SIZE = 240, 8, (128, 96)
HABITS = ("weak_model", "rim", "look_alike")

Redraw = Callable[[Sample, np.ndarray], np.ndarray]
"""Gives a photo's new class ids [H, W], from its true ones."""
Scores = dict[str, tuple[float, float]]
"""The audit's score and the true error of each photo, by name."""


def write_true_masks(root: Path, samples: Sequence[Sample], classes: tuple[str, ...]) -> None:
    study.write_split(root / "train", classes, study.with_masks(samples, classes))


def weak_model(held_out: Listing, out: Path) -> Redraw:
    """The masks of a small network that was trained briefly, and on the held-out photos alone."""
    write_true_masks(out / "data", held_out.samples, held_out.classes)
    epochs = math.ceil(WEAK_STEPS / (len(held_out.samples) // WEAK_BATCH))
    settings = dict(data_root=out / "data", work_dir=out, input_size=WEAK_SIZE, epochs=epochs, hold_out=0)
    cfg = load_config("bayes_gourmetnet_custom_small", {"default_hooks.familiarity.backbone": None}, **settings)
    model = Inferencer(study.trained(cfg)["checkpoint"], mc_samples=0)
    return lambda sample, mask: np.where(mask == IGNORE, mask, model(sample.photo).mask)


def rim(train: Listing, name: str) -> Redraw:
    """This food always takes in a band of the background around it."""
    food = train.classes.index(name)

    def redraw(sample: Sample, mask: np.ndarray) -> np.ndarray:
        distance = cv2.distanceTransform((mask != food).astype(np.uint8), cv2.DIST_L2, 5)
        return np.where((mask == 0) & (distance <= RIM_WIDTH * math.sqrt(mask.size)), food, mask)

    return redraw


def look_alike(train: Listing, names: Sequence[str]) -> Redraw:
    """The first food is always labelled as the second."""
    food, other = map(train.classes.index, names)
    return lambda sample, mask: np.where(mask == food, other, mask)


def choose_trusted(noisy: Listing, label: str | None, seed: int) -> list[str]:
    """Photos at random, as a user would pick them who doubts one label: among those that have it, right or wrong."""
    names = [
        sample.name
        for sample in noisy.samples
        if label is None or noisy.classes.index(label) in sample.mask(noisy.classes)
    ]
    return np.random.default_rng(seed).permutation(names)[:TRUSTED].tolist()


def correlations(scores: Scores) -> tuple[float, float]:
    """Spearman's, over all photos and over the wrongly labelled ones alone."""
    score, error = np.array(list(scores.values())).T
    return spearmanr(score, error).statistic, spearmanr(score[error > 0], error[error > 0]).statistic


def rows_for(habit: str, args: argparse.Namespace, train: Listing, held_out: Listing) -> list[list[str]]:
    folder = args.out / habit

    def write_data() -> None:
        if habit == "weak_model":
            redraw = weak_model(held_out, folder / "model")
        else:
            redraw = rim(train, args.rim) if habit == "rim" else look_alike(train, args.look_alike)
        redrawn = ((sample, redraw(sample, mask)) for sample, mask in study.with_masks(train.samples, train.classes))
        study.write_split(folder / "data/train", train.classes, redrawn)

    def audited(trusted: Path | None = None) -> Scores:
        cfg = load_config(args.config, data_root=folder / "data")
        result = audit(cfg, folder / "audit", folds=args.folds, clean_root=args.out / "clean", trusted=trusted)
        return {row["image"]: (row["score"], row["true_error"]) for row in result["ranking"]}

    def audited_with_trusted(seed: int) -> Scores:
        noisy = open_split(load_config(args.config, data_root=folder / "data", hold_out=0), "train")
        names = choose_trusted(noisy, dict(rim=args.rim, look_alike=args.look_alike[1]).get(habit), seed)
        chosen = [sample for sample in train.samples if sample.name in names]
        write_true_masks(folder / f"trusted_{seed}", chosen, train.classes)
        return audited(folder / f"trusted_{seed}")

    study.once(folder / "data.json", write_data)
    alone = study.once(folder / "alone.json", audited)
    taught = [study.once(folder / f"trusted_{seed}.json", partial(audited_with_trusted, seed)) for seed in args.seeds]
    return [
        [habit, str(count), *(study.spread(column, 2) for column in zip(*map(correlations, runs), strict=True))]
        for count, runs in ((0, [alone]), (TRUSTED, taught))
    ]


def main() -> None:
    parser = study.start("systematic_noise", __doc__)
    parser.add_argument("--rim", metavar="FOOD", required=True)
    parser.add_argument("--look-alike", nargs=2, metavar=("FOOD", "LABELLED_AS"), required=True)
    parser.add_argument("--habits", nargs="+", choices=HABITS, default=HABITS)
    parser.add_argument("--config", default="bayes_dinov2_custom")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6], help="each draws other trusted photos")
    args = parser.parse_args()
    cfg = load_config(args.config, data_root=args.data_root, ann_format=args.ann_format)
    train, held_out = open_split(cfg, "train"), open_split(cfg, "test")
    study.once(args.out / "clean.json", lambda: write_true_masks(args.out / "clean", train.samples, train.classes))
    rows = [row for habit in args.habits for row in rows_for(habit, args, train, held_out)]
    print_table(["Habit", "Trusted", "All photos", "The wrong photos"], rows)


if __name__ == "__main__":
    main()
