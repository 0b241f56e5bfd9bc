"""What the studies share: runs that are done once and resumed if cut short."""

import argparse
import json
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from PIL import Image

from mmfood.apis import evaluate, open_split, train
from mmfood.data import IGNORE, Sample
from mmfood.memory import keep_freed_memory

Labelled = tuple[Sample, np.ndarray]
"""A photo with its mask."""


def start(name: str, description: str | None) -> argparse.ArgumentParser:
    """Set the process up as the commands do, and give a parser with the usual options."""
    keep_freed_memory()
    warnings.filterwarnings("ignore", module="mm")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-root")
    parser.add_argument("--ann-format")
    parser.add_argument("--out", type=Path, default=Path("work_dirs", name), help="a rerun resumes from here")
    return parser


def once(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        content = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")  # A stop must not leave half a result that counts as done.
        partial.write_text(content, encoding="utf-8")
        partial.replace(path)
    return json.loads(path.read_text(encoding="utf-8"))


def trained(cfg: Config) -> dict[str, Any]:
    """The `checkpoint` of a config, and the `seconds` that its last sitting took."""

    def run() -> dict[str, Any]:
        began, cfg.resume = time.perf_counter(), True
        return dict(checkpoint=str(train(cfg)), seconds=time.perf_counter() - began)

    return once(Path(cfg.work_dir, "trained.json"), run)


def tested(cfg: Config, samples: int) -> dict[str, Any]:
    """The metrics of a config, which is trained first."""
    checkpoint, out = trained(cfg)["checkpoint"], Path(cfg.work_dir, f"test_{samples}")
    return once(out / "metrics.json", lambda: evaluate(cfg, checkpoint, out, mc_samples=samples))


def spread(values: Iterable[float | None], digits: int = 1) -> str:
    """The mean and, for several values, their standard deviation."""
    known = [value for value in values if value is not None]
    deviation = f" ± {statistics.stdev(known):.{digits}f}" if len(known) > 1 else ""
    return f"{statistics.mean(known):.{digits}f}{deviation}" if known else "n/a"


def link(path: Path, photo: Path) -> None:
    """Put a photo into another dataset. A link, unlike a copy, shares its cached features."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(photo)


def with_masks(samples: Iterable[Sample], classes: tuple[str, ...]) -> Iterator[Labelled]:
    return ((sample, sample.mask(classes)) for sample in samples)


def labelled_splits(cfg: Config, is_tuning: bool) -> tuple[tuple[str, ...], list[Labelled], list[Labelled]]:
    """The classes, the training photos and those to score: val's, or while tuning a fifth of train."""
    split = open_split(cfg, "train")
    training = list(with_masks(split.samples, split.classes))
    if is_tuning:
        return split.classes, [photo for index, photo in enumerate(training) if index % 5], training[::5]
    return split.classes, training, list(with_masks(open_split(cfg, "val").samples, split.classes))


def write_split(folder: Path, classes: Sequence[str], photos: Iterable[Labelled]) -> None:
    """Write one split as PNG masks, with the class list above it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder.parent / "classes.txt").write_text("\n".join(classes), encoding="utf-8")
    for sample, mask in photos:
        path = folder / "masks" / f"{sample.name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(mask).save(path)
        link(folder / "img" / f"{sample.name}{sample.photo.suffix}", sample.photo)


def write_data(root: Path, photos: Sequence[Labelled], classes: Sequence[str], foods: Sequence[int]) -> Path:
    """A dataset that labels `foods` alone. Any other of the classes is left as background."""
    new_ids = np.zeros(IGNORE + 1, np.uint8)
    new_ids[[*foods, IGNORE]] = [*range(1, len(foods) + 1), IGNORE]
    names = [classes[class_id] for class_id in (0, *foods)]
    write_split(root / "train", names, ((sample, new_ids[mask]) for sample, mask in photos))
    return root
