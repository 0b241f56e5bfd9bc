"""What the hardware offers."""

import torch
from mmengine.device import get_device
from torch import nn

from mmfood.errors import InputError
from mmfood.runtime.upstream.torch_private import cpu_has_bfloat16

_FEWEST_SAFE_CHANNELS = 16


def default_device() -> torch.device:
    return torch.device(get_device())


def device_named(name: object) -> torch.device:
    """The device, if this machine has it. None is the default one."""
    if name is None:
        return default_device()
    try:
        return torch.empty(0, device=str(name)).device
    except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
        cause = str(error).splitlines()[0]
        raise InputError(f"device={name!r} can't be used: {cause} This machine has '{default_device()}'.") from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and cpu_has_bfloat16()


def with_fast_layout[Model: nn.Module](model: Model) -> Model:
    """Put one of mmfood's models into the channels-last layout. Others may `view` their feature maps."""
    if type(model).__module__.startswith("mmfood") and not any(map(_crashes_channels_last, model.modules())):
        model.to(memory_format=torch.channels_last)
    return model


def _crashes_channels_last(layer: nn.Module) -> bool:
    """In that layout, oneDNN's backward pass crashes on a narrow, strided 1x1 convolution."""
    if not isinstance(layer, nn.Conv2d):
        return False
    return layer.in_channels < _FEWEST_SAFE_CHANNELS and layer.kernel_size == (1, 1) and layer.stride != (1, 1)
