"""Runs any network many times on one input, with chosen dropout masks and its fixed start computed once.

The network is rewired once, and never changed afterwards. All that differs between inputs lives in a
`DropoutPasses`, which only its own thread sees, so threads can share the network.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from functools import partial

import torch
from torch import Tensor, nn

from mmfood.uncertainty.masks import DropoutMasks

Dropout = nn.Dropout | nn.Dropout1d | nn.Dropout2d | nn.Dropout3d
_running: ContextVar[DropoutPasses] = ContextVar("running")


def dropout_layers(network: nn.Module) -> dict[str, Dropout]:
    """The layers that drop anything, by name."""
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, Dropout) and layer.p}


def rewire(network: nn.Module, sampled_layers: Collection[Dropout]) -> None:
    """Hand each module's call to the running `DropoutPasses`. Do this to a private copy in eval mode."""
    for module in network.modules():
        if module not in sampled_layers:
            module.forward = partial(_module_forward, module, module.forward)
    for layer in sampled_layers:
        layer.forward = partial(_dropout_forward, layer)  # type: ignore[method-assign]


def _dropout_forward(layer: Dropout, features: Tensor) -> Tensor:
    passes = _running.get(None)
    return passes.drop(layer, features) if passes else features


def _module_forward(module: nn.Module, forward: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    passes = _running.get(None)
    compute = partial(forward, *args, **kwargs)
    return passes.output_of(module, compute) if passes else compute()


class DropoutPasses:
    """The passes of one input [1, ...] through `run`, which calls a rewired network.

    The first call watches which modules finish before any dropout fires. Their outputs can't differ
    between passes, so later calls replay them. It also learns whether passes can be `stackable`
    along the first axis, which fails for layers that put something else there.
    """

    def __init__(self, run: Callable[[Tensor], Tensor], inputs: Tensor, masks: DropoutMasks) -> None:
        self._run, self._inputs, self._masks = run, inputs, masks
        self._prefix: list[tuple[nn.Module, object]] = []
        self._recording = False
        self._to_replay: dict[nn.Module, list[object]] = {}
        self._passes: range | None = None
        self.observers: dict[nn.Module, Callable[[object], None]] = {}
        """Each is called with its module's outputs."""
        self.stackable = True
        self.sites = 0
        """How many times dropout fired in the latest pass."""

    def __call__(self, passes: range | None) -> Tensor:
        """The outputs [passes, ...]. None is one pass with dropout off. Start with `range(1)`."""
        self._passes, self.sites = passes, 0
        self._recording = passes == range(1) and not self._prefix
        self._to_replay = defaultdict(list)
        for module, output in self._prefix:
            self._to_replay[module].append(output)
        token = _running.set(self)
        try:
            outputs = self._run(self._repeat(self._inputs))
        finally:
            _running.reset(token)
        if self._recording:
            replayed = (tensor for _, output in self._prefix for tensor in tensors_in(output))
            self.stackable &= all(tensor.shape[:1] == (1,) for tensor in replayed)
        return outputs

    def output_of(self, module: nn.Module, compute: Callable[[], object]) -> object:
        if waiting := self._to_replay.get(module):
            output = _map_tensors(self._repeat, waiting.pop(0))
        else:
            recorded_before = len(self._prefix)
            output = compute()
            if self._recording and not self.sites:  # This output stands in for those of the modules inside it.
                self._prefix[recorded_before:] = [(module, _map_tensors(Tensor.clone, output))]
        if module in self.observers:
            self.observers[module](output)
        return output

    def drop(self, layer: Dropout, features: Tensor) -> Tensor:
        site, passes = self.sites, self._passes
        self.sites += 1
        if passes is None:
            return features
        self.stackable &= len(features) == len(passes)
        one_pass = features[: len(features) // len(passes)]
        if not isinstance(layer, nn.Dropout):  # A whole channel is one unit.
            for axis in range(2, one_pass.ndim):
                one_pass = one_pass.narrow(axis, 0, 1)
        keep = self._masks.keep(site, passes, layer.p, _channels_last(one_pass)).flatten(0, 1)
        # Scaled apart from the mask: 1 / 0.9 itself is 0.16% off in bfloat16.
        dropped = (_channels_last(features) * keep).mul_(1 / (1 - layer.p))
        return dropped.movedim(-1, 1) if features.ndim == 4 else dropped

    def _repeat(self, tensor: Tensor) -> Tensor:
        """Once for each pass. Always a copy, since later layers may work in place."""
        count = len(self._passes) if self._passes else 1
        return torch.cat([tensor] * count) if count > 1 else tensor.clone()


def _channels_last(features: Tensor) -> Tensor:
    """Units are numbered in this order, the fast one, whatever layout the features have."""
    return features.movedim(1, -1) if features.ndim == 4 else features


def tensors_in(output: object) -> Iterator[Tensor]:
    """The tensors in a module's output, inside any lists, tuples and dicts."""
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, list | tuple | dict):
        for item in output.values() if isinstance(output, dict) else output:
            yield from tensors_in(item)


def _map_tensors(change: Callable[[Tensor], Tensor], output: object) -> object:
    if isinstance(output, Tensor):
        return change(output)
    if isinstance(output, dict):
        return {key: _map_tensors(change, item) for key, item in output.items()}
    if isinstance(output, list | tuple):
        items = [_map_tensors(change, item) for item in output]
        rebuild = getattr(output, "_make", type(output))  # A named tuple has `_make`.
        return rebuild(items)
    return output
