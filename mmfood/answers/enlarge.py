"""Brings a mask to the photo's size, without enlarging a plane for each class."""

import numpy as np

from mmfood.answers.arrays import AnyArray, to_host
from mmfood.data.photos import Size, size_of

_ELEMENTS_AT_ONCE = 2**18  # so that the work stays in the CPU's cache
_PIXELS_IN_A_BAND = 2**20


def enlarged_argmax(probs: AnyArray, best: np.ndarray, size: Size) -> np.ndarray:
    """The best class [height, width] after enlarging probabilities [H, W, C] bilinearly to `size`.

    `best` [H, W] is the best class before. Where four neighbours agree on it, so does every point
    between them, so only the rest is interpolated.
    """
    if size_of(best) == size:
        return best
    width, height = size
    top, bottom, down = _neighbours(best.shape[0], height)
    left, right, across = _neighbours(best.shape[1], width)
    mask: np.ndarray = best.take(left, 1).take(top, 0)
    cells = _disputed_cells(best)
    if not cells.any():
        return mask
    classes, corners, corner_at = _corners(probs, cells)
    disputed = cells.take(left, 1)
    band_rows = max(1, _PIXELS_IN_A_BAND // width)
    batch_size = max(1, _ELEMENTS_AT_ONCE // len(classes))

    def at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.asarray(corners.take(corner_at[rows, columns], 0))

    for first_row in range(0, height, band_rows):
        pixels = np.flatnonzero(disputed[top[first_row : first_row + band_rows]]) + first_row * width
        for start in range(0, len(pixels), batch_size):
            y, x = np.divmod(pixels[start : start + batch_size], width)
            upper = _blend(at(top[y], left[x]), at(top[y], right[x]), across[x])
            lower = _blend(at(bottom[y], left[x]), at(bottom[y], right[x]), across[x])
            mask[y, x] = classes[_blend(upper, lower, down[y]).argmax(-1)]
    return mask


def _corners(probs: AnyArray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The K classes that may win in the cells, their probabilities [N, K] at the corners, and each corner's row."""
    is_corner = cells.copy()
    is_corner[1:] |= cells[:-1]
    is_corner[:, 1:] |= is_corner[:, :-1].copy()
    rows, columns = np.nonzero(is_corner)
    corners = to_host(probs[rows, columns])
    # The nearest corner weighs at least a quarter, so a winner has at least a quarter of that corner's best.
    classes = np.flatnonzero(corners.max(0) >= corners.max(1).min() / 4)
    corner_at = np.zeros(cells.shape, np.intp)
    corner_at[rows, columns] = np.arange(len(rows))
    return classes, corners.take(classes, 1), corner_at


def _neighbours(source: int, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each target position: the source index before it, the one after, and the weight of the one after."""
    position = ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1)
    before = position.astype(np.intp)
    return before, np.minimum(before + 1, source - 1), (position - before).astype(np.float32)


def _disputed_cells(best: np.ndarray) -> np.ndarray:
    """Whether each pixel [H, W] differs from its neighbour to the right, below, or diagonally between."""
    padded = np.pad(best, ((0, 1), (0, 1)), mode="edge")
    return np.asarray((best != padded[:-1, 1:]) | (best != padded[1:, :-1]) | (best != padded[1:, 1:]))


def _blend(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows [N, C] moved from `first` towards `second` by weights [N]. It works in place."""
    second -= first
    second *= weights[:, None]
    second += first
    return second
