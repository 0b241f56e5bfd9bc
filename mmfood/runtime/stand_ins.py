"""What takes the place of the objects that a stock mmengine checkpoint pickles beside its tensors.

None of the real classes or functions is called. NumPy's numbers are read back from their bytes.
"""

from collections.abc import Callable

import numpy as np


class _Inert:
    """Does nothing, and opens as None."""

    def __init__(self, *args: object) -> None:
        self.value: object = None

    def __setstate__(self, state: object) -> None:
        self.value = None


class _DataType:
    def __init__(self, code: str, *flags: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.byte_order = str(state[1])

    def read(self, content: bytes) -> np.ndarray | None:
        """The numbers or text in `content`. None for a type that holds Python objects."""
        dtype = np.dtype(self.byte_order + self.code)
        return np.frombuffer(content, dtype) if dtype.kind in "biufU" else None


class _Scalar(_Inert):
    def __init__(self, dtype: _DataType, content: bytes) -> None:
        values = dtype.read(content)
        self.value = None if values is None else values[0].item()


class _Array(_Inert):
    def __setstate__(self, state: tuple[int, tuple[int, ...], _DataType, bool, bytes]) -> None:  # type: ignore[override]
        _, shape, dtype, is_fortran, content = state
        values = dtype.read(content)
        self.value = None if values is None else values.reshape(shape, order="F" if is_fortran else "C").copy()


STAND_INS: list[Callable[..., object] | tuple[Callable[..., object], str]] = [
    (_Inert, "mmengine.logging.history_buffer.HistoryBuffer"),
    (_Inert, "builtins.getattr"),
    (_Inert, "numpy.ndarray"),
    (_DataType, "numpy.dtype"),
    (_Array, "numpy.core.multiarray._reconstruct"),
    (_Array, "numpy._core.multiarray._reconstruct"),
    (_Scalar, "numpy.core.multiarray.scalar"),
    (_Scalar, "numpy._core.multiarray.scalar"),
]


def resolved(loaded: object) -> object:
    """What was loaded, with each stand-in replaced by its value."""
    if isinstance(loaded, _Inert):
        return loaded.value
    if isinstance(loaded, dict):
        for key, item in loaded.items():  # In place, since a state dict has attributes to keep.
            loaded[key] = resolved(item)
    elif isinstance(loaded, list | tuple):
        return type(loaded)(resolved(item) for item in loaded)
    return loaded
