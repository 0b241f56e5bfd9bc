"""Mixed-precision training on any device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.config import ConfigDict
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS

from mmfood.errors import InputError
from mmfood.runtime.devices import default_device, has_bfloat16
from mmfood.runtime.terminal import warn

_MIXED_WRAPPERS = ("AmpOptimWrapper", "CpuAmpOptimWrapper")


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """bfloat16 autocast on a CPU, where mmengine's AmpOptimWrapper refuses to run."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class AutoAmpConstructor(DefaultOptimWrapperConstructor):
    """mmengine's default constructor, with mixed precision wherever the hardware gains from it."""

    def __init__(self, optim_wrapper_cfg: ConfigDict, paramwise_cfg: ConfigDict | None = None) -> None:
        wrapper = ConfigDict(optim_wrapper_cfg)
        if wrapper.get("type", "OptimWrapper") == "OptimWrapper":
            set_mixed_precision(wrapper, "auto")
        super().__init__(wrapper, paramwise_cfg)


def set_mixed_precision(wrapper: ConfigDict, amp: object) -> None:
    """Choose the type of an `optim_wrapper` config. `amp` is True, False, or 'auto' for wherever it is faster."""
    if amp not in (True, False, "auto"):
        raise InputError(f"amp={amp!r} is unknown. Use True, False or 'auto'.")
    if wrapper.get("type", "OptimWrapper") not in ("OptimWrapper", *_MIXED_WRAPPERS):
        raise InputError(f"amp can't change the precision of optim_wrapper.type={wrapper.type!r}. Leave it out.")
    if wrapper.get("constructor") == "AutoAmpConstructor":
        del wrapper["constructor"]
    device = default_device()
    gains = device.type == "cuda" or has_bfloat16(device)
    wanted = gains if amp == "auto" else amp
    if wanted and not gains:
        warn("This device has no native bfloat16, so --amp slows it down.")
    if wanted and device.type != "cpu":
        wrapper.update(type="AmpOptimWrapper", dtype="bfloat16" if has_bfloat16(device) else "float16")
        return
    wrapper.type = "CpuAmpOptimWrapper" if wanted else "OptimWrapper"
    for key in ("loss_scale", "dtype"):
        wrapper.pop(key, None)
