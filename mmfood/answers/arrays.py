"""Array work that stays out of a network's way: a large tensor stays on its GPU, and no threads are woken."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

type AnyArray = np.ndarray | Tensor
"""Use only indexing, arithmetic and `sum` on it, which both kinds do alike."""


def to_host(values: AnyArray) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()


def dot(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """`rows @ vector` without BLAS, whose threads would spin on and compete with the network's."""
    return np.asarray(np.einsum("...c,c->...", rows, vector))
