"""Hooks that make checkpoints safe to write and to load. Configs name them, so upstream's tools get them."""

from mmfood.runtime.hooks.checked_load import CheckedLoadHook
from mmfood.runtime.hooks.checkpoint import PortableCheckpointHook
from mmfood.runtime.hooks.fine_tune import FineTuneHook
from mmfood.runtime.hooks.finite import FiniteLossHook
from mmfood.runtime.hooks.resume import ResumeHook

__all__ = ["CheckedLoadHook", "FineTuneHook", "FiniteLossHook", "PortableCheckpointHook", "ResumeHook"]
