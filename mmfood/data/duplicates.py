"""Finds photos that are the same picture: copies that were resized, compressed or brightened.

A perceptual hash alone takes different trays under one fixed camera for copies. So two photos must
also agree in every cell of a coarse colour grid, which another serving of food upsets.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mmfood.data.cache import file_stamp
from mmfood.data.folders import MAX_FILES
from mmfood.data.parallel import attempt_all
from mmfood.data.photos import decoding, read_preview
from mmfood.errors import InputError

_SIDE = 64  # of the thumbnail that both parts are made from
_FREQUENCIES = 16  # along each axis, with a bit for each
_HASH_BYTES = _FREQUENCIES**2 // 8
_CELLS = 8  # along each axis of the grid
SIGNATURE_BYTES = _HASH_BYTES + 3 * _CELLS**2

# The most bits that may differ, with the largest difference in a cell, in levels of 255. Copies pass one of
# the two, and the most alike of the lunch trays (21 bits and 18 levels; 35 bits and 14 levels) pass neither.
_TOLERANCES = ((16, 20), (38, 8))
_NEIGHBOURS = 6
_SEARCH_DIMENSIONS = 12
# The search may return a neighbour this much farther than the nearest. A copy is far nearer than any other.
_SEARCH_SLACK = 3
_PAIRS_AT_ONCE = 20_000


def signature(photo: Path) -> np.ndarray:
    """A photo's hash, then its colour grid, as uint8 [SIGNATURE_BYTES]. Too coarse to show the photo.

    Making it decodes the photo, and so finds any damage.
    """
    with decoding(photo):
        stamp = file_stamp(photo)
    return _signature(str(photo), stamp)


def signatures_of(photos: Sequence[Path]) -> np.ndarray:
    """[photos, SIGNATURE_BYTES]. An unreadable photo's row is 0."""
    found = attempt_all(photos, signature, "Comparing photos")
    rows = [np.zeros(SIGNATURE_BYTES, np.uint8) if isinstance(row, InputError) else row for row in found]
    return np.array(rows, np.uint8).reshape(-1, SIGNATURE_BYTES)


@lru_cache(maxsize=MAX_FILES)
def _signature(photo: str, stamp: object) -> np.ndarray:
    """Remembered, since splitting, checking and the checkpoint each ask for it."""
    thumbnail = read_preview(photo, _SIDE).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    spectrum = dctn(np.asarray(thumbnail.convert("L"), np.float32), norm="ortho")[:_FREQUENCIES, :_FREQUENCIES]
    grid = np.asarray(thumbnail.reduce(_SIDE // _CELLS))
    return np.concatenate([np.packbits(spectrum > np.median(spectrum)), grid.ravel()])


def copies_among(signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Pairs [N, 2] of a row of `signatures` and a row of `others` that are the same picture.

    Only each photo's few nearest neighbours are compared, so the cost stays near linear.
    """
    if not len(signatures) or not len(others):
        return np.zeros((0, 2), int)
    points, other_points = _search_points(signatures, others)
    ranks = list(range(1, min(_NEIGHBOURS, len(others)) + 1))
    _, nearest = KDTree(other_points).query(points, ranks, eps=_SEARCH_SLACK, workers=-1)
    pairs = np.column_stack([np.arange(len(signatures)).repeat(len(ranks)), nearest.ravel()])
    batches = np.array_split(pairs, 1 + len(pairs) // _PAIRS_AT_ONCE)
    return np.concatenate([batch[_are_copies(signatures[batch[:, 0]], others[batch[:, 1]])] for batch in batches])


def copy_groups(signatures: np.ndarray) -> np.ndarray:
    """A number [photos] for each photo, which its copies share."""
    pairs = copies_among(signatures, signatures)
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(signatures), len(signatures)))
    return np.asarray(connected_components(links, directed=False)[1])


def _grids(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grids [N, cells * 3] without their mean colour and their contrast, and that contrast [N]."""
    grids = signatures[:, _HASH_BYTES:].reshape(-1, _CELLS**2, 3).astype(np.float32)
    centred = (grids - grids.mean(1, keepdims=True)).reshape(-1, 3 * _CELLS**2)
    contrast = centred.std(1).clip(min=1)
    return centred / contrast[:, None], contrast


def _search_points(signatures: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sets of grids, along the few directions in which the others vary most."""
    grids, other_grids = _grids(signatures)[0], _grids(others)[0]
    centred = other_grids - other_grids.mean(0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_SEARCH_DIMENSIONS:]
    return grids @ directions, other_grids @ directions


def _are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    bits = np.unpackbits(first[:, :_HASH_BYTES] ^ second[:, :_HASH_BYTES], axis=1).sum(1)
    first_grids, first_contrast = _grids(first)
    second_grids, second_contrast = _grids(second)
    levels = np.abs(first_grids - second_grids).max(1) * np.sqrt(first_contrast * second_contrast)
    alike = np.any([(bits <= most_bits) & (levels <= most_levels) for most_bits, most_levels in _TOLERANCES], 0)
    # Two plain photos of different colours have the same hash and the same centred grid.
    shift = np.abs(_mean_colours(first) - _mean_colours(second))
    alike &= first.any(1)  # An unreadable photo is no copy of another.
    return np.asarray(alike & (np.ptp(shift, axis=1) <= np.minimum(first_contrast, second_contrast) / 2))


def _mean_colours(signatures: np.ndarray) -> np.ndarray:
    return np.asarray(signatures[:, _HASH_BYTES:].reshape(-1, _CELLS**2, 3).mean(1))
