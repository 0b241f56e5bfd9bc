"""Plots error against time for a trained model on real photos, against a reference of many samples."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import numpy as np
from peers import PEERS, make_peer

from mmfood.answers import find_photos
from mmfood.apis import Inferencer, print_table
from mmfood.data.photos import read_photo
from mmfood.files import write_file
from mmfood.memory import keep_freed_memory
from mmfood.report.plots import chart_style, figure_png, new_figure

MEASURES = ("mask: share of pixels that differ", "entropy: RMS, nats", "mutual information: RMS, nats")
DESIGNS = {"independent": ((10, 30, 100), False), "stratified": ((10, 20, 30, 40, 50, 100), True)}


def errors(results: list[Any], references: list[Any]) -> list[float]:
    def stacked(name: str) -> tuple[np.ndarray, ...]:
        return tuple(np.concatenate([getattr(r, name).ravel() for r in group]) for group in (results, references))

    maps = (np.subtract(*stacked(name)) for name in ("entropy", "mutual_information"))
    return [np.not_equal(*stacked("mask")).mean(), *(np.sqrt(np.mean(difference**2)) for difference in maps)]


def plot(path: Path, lines: dict[str, np.ndarray]) -> None:
    """Each line has rows of T, seconds and the three errors."""
    with chart_style():
        canvas = new_figure(11, 3.4)
        for column, (axes, measure) in enumerate(zip(canvas.subplots(1, 3), MEASURES, strict=True), start=2):
            for name, rows in lines.items():
                axes.plot(rows[:, 1], rows[:, column], "o-", label=name, markersize=4)
            axes.axhline(lines[PEERS[0]][-1, column], color="0.6", linestyle=":", label="100 independent samples")
            axes.set(xlabel="seconds a photo", title=measure, xlim=0, ylim=0)
        axes.legend(frameon=False)
        write_file(path, figure_png(canvas))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("folder", help="of photos")
    parser.add_argument("--photos", type=int, default=6)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--reference", type=int, default=1000, help="stratified samples, in float32")
    parser.add_argument("--plot", type=Path, default=Path("work_dirs/error_against_time.png"))
    parser.add_argument("--precision-only", action="store_true", help="just compare rounding with sampling noise")
    args = parser.parse_args()
    keep_freed_memory()
    paths = list(find_photos([args.folder]).values())
    photos = [read_photo(path) for path in paths[:: max(1, len(paths) // args.photos)][: args.photos]]

    def run(samples: int, seed: int, **options: Any) -> tuple[list[Any], float]:
        model = Inferencer(args.checkpoint, samples, seed, **options)
        start = common.now()
        return model(photos), (common.now() - start) / len(photos)

    exact, other = (run(100, seed, stratified=False, precision="float32")[0] for seed in (0, 1))
    rounded = run(100, 0, stratified=False, precision="bfloat16")[0]
    rounding = ["bfloat16 against float32", *(f"{value:.1e}" for value in errors(rounded, exact))]
    # Two runs differ by sqrt(2) times the noise of one.
    noise = ["sampling noise", *(f"{value / 2**0.5:.1e}" for value in errors(other, exact))]
    print_table(["100 independent samples", *MEASURES], [rounding, noise])
    if args.precision_only:
        return

    references, _ = run(args.reference, 1000, precision="float32")
    curves = defaultdict(list)
    for design, (counts, stratified) in DESIGNS.items():
        for samples in counts:
            # The independent runs stand for the peers too, so they have the plain loop's precision.
            options = dict(stratified=stratified, precision="auto" if stratified else "float32")
            runs = [run(samples, seed, **options) for seed in range(args.repeats)]
            error = np.mean([errors(results, references) for results, _ in runs], 0)
            curves[design].append([samples, min(time for _, time in runs), *error])

    per_sample = {}
    for name, tuned in [(PEERS[0], False), *((peer, True) for peer in PEERS)]:
        model, (photo,) = common.plain_network(args.checkpoint, photos[:1])
        peer = make_peer(name, model, tuned)
        label = f"{name}, tuned" if tuned else name
        per_sample[label] = common.median_seconds({name: lambda p=peer, x=photo: p(x, 20)}, 2)[name] / 20
    best = min(per_sample, key=per_sample.__getitem__)
    lines = {"mmfood": np.array(curves["stratified"])}
    for name in (PEERS[0], best):
        lines[name] = np.array(curves["independent"])
        lines[name][:, 1] = lines[name][:, 0] * per_sample[name]

    table = [
        [name, int(samples), f"{time:.2f}", *(f"{value:.2e}" for value in error)]
        for name, rows in lines.items()
        for samples, time, *error in rows
    ]
    print_table(["", "T", "s a photo", *MEASURES], table)
    plot(args.plot, lines)


if __name__ == "__main__":
    main()
