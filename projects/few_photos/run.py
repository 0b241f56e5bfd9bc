"""How far a frozen DINOv2 gets on MyFood: with five photos a food, and when two foods are added to a model."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmfood.apis import Inferencer, load_config, print_table, train
from mmfood.data import IGNORE
from projects import study
from projects.study import Labelled

PHOTOS_A_FOOD = 5
Scores = dict[str, dict[str, float]]


def draw(photos: Sequence[Labelled], foods: Sequence[int], seed: int) -> list[Labelled]:
    """For each of the foods, a few random photos in which it is the largest."""
    largest = np.array([np.bincount(mask.ravel(), minlength=IGNORE)[1:IGNORE].argmax() + 1 for _, mask in photos])
    rng = np.random.default_rng(seed)
    chosen = [rng.choice(np.flatnonzero(largest == food), PHOTOS_A_FOOD, replace=False) for food in foods]
    return [photos[index] for index in np.concatenate(chosen)]


def scores(checkpoint: Path, photos: Sequence[Labelled], classes: Sequence[str], added: int) -> Scores:
    """Each class's IoU in percent: on the pixels of `all` the model's classes, and without the last, `added` ones."""
    model = Inferencer(checkpoint)
    ids = np.array([classes.index(name) for name in model.classes])
    confusion = np.zeros((IGNORE + 1, len(classes)))
    for sample, mask in tqdm(photos, "Scoring", unit="photo"):
        pairs = mask.astype(int) * len(classes) + ids[model(sample.photo).mask]
        confusion += np.bincount(pairs.ravel(), minlength=confusion.size).reshape(confusion.shape)

    def ious(count: int) -> dict[str, float]:
        counted = confusion[np.ix_(ids[:count], ids)]
        hits = counted.diagonal()
        return dict(zip(model.classes, 100 * hits / (counted.sum(0)[:count] + counted.sum(1) - hits), strict=False))

    return dict(all=ious(len(ids)), old=ious(len(ids) - added))


class Runs:
    def __init__(self, args: argparse.Namespace) -> None:
        cfg = load_config("bayes_dinov2_myfood", data_root=args.data_root)
        self.classes, self.training, self._scored = study.labelled_splits(cfg, args.tune)
        self._args = args

    def run(
        self, name: str, photos: Sequence[Labelled], foods: Sequence[int], extend: str | None = None, **settings: object
    ) -> Scores:
        """Train bayes_dinov2_custom, and score it. `extend` names an earlier run."""
        folder = self._args.out / name

        def compute() -> Scores:
            data = study.write_data(folder / "data", photos, self.classes, foods)
            cfg = load_config("bayes_dinov2_custom", data_root=data, work_dir=folder, hold_out=0, **settings)
            checkpoint = train(cfg, extend and self._args.out / extend)
            return scores(checkpoint, self._scored, self.classes, added=len(foods) if extend else 0)

        return study.once(folder / "scores.json", compute)


def mean_of(ious: dict[str, float], names: Sequence[str]) -> float:
    return float(np.mean([ious[name] for name in names]))


def extension_row(runs: Runs, pair: str, seeds: Sequence[int]) -> list[str]:
    added = pair.split(",")
    new = [runs.classes.index(name) for name in added]
    old = [food for food in range(1, len(runs.classes)) if food not in new]
    kept = [runs.classes[food] for food in old]
    without = [(sample, mask) for sample, mask in runs.training if not np.isin(mask, new).any()]
    before = runs.run(f"without {pair}", without, old, input_size=224, epochs=4)
    after = [
        runs.run(f"adding {pair} {seed}", draw(runs.training, new, seed), new, f"without {pair}") for seed in seeds
    ]
    return [
        " and ".join(added),
        study.spread(mean_of(run["all"], added) for run in after),
        f"{mean_of(before['all'], kept):.1f}",
        study.spread(mean_of(run["old"], kept) for run in after),
        study.spread(mean_of(run["all"], kept) for run in after),
    ]


def main() -> None:
    parser = study.start("few_photos", __doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3], help="of the draws of five photos a food")
    parser.add_argument("--pairs", nargs="*", default=["beans,spaghetti", "boiled egg,steak", "chicken breast,rice"])
    parser.add_argument("--pair-seeds", type=int, nargs="+", default=[1], help="of the draws for each pair")
    parser.add_argument("--tune", action="store_true", help="score on a fifth of train, and leave val untouched")
    args = parser.parse_args()
    runs = Runs(args)
    foods = range(1, len(runs.classes))
    few = [runs.run(f"few {seed}", draw(runs.training, foods, seed), foods) for seed in args.seeds]
    rows = [extension_row(runs, pair, args.pair_seeds) for pair in args.pairs]
    print_table(
        ["Photos a food", "mIoU"], [[PHOTOS_A_FOOD, study.spread(mean_of(run["all"], runs.classes) for run in few)]]
    )
    print_table(["Added", "Their IoU", "Old foods before", "After", "After, on all pixels"], rows)


if __name__ == "__main__":
    main()
