"""Lets a large tensor stay on its GPU, while the code that reads it imports no torch."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

AnyArray: TypeAlias = "np.ndarray | Tensor"
"""Use only indexing, arithmetic and `sum` on it, which both kinds do alike."""


def to_host(values: AnyArray) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()
