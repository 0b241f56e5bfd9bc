"""Copies of a dataset with other masks."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mmfood.data import Sample
from projects import study

Redraw = Callable[[Sample, np.ndarray], np.ndarray]
"""Gives a photo's new class ids [H, W], from its true ones."""


def write_split(folder: Path, samples: Iterable[Sample], classes: Sequence[str], redraw: Redraw | None = None) -> None:
    """Write one split as PNG masks, with the class list above it."""
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    (folder.parent / "classes.txt").write_text("\n".join(classes), encoding="utf-8")
    for sample in samples:
        mask, path = sample.mask(classes), folder / "masks" / f"{sample.name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(redraw(sample, mask) if redraw else mask).save(path)
        study.link(folder / "img" / f"{sample.name}{sample.photo.suffix}", sample.photo)
