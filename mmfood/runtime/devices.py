"""What the hardware offers, and how processes join up."""

from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed


def default_device() -> torch.device:
    return torch.device(get_device())


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def with_fast_layout(model: Any) -> Any:
    """Put one of mmfood's models into the channels-last layout. Others may `view` their feature maps."""
    convs = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    # In that layout, oneDNN's backward pass crashes on such a layer.
    narrow = any(conv.in_channels < 16 and conv.kernel_size == (1, 1) and conv.stride != (1, 1) for conv in convs)
    suits = type(model).__module__.startswith("mmfood") and not narrow
    return model.to(memory_format=torch.channels_last) if suits else model


def join_processes(launcher: str) -> None:
    """Start the process group that torchrun describes. mmengine's own start-up needs a GPU."""
    if launcher == "none" or is_distributed():
        return
    if default_device().type == "cpu" and launcher == "pytorch":
        torch.distributed.init_process_group("gloo")
    else:
        from mmengine.dist import init_dist

        init_dist(launcher)
