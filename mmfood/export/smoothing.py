"""Rounds the corner of a network's ReLUs, so that one pass comes close to the mean of many with dropout.

Dropout adds noise to a ReLU's input. Near the corner only the upward half of that noise gets through, which raises the
mean output. A pass with dropout off misses this in every layer, and a head at the end can't make up for it.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_RELUS = (F.relu, torch.relu, Tensor.relu, Tensor.relu_)
_MOST_VALUES = 5_000_000  # in one pass. Rounding so many takes about 10 ms, and a large network has ten times more.
_LEAST_NOISE = 1e-4  # as a share of a layer's mean square
_NARROWEST = 1e-4


class _ReplacedReLUs(TorchFunctionMode):
    """Hands each ReLU of a feature map to `replace`, with its number in the pass. One module may serve several."""

    def __init__(self, replace: Callable[[int, Tensor], Tensor]) -> None:
        super().__init__()
        self._replace, self._calls = replace, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func not in _RELUS or args[0].ndim != 4:
            return func(*args, **kwargs or {})
        self._calls += 1
        return self._replace(self._calls, args[0])


def rounded_relu(values: Tensor, width: Tensor) -> Tensor:
    """The mean of relu(values + noise), for noise that is uniform from -width to width."""
    passing = F.hardsigmoid(values * (3 / width))
    return torch.maximum(values, passing * passing * width)


class Smoothing(nn.Module):
    """`widths` has [1, channels, 1, 1] for each ReLU that is rounded, by its number."""

    def __init__(self, widths: Mapping[int, Tensor]) -> None:
        super().__init__()
        self.widths = nn.ParameterDict({str(number): nn.Parameter(each, False) for number, each in widths.items()})

    def applied(self) -> TorchFunctionMode:
        """A block for one pass."""

        def activate(number: int, values: Tensor) -> Tensor:
            return rounded_relu(values, self.widths[str(number)]) if str(number) in self.widths else values.relu()

        return _ReplacedReLUs(activate)

    @classmethod
    @torch.no_grad()
    def measure(cls, run_with_dropout: Callable[[Tensor], object], inputs: Iterable[Tensor]) -> Smoothing:
        """Finds the noise at each ReLU from two passes over each input [1, 3, H, W], and rounds the noisiest."""
        variances: dict[int, list[Tensor]] = {}
        squares: dict[int, list[Tensor]] = {}
        sizes: dict[int, int] = {}

        def watch(number: int, pair: Tensor) -> Tensor:
            first, second = pair.chunk(2)
            variances.setdefault(number, []).append((first - second).square().mean((0, 2, 3), keepdim=True) / 2)
            squares.setdefault(number, []).append(pair.square().mean())
            sizes[number] = first.numel()
            return pair.relu()

        for photo in inputs:
            with _ReplacedReLUs(watch):
                run_with_dropout(torch.cat([photo, photo]))
        variance = {number: torch.stack(each).mean(0) for number, each in variances.items()}
        noise = {number: float(variance[number].mean() / torch.stack(squares[number]).mean()) for number in sizes}
        widths, room = {}, _MOST_VALUES
        for number in sorted(sizes, key=lambda number: -noise[number]):
            if noise[number] > _LEAST_NOISE and sizes[number] <= room:
                widths[number] = math.sqrt(3) * variance[number].sqrt() + _NARROWEST
                room -= sizes[number]
        return cls(widths)
