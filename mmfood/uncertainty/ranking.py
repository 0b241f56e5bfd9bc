"""How well an uncertainty ranks errors, from histograms of a fixed size.

Items that share a bin count as tied. Bins are 2% wide on a log scale, since most pixels are very sure.
"""

import numpy as np

BINS = 1024
EDGES = np.geomspace(1e-8, 8, BINS + 1)
_LOG_WIDTH = np.log(EDGES[1] / EDGES[0])


def bin_of(uncertainty: np.ndarray) -> np.ndarray:
    """The bin of each value. Values beyond the edges join the outer bins."""
    position = np.log(np.maximum(uncertainty, EDGES[0]) / EDGES[0]) / _LOG_WIDTH
    return np.asarray(position, np.intp).clip(0, BINS - 1)


def histogram(uncertainty: np.ndarray, *losses: np.ndarray) -> np.ndarray:
    """For each bin, the number of items and then the sum of each loss: [1 + losses, BINS]."""
    bins = bin_of(uncertainty)
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, *losses)], np.float64)


def auroc(counts: np.ndarray, wrong: np.ndarray) -> float:
    """The chance that a wrong item is more uncertain than a right one. NaN unless there are both."""
    right = counts - wrong
    pairs = wrong.sum() * right.sum()
    return float((wrong * (right.cumsum() - right / 2)).sum() / pairs) if pairs else float("nan")


def risk_at(coverage: np.ndarray, counts: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """The mean loss of the surest share `coverage` (above 0) of the items."""
    kept = coverage * counts.sum()
    return np.asarray(np.interp(kept, np.r_[0, counts.cumsum()], np.r_[0, loss.cumsum()]) / kept)


def aurc(counts: np.ndarray, loss: np.ndarray) -> float:
    """The area under the risk-coverage curve."""
    return float(risk_at((np.arange(2000) + 0.5) / 2000, counts, loss).mean())


def ause(counts: np.ndarray, loss: np.ndarray, oracle: np.ndarray) -> float:
    """The area between the sparsification curve and the best possible one, relative to the mean loss.

    `oracle` is the `histogram` of the loss against itself.
    """
    gap = aurc(counts, loss) - aurc(*oracle)
    return float(gap * counts.sum() / loss.sum()) if loss.sum() else 0.0


def pavpu(counts: np.ndarray, inaccurate: np.ndarray) -> dict[str, np.ndarray]:
    """Patch accuracy against patch uncertainty (Mukhoti and Gal), with each bin's upper edge as threshold."""
    certain, certain_inaccurate = counts.cumsum(), inaccurate.cumsum()
    certain_accurate, uncertain_inaccurate = (
        certain - certain_inaccurate,
        inaccurate.sum() - certain_inaccurate,
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return dict(
            threshold=EDGES[1:],
            accurate_given_certain=certain_accurate / certain,
            uncertain_given_inaccurate=uncertain_inaccurate / inaccurate.sum(),
            pavpu=(certain_accurate + uncertain_inaccurate) / counts.sum(),
        )
