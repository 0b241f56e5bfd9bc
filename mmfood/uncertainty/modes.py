"""Two ways to change what PyTorch's functions do inside a `with` block, for the calling thread alone."""

from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_RANDOM_FUNCTIONS = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm, torch.rand_like, torch.randn_like),
    *(torch.normal, torch.bernoulli, torch.multinomial, Tensor.uniform_, Tensor.normal_, Tensor.bernoulli_),
}
_MULTIPLYING_FUNCTIONS: set[object] = {F.conv2d, F.linear}


class PrivateRandomness(TorchFunctionMode):
    """Random numbers come from this seed, and the global generator stays as it is."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed
        self._generators: dict[torch.device, torch.Generator] = {}

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        options = dict(kwargs or {})
        if func in _RANDOM_FUNCTIONS and options.get("generator") is None:
            source = args[0].device if args and isinstance(args[0], Tensor) else "cpu"
            device = torch.device(str(options.get("device") or source))
            if device not in self._generators:
                self._generators[device] = torch.Generator(device).manual_seed(self._seed)
            options["generator"] = self._generators[device]
        return func(*args, **options)


class EmulatedBfloat16(TorchFunctionMode):
    """Convolutions and linear layers round as bfloat16 hardware does, but multiply in float32.

    On a CPU without that hardware, PyTorch's own bfloat16 is many times slower than this.
    """

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if func not in _MULTIPLYING_FUNCTIONS or not _runs_in_bfloat16(args[0]):
            return func(*args, **(kwargs or {}))
        rounded = [item.bfloat16().float() if isinstance(item, Tensor) else item for item in args]
        with torch.autocast("cpu", enabled=False):
            return torch.as_tensor(func(*rounded, **(kwargs or {}))).bfloat16()


def _runs_in_bfloat16(features: object) -> bool:
    return isinstance(features, Tensor) and (features.dtype == torch.bfloat16 or torch.is_autocast_enabled("cpu"))
