"""Charts, saved as PNG files. Each function gives back its path."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mmfood.files import atomic_write

# Class names are text, also when they hold dollar signs.
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_MAX_BARS = 250


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches, saved when the block ends."""
    with matplotlib.rc_context(_STYLE):
        canvas = Figure((width, height), dpi=100, layout="constrained")
        yield canvas
        with atomic_write(path) as file:
            canvas.savefig(file, format="png")


def lines(
    path: Path, series: Mapping[str, tuple[Any, Any]], x_label: str, y_label: str, diagonal: bool = False
) -> Path:
    with figure(path, 5, 3.8) as canvas:
        axes = canvas.subplots()
        if diagonal:
            axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
        for name, (x, y) in series.items():
            axes.plot(x, y, "--" if "off" in name else "-", marker="." if diagonal else None, label=name)
        axes.set(xlabel=x_label, ylabel=y_label)
        if series:
            axes.legend(frameon=False)
    return path


def bars(path: Path, names: Sequence[str], series: Mapping[str, Any], label: str, sort: bool = False) -> Path:
    """A group of horizontal bars for each name. `sort` puts the first series' largest on top."""
    table = np.array(list(series.values()), float)
    order = (np.argsort(-table[0], kind="stable") if sort else np.arange(len(names)))[:_MAX_BARS]
    with figure(path, 6, 1 + len(order) * (0.12 + 0.05 * len(table))) as canvas:
        axes, thickness = canvas.subplots(), 0.8 / len(table)
        for index, (name, values) in enumerate(zip(series, table, strict=True)):
            axes.barh(np.arange(len(order)) + (index + 0.5) * thickness - 0.4, values[order], thickness, label=name)
        axes.set_yticks(range(len(order)), [names[index][:40] for index in order])
        axes.set(xlabel=label, ylim=(max(len(order), 1) - 0.4, -0.6))
        canvas.legend(frameon=False, loc="outside upper center", ncols=4)
    return path
