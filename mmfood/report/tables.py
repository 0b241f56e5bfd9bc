"""Tables for the terminal, in Markdown, so that they can be pasted into a document."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

Table = Sequence[Sequence[object]]
"""A header row, then the others."""


def number(value: float | None, digits: int = 2) -> str:
    """A score as a table shows it. None and NaN are undefined."""
    return "n/a" if value is None or value != value else f"{value:.{digits}f}"


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, with all columns but the first aligned to the right."""
    titles = [str(title) for title in header]
    alignment = ["left"] + ["right"] * (len(titles) - 1)
    print(f"\n{tabulate(list(rows), titles, 'pipe', disable_numparse=True, colalign=alignment)}", flush=True)
