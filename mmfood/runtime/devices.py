"""What the hardware offers, and how processes join up."""

import ctypes
import platform

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed


def default_device() -> torch.device:
    return torch.device(get_device())


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


def join_processes(launcher: str) -> None:
    """Start the process group that torchrun describes. mmengine's own start-up needs a GPU."""
    if launcher == "none" or is_distributed():
        return
    if default_device().type == "cpu" and launcher == "pytorch":
        torch.distributed.init_process_group("gloo")
    else:
        from mmengine.dist import init_dist

        init_dist(launcher)


def keep_freed_memory() -> None:
    """Let glibc reuse large blocks. Otherwise each feature map is paged in afresh, at each layer."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**30)
