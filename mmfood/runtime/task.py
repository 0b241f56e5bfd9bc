"""What differs between a segmenter and a classifier, so that no workflow asks which it has."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import ClassVar

import numpy as np
from mmengine.config import Config, ConfigDict
from mmengine.model import BaseModel
from mmengine.registry import DefaultScope

from mmfood.answers.card import ModelCard
from mmfood.data.samples import Listing
from mmfood.errors import InputError
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics
from mmfood.report.pages import Section
from mmfood.report.tables import Table
from mmfood.runtime.estimator import TorchEstimator
from mmfood.runtime.record import Metainfo
from mmfood.runtime.saved import Checkpoint
from mmfood.runtime.test_loop import EstimatorTestLoop

_PLUGINS = {"mmseg": "mmfood.seg", "mmpretrain": "mmfood.cls"}


class Task(ABC):
    """Each plugin has one, as `TASK`."""

    name: ClassVar[str]
    """The `default_scope` of its configs."""
    has_masks: ClassVar[bool]
    """Whether its labels and answers are masks, which the audit and outlines need."""
    test_loop: ClassVar[type[EstimatorTestLoop]]

    def scope(self) -> AbstractContextManager[None]:
        """Make the plugin's registries the default, until the block ends."""
        scope: AbstractContextManager[None] = DefaultScope.overwrite_default_scope(self.name)
        return scope

    @abstractmethod
    def fit_to_classes(self, model: ConfigDict, metainfo: Metainfo) -> None:
        """Size the output layers of a model's config for a dataset."""

    def fit_training(self, cfg: Config, metainfo: Metainfo) -> None:
        """Fit a config to the dataset that it will train on."""
        self.fit_to_classes(cfg.model, metainfo)

    def extend(self, cfg: Config, checkpoint: Checkpoint) -> None:
        """Have a training config add its data's classes and examples to a trained model."""
        raise InputError(
            f"{checkpoint.path}: --extend needs a checkpoint and a config with a frozen backbone, such as "
            "bayes_dinov2_custom. For others, train on the old and the new photos together, with --cfg-options "
            f"load_from={checkpoint.path}."
        )

    @abstractmethod
    def familiarise(self, checkpoint: Checkpoint, training_photos: Callable[[], Listing | None]) -> None:
        """Add to a record that says nothing of it what the model needs to tell unknown food, if that can be had."""

    @abstractmethod
    def estimator(self, models: Sequence[BaseModel], card: ModelCard, chunk_size: int | None = None) -> TorchEstimator:
        """Samples the models together. Its own card has the open options of `card.sampling` settled."""

    @abstractmethod
    def take_test_options(self, cfg: Config) -> ConfigDict:
        """What a config says about testing: `SamplingOptions`, and any `chunk_size` and `show_dir`."""

    @abstractmethod
    def metrics(self, configured: Sequence[ConfigDict]) -> list[ConfigDict]:
        """The configs of the metrics that `test` always reports, and then of the config's own."""

    @abstractmethod
    def tables(self, metrics: Metrics) -> list[Table]:
        """A test's scores, for the terminal."""

    @abstractmethod
    def describe_data(
        self, folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
    ) -> list[Section]:
        """Draw what the splits hold. `counts` are those of the dataset's `check`."""


def task_for(scope: object) -> Task:
    """The task of a config's or a checkpoint's scope. This imports its plugin."""
    if scope not in _PLUGINS:
        raise InputError(f"default_scope is {scope!r}, but mmfood runs {' and '.join(_PLUGINS)} models.")
    task: Task = importlib.import_module(_PLUGINS[str(scope)]).TASK
    return task
