"""mmengine's Runner, able to spread over CPU processes and quieter at start-up."""

import logging
import uuid
from typing import Any

import torch
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.runner import Runner

from mmfood.runtime import hooks  # noqa: F401  (registers them)
from mmfood.runtime.devices import default_device, join_processes, with_fast_layout

_FILE_ONLY = (
    "\n---",
    "Config:",
    "Hooks will be",
    "Distributed training is not",
    "paramwise_options",
    "Exp name",
    '"FileClient"',
    '"HardDiskBackend"',
    "The prefix is not set",
    "The dataset metainfo from",
)


class FoodRunner(Runner):
    @classmethod
    def from_cfg(cls, cfg: Config) -> "FoodRunner":
        """Also gives a stock config the hooks that shipped ones name."""
        default_hooks = cfg.setdefault("default_hooks", {})
        checkpoint = default_hooks.setdefault("checkpoint", dict(type="CheckpointHook", interval=1))
        if checkpoint and checkpoint["type"] == "CheckpointHook":
            checkpoint["type"] = "PortableCheckpointHook"
        default_hooks.setdefault("checked_load", dict(type="CheckedLoadHook"))
        default_hooks.setdefault("finite_loss", dict(type="FiniteLossHook"))
        # mmengine shares a logger, a visualizer and their state between runs of one name.
        cfg.experiment_name = f"mmfood_{uuid.uuid4().hex[:8]}"
        if cfg.get("visualizer"):
            cfg.visualizer.name = cfg.experiment_name
        join_processes(cfg.get("launcher", "none"))
        return super().from_cfg(cfg)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(lambda entry: not str(entry.msg).startswith(_FILE_ONLY))
        return logger

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: torch.nn.Module) -> torch.nn.Module:
        model = with_fast_layout(model)
        if not self.distributed or default_device().type != "cpu":
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            module=revert_sync_batchnorm(model),
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
        )
