"""A setting of the whole process, so commands make it and the Python API leaves it to the caller."""

import ctypes
import platform

__all__ = ["keep_freed_memory"]


def keep_freed_memory() -> None:
    """Let glibc reuse large blocks. Otherwise each feature map is paged in afresh, at each layer."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**30)
