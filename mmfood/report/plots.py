"""Charts, as the content of PNG files."""

import io
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

_MAX_BARS = 250


def chart_style() -> AbstractContextManager[None]:
    """Draw and encode a chart inside this. Class names stay text in it, also when they hold dollar signs."""
    return matplotlib.rc_context(
        {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
    )


def new_figure(width: float, height: float) -> Figure:
    """A figure of that many inches."""
    return Figure((width, height), dpi=100, layout="constrained")


def figure_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def lines(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]], x_label: str, y_label: str, diagonal: bool = False
) -> bytes:
    with chart_style():
        figure = new_figure(5, 3.8)
        axes = figure.subplots()
        if diagonal:
            axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
        for name, (x, y) in series.items():
            axes.plot(x, y, "--" if "off" in name else "-", marker="." if diagonal else None, label=name)
        axes.set(xlabel=x_label, ylabel=y_label)
        if series:
            axes.legend(frameon=False)
        return figure_png(figure)


def bars(names: Sequence[str], series: Mapping[str, ArrayLike], label: str, sort: bool = False) -> bytes:
    """A group of horizontal bars for each name. `sort` puts the first series' largest on top."""
    table = np.array(list(series.values()), float)
    order = np.argsort(-table[0], kind="stable") if sort else np.arange(len(names))
    order = order[:_MAX_BARS]
    thickness = 0.8 / len(table)
    with chart_style():
        figure = new_figure(6, 1 + len(order) * (0.12 + 0.05 * len(table)))
        axes = figure.subplots()
        for index, (name, values) in enumerate(zip(series, table, strict=True)):
            axes.barh(np.arange(len(order)) + (index + 0.5) * thickness - 0.4, values[order], thickness, label=name)
        axes.set_yticks(range(len(order)), [names[index][:40] for index in order.tolist()])
        axes.set(xlabel=label, ylim=(max(len(order), 1) - 0.4, -0.6))
        figure.legend(frameon=False, loc="outside upper center", ncols=2)
        return figure_png(figure)
