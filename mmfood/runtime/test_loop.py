"""A test loop that takes its predictions from an estimator, and writes them with the scores to a folder."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from mmengine.config import ConfigDict
from mmengine.dist import is_main_process
from mmengine.evaluator import BaseMetric, Evaluator
from mmengine.runner import Runner, TestLoop
from torch.utils.data import DataLoader

from mmfood.answers.prediction import OUTPUT_NAMES
from mmfood.files import PathLike, json_text
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import FORMAT_VERSION, Metrics, as_json
from mmfood.runtime.estimator import Packed, TorchEstimator
from mmfood.runtime.processes import JoinedTeam, wait_for_all
from mmfood.runtime.upstream.mmengine_private import load_source

Scored = Mapping[str, Any]
"""A data sample, as mmengine hands it to a metric."""


class DetailedMetric(BaseMetric):
    """One of mmfood's metrics. Beside its scores it leaves `details`, such as the values by class."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.details: dict[str, object] = {}


class _MergingEvaluator(Evaluator):
    """Where a config's own metric has a score under one of our names, it reports both."""

    configured: Sequence[str] = ()

    def evaluate(self, size: int) -> dict[str, object]:
        scores: dict[str, object] = {}
        self.configured = configured = []
        for metric in sorted(self.metrics, key=lambda metric: not isinstance(metric, DetailedMetric)):
            for name, value in metric.evaluate(size).items():
                key = f"{type(metric).__name__}/{name}" if name in scores else name
                scores[key] = value
                if not isinstance(metric, DetailedMetric):
                    configured.append(key)
        return scores


class EstimatorTestLoop[AnyEstimator: TorchEstimator](TestLoop):
    """After `run`, `metrics` holds the content of metrics.json.

    Args:
        estimator: By default, the subclass makes one from the Runner's model.
        out_dir: By default, test/ in the work directory.
        show_dir: Where a segmenter's panels go. By default, panels/ in `out_dir`.
        settings: What metrics.json says of the checkpoint and the data.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | ConfigDict,
        evaluator: Evaluator | ConfigDict | Sequence[ConfigDict],
        estimator: AnyEstimator | None = None,
        out_dir: PathLike | OutputFolder | None = None,
        show_dir: PathLike | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(runner, dataloader, evaluator)
        dataset_meta = self.evaluator.dataset_meta
        self.evaluator: _MergingEvaluator = _MergingEvaluator(self.evaluator.metrics)
        self.evaluator.dataset_meta = dataset_meta
        if not isinstance(out_dir, OutputFolder):
            out_dir = OutputFolder(out_dir or Path(runner.work_dir, "test"), "test", OUTPUT_NAMES)
        self.folder = out_dir
        self.folders = [self.folder]
        self.show_dir = Path(show_dir or self.folder.path / "panels")
        self._given_estimator, self._settings = estimator, settings or {}
        self.metrics: Metrics = {}

    @cached_property
    def estimator(self) -> AnyEstimator:
        """Made on first use, since a Runner loads its checkpoint after building the loop."""
        return self._given_estimator or self.make_estimator()

    def make_estimator(self) -> AnyEstimator:
        raise NotImplementedError

    def add_predictions(self, batch: Sequence[Packed]) -> None:
        """Set on each photo's data sample what the metrics read."""
        raise NotImplementedError

    def write_report(self, per_photo: Sequence[Metrics]) -> None:
        raise NotImplementedError

    def run_photos(self) -> dict[str, object]:
        scores: dict[str, object] = super().run()
        return scores

    def run(self) -> dict[str, object]:
        settings = self.estimator.card.sampling.to_dict()
        settings |= dict(checkpoint=load_source(self.runner), data=getattr(self.dataloader.dataset, "data_root", None))
        settings |= dict(self._settings, photos=len(self.dataloader.dataset))
        JoinedTeam().begin(*self.folders)
        scores = self.run_photos()
        wait_for_all()
        details: Metrics = {}
        for metric in self.evaluator.metrics:
            if isinstance(metric, DetailedMetric):
                details = {**details, **metric.details}
        per_photo = details.get("per_photo", [])
        settings["configured_metrics"] = self.evaluator.configured
        content = dict(format_version=FORMAT_VERSION, **scores, settings=settings, **details)
        content.pop("per_photo", None)
        self.metrics = as_json(content)
        if is_main_process():
            self.folder.write("metrics.json", json_text(self.metrics))
            self.write_report(per_photo)
            for folder in self.folders:
                folder.finish(self.metrics["settings"])
        return scores

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Mapping[str, Sequence[object]]) -> None:
        self.runner.call_hook("before_test_iter", batch_idx=idx, data_batch=data_batch)
        samples = data_batch["data_samples"]
        pairs = zip(data_batch["inputs"], samples, strict=True)
        self.add_predictions([Packed(inputs=torch.as_tensor(inputs), data_samples=sample) for inputs, sample in pairs])
        self.evaluator.process(data_samples=samples, data_batch=data_batch)
        self.runner.call_hook("after_test_iter", batch_idx=idx, data_batch=data_batch, outputs=samples)
