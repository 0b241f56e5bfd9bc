"""mmengine's Runner, able to spread over CPU processes, quiet on the terminal, and clear about a config's mistakes."""

import uuid
from contextlib import closing
from pathlib import Path

from mmengine.config import Config, ConfigDict
from mmengine.dist import is_main_process
from mmengine.logging import MMLogger
from mmengine.model import BaseModel, MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.runner import BaseLoop, Runner
from torch import nn

from mmfood.runtime import hooks, precision  # noqa: F401  (registers their components)
from mmfood.runtime.components import building
from mmfood.runtime.devices import default_device, with_fast_layout
from mmfood.runtime.hooks.progress import ProgressHook
from mmfood.runtime.processes import join_processes
from mmfood.runtime.run_config import save_run_config
from mmfood.runtime.terminal import quieten

_TRAINING_HOOKS = dict(
    resume=dict(type="ResumeHook"),
    fine_tune=dict(type="FineTuneHook"),
    checked_load=dict(type="CheckedLoadHook"),
    finite_loss=dict(type="FiniteLossHook"),
)
_SETTINGS_FOR_TESTING = (
    "custom_hooks",
    "env_cfg",
    "launcher",
    "log_level",
    "visualizer",
    "default_scope",
    "randomness",
)


def join_processes_of(cfg: Config) -> None:
    join_processes(cfg.get("launcher", "none"), (cfg.get("env_cfg") or {}).get("dist_cfg"))


class FoodRunner(Runner):
    @classmethod
    def for_training(cls, cfg: Config) -> FoodRunner:
        """Also gives a stock config the hooks that shipped ones name."""
        default_hooks = cfg.setdefault("default_hooks", {})
        checkpoint = default_hooks.setdefault("checkpoint", dict(type="CheckpointHook", interval=1))
        if checkpoint and checkpoint["type"] == "CheckpointHook":
            checkpoint["type"] = "PortableCheckpointHook"
        for name, hook in _TRAINING_HOOKS.items():
            default_hooks.setdefault(name, dict(hook))
        _name_uniquely(cfg)
        with building("the run"):
            runner: FoodRunner = cls.from_cfg(cfg)
        return runner

    @classmethod
    def for_testing(cls, cfg: Config, model: BaseModel | None, log_dir: Path) -> FoodRunner:
        """A Runner around a model that has its weights. It awaits its test loop. An exported file has no such model."""
        _name_uniquely(cfg)
        default_hooks = dict(cfg.get("default_hooks") or {}, logger=dict(type="LoggerHook", interval=10))
        with building("the test"):
            return cls(
                nn.Linear(1, 1) if model is None else model,  # A Runner needs some weights.
                str(log_dir),
                default_hooks=default_hooks,
                log_processor=dict(cfg.get("log_processor") or {}, num_digits=3),
                experiment_name=cfg.experiment_name,
                cfg=cfg,
                **{key: cfg[key] for key in _SETTINGS_FOR_TESTING if key in cfg},
            )

    def build_train_loop(self, loop: BaseLoop | ConfigDict) -> BaseLoop:
        with building("the training loop or its loader"):
            return super().build_train_loop(loop)

    def build_val_loop(self, loop: BaseLoop | ConfigDict) -> BaseLoop:
        with building("the validation loop or its loader"):
            return super().build_val_loop(loop)

    def build_optim_wrapper(self, optim_wrapper: OptimWrapper | ConfigDict) -> OptimWrapper:
        with building("optim_wrapper"):
            return super().build_optim_wrapper(optim_wrapper)

    def build_param_scheduler(self, scheduler: object) -> object:
        with building("param_scheduler"):
            return super().build_param_scheduler(scheduler)

    def build_logger(self, *args: object, **kwargs: object) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        quieten(logger)
        return logger

    def register_hooks(self, *args: object, **kwargs: object) -> None:
        super().register_hooks(*args, **kwargs)
        self._progress = ProgressHook()
        self.register_hook(self._progress)

    def train(self) -> nn.Module:
        with closing(self._progress):  # An error's message then starts on a line of its own.
            model: nn.Module = super().train()
        return model

    def dump_config(self) -> None:
        """mmengine's own would write over the user's config, if that lies in the work directory."""
        if is_main_process():
            save_run_config(self.cfg, Path(self.work_dir), Path(self.log_dir))

    def wrap_model(self, model_wrapper_cfg: ConfigDict | None, model: nn.Module) -> object:
        model = with_fast_layout(model)
        if not self.distributed or default_device().type != "cpu":
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            module=revert_sync_batchnorm(model),
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
        )


def _name_uniquely(cfg: Config) -> None:
    """mmengine shares a logger, a visualizer and their state between runs of one name."""
    cfg.experiment_name = f"mmfood_{uuid.uuid4().hex[:8]}"
    if cfg.get("visualizer"):
        cfg.visualizer.name = cfg.experiment_name
