"""How near an exported file comes to 1,000 samples, beside 20 independent ones, and how it scores."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmfood.apis import Inferencer, evaluate, held_out_split, print_table, saved_config
from mmfood.export import export
from projects import study

REFERENCE_SAMPLES, FEW_SAMPLES, SEEDS = 1000, 20, (1, 2, 3)
MAPS = ("best_class", "entropy", "mutual_information")


def maps_of(model: Inferencer, photos: list[Path]) -> list[np.ndarray]:
    estimates = list(tqdm(model.estimates(photos), total=len(photos), unit="photo", leave=False))
    return [np.array([getattr(estimate, name) for estimate in estimates]) for name in MAPS]


def errors(maps: list[np.ndarray], reference: list[np.ndarray]) -> list[float]:
    """The mask's in percent, the entropy's in nats, and the correlation of the mutual information."""
    has_information = maps[2].dtype != object
    correlation = np.corrcoef(maps[2].ravel(), reference[2].ravel())[0, 1] if has_information else np.nan
    return [100 * np.mean(maps[0] != reference[0]), np.sqrt(np.mean((maps[1] - reference[1]) ** 2)), correlation]


def scores(args: argparse.Namespace, model: Any, name: str) -> list[float]:
    cfg, out = saved_config(model, data_root=args.data_root, ann_format=args.ann_format), args.out / f"test {name}"
    metrics = study.once(out / "metrics.json", lambda: evaluate(cfg, model, out))
    return [metrics["mIoU"], metrics["AUROC"]]


def main() -> None:
    parser = study.start("one_pass", __doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--photos", type=Path, nargs="+", help="to compare the maps on (default: held-out ones)")
    parser.add_argument("--count", type=int, default=6, help="how many of them")
    parser.add_argument("--kinds", nargs="+", choices=("float32", "int8"), default=["float32", "int8"])
    parser.add_argument("--learn-from", nargs="*", default=[], help="photos, for a model whose data isn't here")
    args = parser.parse_args()
    files = {kind: args.out / f"{kind}.onnx" for kind in args.kinds}
    for kind, path in files.items():
        if not path.exists():
            export(args.checkpoint, path, photos=args.learn_from, int8=kind == "int8")
    photos = args.photos or [
        each.photo for each in held_out_split(args.checkpoint, args.data_root, args.ann_format).samples
    ]
    photos = photos[:: max(1, len(photos) // args.count)][: args.count]
    if not (stored := args.out / "reference.npz").exists():
        np.savez(stored, *maps_of(Inferencer(args.checkpoint, REFERENCE_SAMPLES, seed=99), photos))
    reference = list(np.load(stored).values())

    few = [
        errors(maps_of(Inferencer(args.checkpoint, FEW_SAMPLES, seed, stratified=False), photos), reference)
        for seed in SEEDS
    ]
    rows = {
        "Dropout off": errors(maps_of(Inferencer(args.checkpoint, 0), photos), reference),
        f"{FEW_SAMPLES} independent samples": np.mean(few, 0),
        **{kind: errors(maps_of(Inferencer(path), photos), reference) for kind, path in files.items()},
    }
    header = ["", "Mask differs, %", "Entropy, RMS", "Mutual information, correlation"]
    print_table(header, ([name, f"{a:.3f}", f"{b:.4f}", f"{c:.3f}"] for name, (a, b, c) in rows.items()))
    rows = {"Teacher": scores(args, args.checkpoint, "teacher")}
    rows |= {kind: scores(args, path, kind) for kind, path in files.items()}
    print_table(["", "mIoU", "AUROC"], ([name, f"{a:.2f}", f"{b:.4f}"] for name, (a, b) in rows.items()))


if __name__ == "__main__":
    main()
