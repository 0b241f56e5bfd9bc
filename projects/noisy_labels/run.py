"""Damages a fifth of a dataset's masks, audits them, and retrains without the flagged photos."""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.segmentation.rank import get_label_quality_scores

from mmfood.answers import SegmentationEstimate
from mmfood.apis import load_config, open_split, print_table
from mmfood.audit import audit
from mmfood.data import IGNORE, Listing, Sample, read_photo
from projects import study
from projects.noisy_labels.damage import DAMAGE, fault_of

DAMAGED_SHARE = 0.2
MEASURES = ("score", "EM1", "EM2", "EM3", "mean_entropy", "cleanlab", "random", "named_rightly")
MEASURES += ("score_skipping", "cleanlab_skipping")


def made_room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_copy(splits: dict[str, Listing], root: Path, kinds: list[str], seed: int) -> dict[str, str]:
    """Copy the data as PNG masks, a fifth of train damaged by each of `kinds` in turn. Gives each one's fault."""
    rng, train = np.random.default_rng(seed), splits["train"]
    chosen = rng.permutation(len(train.samples))[: round(DAMAGED_SHARE * len(train.samples)) if kinds else 0]
    damage = {train.samples[index].photo: kinds[turn % len(kinds)] for turn, index in enumerate(chosen)}
    faults = {}

    def redraw(sample: Sample, clean: np.ndarray) -> np.ndarray:
        if sample.photo not in damage or not np.setdiff1d(clean, [0, IGNORE]).size:
            return clean
        kind = damage[sample.photo]
        spoiled = DAMAGE[kind](np.array(read_photo(sample.photo)), clean, len(train.classes), rng)
        faults[sample.name] = fault_of(kind, clean, spoiled)
        return spoiled

    for name, split in splits.items():
        photos = study.with_masks(split.samples, split.classes)
        study.write_split(root / name, split.classes, ((sample, redraw(sample, mask)) for sample, mask in photos))
    return faults


def audited(args: argparse.Namespace, folder: Path, planted: dict[str, str]) -> dict[str, Any]:
    """Each measure's overlap with the truly worst tenth, how often it names the fault rightly, and the ranking."""

    def ask_cleanlab(name: str, estimate: SegmentationEstimate, labels: np.ndarray) -> None:
        counted = labels != IGNORE
        probs = estimate.probs[counted].T[None, :, None]
        quality, _ = get_label_quality_scores(labels[counted][None, None], probs, verbose=False)
        made_room_for(folder / "cleanlab" / f"{name}.txt").write_text(str(float(quality[0])))

    cfg = load_config(args.config, data_root=folder / "data")
    result = audit(cfg, folder / "audit", folds=args.folds, clean_root=args.out / "clean", observe=ask_cleanlab)
    rows, tenth = result["ranking"], result["comparison"][-1]
    names, count = [row["image"] for row in rows], tenth["photos"]
    worst = {row["image"] for row in sorted(rows, key=lambda row: -row["true_error"])[:count]}
    by_cleanlab = sorted(names, key=lambda name: float((folder / "cleanlab" / f"{name}.txt").read_text()))
    named = [row["kind"] == planted[row["image"]] for row in rows[:count] if row["image"] in planted]

    def overlap(order: list[str], skipped: Sequence[str] = ()) -> float:
        picked = [name for name in order if name in worst or name not in skipped][:count]
        return len(worst.intersection(picked)) / count

    measured = dict(tenth["overlap"], cleanlab=overlap(by_cleanlab), named_rightly=float(np.mean(named)))
    measured.update(score_skipping=overlap(names, args.skip), cleanlab_skipping=overlap(by_cleanlab, args.skip))
    return dict(measured, ranking=names)


def retrained(args: argparse.Namespace, folder: Path, seed: int, ranking: list[str]) -> list[float]:
    flagged = ranking[: round(DAMAGED_SHARE * len(ranking))]
    with (folder / "review.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("image", "mark"), *((name, "drop") for name in flagged)])
    epochs = args.epochs or load_config(args.config).train_cfg.max_epochs
    noisy = dict(data_root=folder / "data", epochs=epochs)
    # The smaller set gets more epochs, so that all three take as many steps.
    filtered = dict(noisy, exclude=folder / "review.csv", epochs=round(epochs / (1 - DAMAGED_SHARE)))
    runs = dict(clean=dict(noisy, data_root=args.out / "clean"), noisy=noisy, audited=filtered)
    common = dict(input_size=args.input_size, seed=seed)
    configs = (load_config(args.config, work_dir=folder / name, **common, **data) for name, data in runs.items())
    return [study.tested(cfg, 0)["mIoU"] for cfg in configs]


def main() -> None:
    parser = study.start("noisy_labels", __doc__)
    parser.add_argument("--config", default="bayes_dinov2_custom")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="of the mixed damage")
    parser.add_argument("--kind-seeds", type=int, nargs="*", default=[1], help="of each kind of damage alone")
    parser.add_argument("--retrain-seeds", type=int, nargs="*", default=[1], help="some of --seeds")
    parser.add_argument("--skip", nargs="+", default=[], help="photos whose original annotation is itself wrong")
    parser.add_argument("--epochs", type=int, help="of the retraining")
    parser.add_argument("--input-size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="of the retraining")
    args = parser.parse_args()
    cfg = load_config(args.config, data_root=args.data_root, ann_format=args.ann_format)
    splits = {name: open_split(cfg, name) for name in ("train", "test")}
    study.once(args.out / "clean.json", lambda: write_copy(splits, args.out / "clean", [], 0))

    def damaged_and_audited(kind: str, seed: int) -> dict[str, Any]:
        folder, kinds = args.out / f"{kind}_{seed}", list(DAMAGE) if kind == "mixed" else [kind]
        planted = study.once(folder / "damaged.json", lambda: write_copy(splits, folder / "data", kinds, seed))
        return study.once(folder / "overlap.json", lambda: audited(args, folder, planted))

    plan = {"mixed": args.seeds} | (dict.fromkeys(DAMAGE, args.kind_seeds) if args.kind_seeds else {})
    results = {kind: [damaged_and_audited(kind, seed) for seed in seeds] for kind, seeds in plan.items()}
    scores = [
        retrained(args, args.out / f"mixed_{seed}", seed, damaged_and_audited("mixed", seed)["ranking"])
        for seed in args.retrain_seeds
    ]
    rows = (
        [kind, *(study.spread((run[name] for run in runs), 2) for name in MEASURES)] for kind, runs in results.items()
    )
    print_table(["Damage", *MEASURES], rows)
    if scores:
        names = "clean masks", "a fifth damaged", "the same, without the flagged fifth"
        print_table(["Trained on", "mIoU"], zip(names, map(study.spread, zip(*scores, strict=True)), strict=True))


if __name__ == "__main__":
    main()
