"""The 2022 paper's Table 3: how many of the truly worst photos each measure finds."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from mmfood.audit.measures import WORST_FIRST
from mmfood.files import Row

# Of 9,000 photos, the first five are the paper's 45 to 225.
_SHARES = (0.005, 0.01, 0.015, 0.02, 0.025, 0.05, 0.1)


class Comparison(TypedDict):
    """How well each measure, and a random order, finds that many of the truly worst photos."""

    photos: int
    overlap: dict[str, float]
    average_precision: dict[str, float]


def compare(rows: Sequence[Row]) -> list[Comparison]:
    """For several k, each measure's overlap with the k worst photos by `true_error`, and its average precision."""
    # In order of name, so that a measure's ties aren't broken by the score.
    rows = sorted((row for row in rows if row.get("true_error") is not None), key=lambda row: str(row["image"]))
    errors = np.array([row["true_error"] for row in rows])
    sizes = sorted({min(max(1, round(share * len(rows))), int((errors > 0).sum())) for share in _SHARES} - {0})
    table = []
    for size in sizes:
        worst = np.isin(np.arange(len(rows)), np.argsort(-errors, kind="stable")[:size])
        overlap, precision = {}, {}
        for name, sign in WORST_FIRST.items():
            values = np.nan_to_num(sign * np.array([row[name] for row in rows], float), nan=-np.inf)
            hits = worst[np.argsort(-values, kind="stable")]
            overlap[name] = float(hits[:size].mean())
            precision[name] = float((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
        overlap["random"], precision["random"] = size / len(rows), _random_precision(size, len(rows))
        table.append(Comparison(photos=size, overlap=overlap, average_precision=precision))
    return table


def _random_precision(relevant: int, photos: int) -> float:
    """The expected average precision of a random order."""
    ranks = np.arange(1, photos + 1)
    return float(((1 + (ranks - 1) * (relevant - 1) / max(photos - 1, 1)) / ranks).mean())
