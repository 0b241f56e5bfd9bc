"""Times the head on frozen DINOv2: its training against the small GourmetNet's, and 100 samples against one pass."""

import argparse
import os
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import common
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmfood.apis import Inferencer, load_config, open_split, print_table, train
from mmfood.memory import keep_freed_memory

_SAMPLED_PHOTOS = 10


@HOOKS.register_module()
class Stopwatch(Hook):
    """Sums the seconds of the training epochs, and those of the validations."""

    seconds: Counter[str] = Counter()  # noqa: RUF012  (the Runner builds the instance)

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        self.seconds[mode] -= time.perf_counter()

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        self.seconds[mode] += time.perf_counter()


def training_seconds(config: str, data: dict[str, str], folder: Path, is_extrapolated: bool) -> float:
    """Of a default run with an empty cache. An extrapolated one runs one epoch and one validation."""
    os.environ["MMFOOD_CACHE"] = str(folder / "cache")
    keep_freed_memory()
    loop = load_config(config).train_cfg
    cfg = load_config(config, work_dir=folder, epochs=1 if is_extrapolated else None, **data)
    cfg.custom_hooks = [dict(type="Stopwatch")]
    if is_extrapolated:
        cfg.default_hooks.familiarity.backbone = None  # The rival is spared its pass through DINOv2.
    seconds = common.seconds(partial(train, cfg))
    if is_extrapolated:
        seconds += (loop.max_epochs - 1) * Stopwatch.seconds["train"]
        seconds += (loop.max_epochs // loop.val_interval - 1) * Stopwatch.seconds["val"]
    return seconds


def sampling_seconds(run: Path, photos: list[Path]) -> dict[str, float]:
    keep_freed_memory()
    works = {f"{samples} samples": partial(Inferencer(run, samples), photos) for samples in (0, 100)}
    return {name: seconds / len(photos) for name, seconds in common.median_seconds(works, 5).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", required=True)
    parser.add_argument("--ann-format")
    parser.add_argument("--config", default="bayes_dinov2_myfood")
    parser.add_argument("--work-dir", type=Path, help="keeps the runs")
    args = parser.parse_args()
    data = dict(data_root=args.data_root, ann_format=args.ann_format)
    with tempfile.TemporaryDirectory() as scratch:
        runs = args.work_dir or Path(scratch)
        measured = {
            config: common.in_own_process(training_seconds, config, data, runs / config, config != args.config)
            for config in ("bayes_gourmetnet_custom_small", args.config)
        }
        samples = open_split(load_config(args.config, **data), "val").samples[:_SAMPLED_PHOTOS]
        sampling, _ = common.in_own_process(sampling_seconds, runs / args.config, [sample.photo for sample in samples])
    slowest = max(seconds for seconds, _ in measured.values())
    rows = [[name, f"{s:.0f}", f"{slowest / s:.1f}x", f"{memory:.1f}"] for name, (s, memory) in measured.items()]
    print_table(["Training", "s", "speed", "peak GB"], rows)
    rows = [[name, f"{1000 * s:.0f}", f"{s / sampling['0 samples']:.2f}x"] for name, s in sampling.items()]
    print_table(["From a file to a result", "ms a photo", "time"], rows)


if __name__ == "__main__":
    main()
