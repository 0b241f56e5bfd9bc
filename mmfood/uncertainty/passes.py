"""Runs any network many times on one input, with chosen dropout masks and its fixed start computed once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from mmfood.uncertainty.masks import DropoutMasks

_CHANNEL_DROPOUTS = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


def dropout_layers(network: nn.Module) -> dict[str, nn.Module]:
    """The layers that drop anything, by name."""
    kinds = (nn.Dropout, *_CHANNEL_DROPOUTS)
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, kinds) and layer.p}


@contextmanager
def _forward_replaced(forwards: Mapping[nn.Module, Callable[..., Any]]) -> Iterator[None]:
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward


class DropoutPasses:
    """The passes of one input [1, ...] through `run`, which calls `network` in eval mode.

    The first call watches which modules finish before any dropout fires. Their outputs can't differ
    between passes, so later calls replay them. It also learns whether passes can be `stackable`
    along the first axis, which fails for layers that put something else there.
    """

    def __init__(
        self,
        network: nn.Module,
        run: Callable[[Tensor], Tensor],
        inputs: Tensor,
        layers: Mapping[str, nn.Module],
        masks: DropoutMasks,
    ) -> None:
        self._network, self._run, self._inputs, self._layers, self._masks = (
            network,
            run,
            inputs,
            layers,
            masks,
        )
        self._prefix: dict[nn.Module, list[Any]] | None = None
        self.stackable = True
        self.sites = 0
        """How many times dropout fired in the latest pass."""

    def __call__(self, passes: range | None) -> Tensor:
        """The outputs [passes, ...]. None is one pass with dropout off. The first call takes one pass."""
        self.sites, count = 0, len(passes) if passes else 1
        forwards: dict[nn.Module, Callable[..., Any]] = {
            layer: partial(self._drop, layer, passes) for layer in self._layers.values()
        }
        for module, outputs in (self._prefix or {}).items():
            forwards[module] = partial(_replay, list(outputs), count, module.forward)
        with _forward_replaced(forwards), ExitStack() as stack:
            if self._prefix is None and self._layers:
                stack.enter_context(self._recording_prefix())
            return self._run(_repeat(self._inputs, count))

    def _drop(self, layer: Any, passes: range | None, features: Tensor) -> Tensor:
        site, self.sites = self.sites, self.sites + 1
        if passes is None:
            return features
        self.stackable &= len(features) == len(passes)
        # Units are numbered channels-last, the fast layout, whatever layout the features have.
        units = features.movedim(1, -1) if features.ndim == 4 else features
        one_pass = units[: len(units) // len(passes)]
        if isinstance(layer, _CHANNEL_DROPOUTS):
            channels = features[(slice(len(one_pass)), slice(None), *[slice(1)] * (features.ndim - 2))]
            one_pass = channels.movedim(1, -1) if features.ndim == 4 else channels
        keep = self._masks.keep(site, passes, layer.p, one_pass).flatten(0, 1)
        # Scaled apart from the mask: 1 / 0.9 itself is 0.16% off in bfloat16.
        dropped = (units * keep).mul_(1 / (1 - layer.p))
        return dropped.movedim(-1, 1) if features.ndim == 4 else dropped

    @contextmanager
    def _recording_prefix(self) -> Iterator[None]:
        finished: list[tuple[nn.Module, Any]] = []
        starts: list[int] = []

        def enter(module: nn.Module, inputs: Any) -> None:
            starts.append(len(finished))

        def leave(module: nn.Module, inputs: Any, output: Any) -> None:
            start = starts.pop()
            if not self.sites:  # This output stands in for those of the modules inside it.
                finished[start:] = [(module, tree_map_only(Tensor, Tensor.clone, output))]

        with ExitStack() as hooks:
            for module in self._network.modules():
                hooks.enter_context(module.register_forward_pre_hook(enter))
                # Ahead of the module's own hooks, which run again on the replayed output.
                hooks.enter_context(module.register_forward_hook(leave, prepend=True))
            yield
        self._prefix = defaultdict(list)
        for module, output in finished:
            self._prefix[module].append(output)
            self.stackable &= all(leaf.shape[:1] == (1,) for leaf in tree_leaves(output) if torch.is_tensor(leaf))


def _repeat(tensor: Tensor, count: int) -> Tensor:
    """Always a copy, since later layers may work in place."""
    return torch.cat([tensor] * count) if count > 1 else tensor.clone()


def _replay(outputs: list[Any], count: int, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not outputs:  # A shared module, called again after a dropout.
        return forward(*args, **kwargs)
    return tree_map_only(Tensor, partial(_repeat, count=count), outputs.pop(0))
