"""Intervals and tests for accuracies."""

import numpy as np
from scipy.stats import binomtest


def percent(right: np.ndarray) -> float:
    """The share of true values in percent, or NaN if there are no values."""
    return float(100 * right.mean()) if right.size else float("nan")


def interval(right: np.ndarray) -> list[float]:
    """Wilson's 95% interval for `percent`."""
    if not right.size:
        return [float("nan")] * 2
    return [100 * float(end) for end in binomtest(int(right.sum()), right.size).proportion_ci(method="wilson")]


def paired_p_value(right: np.ndarray, other: np.ndarray) -> float:
    """McNemar's exact test that two classifiers are equally accurate, on the same photos."""
    wins, losses = int((right & ~other).sum()), int((other & ~right).sum())
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
