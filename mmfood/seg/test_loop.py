"""Samples each test photo, hands the result to the metrics, and writes masks, maps and panels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.dataset import BaseDataset
from mmengine.evaluator import Evaluator
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.registry import LOOPS
from torch.utils.data import DataLoader

from mmfood.answers.finish import finish_segmentation
from mmfood.answers.results import Segmentation
from mmfood.answers.serving_scores import tally_servings
from mmfood.answers.settings import SamplingOptions
from mmfood.data.classes import IGNORE, class_list_text
from mmfood.data.folders import unique_names
from mmfood.data.photos import png_bytes
from mmfood.errors import InputError
from mmfood.files import PathLike, csv_text
from mmfood.report import segmentation
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics, as_json
from mmfood.report.writer import BackgroundWriter
from mmfood.runtime.components import bare_model
from mmfood.runtime.datasets import listings_of
from mmfood.runtime.estimator import Packed
from mmfood.runtime.pipelines import unpack_photo
from mmfood.runtime.record import make_card
from mmfood.runtime.test_loop import EstimatorTestLoop
from mmfood.seg.quality import UncertaintyMetric
from mmfood.seg.sampler import MCSampler


@LOOPS.register_module()
class MCDropoutTestLoop(EstimatorTestLoop[MCSampler]):
    """`chunk_size` and `sampling` are for the sampler that it makes when it is given none."""

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | ConfigDict,
        evaluator: Evaluator | ConfigDict | Sequence[ConfigDict],
        estimator: MCSampler | None = None,
        out_dir: PathLike | OutputFolder | None = None,
        show_dir: PathLike | None = None,
        settings: Mapping[str, object] | None = None,
        chunk_size: int | None = None,
        **sampling: Unpack[SamplingOptions],
    ) -> None:
        if isinstance(runner.model, BaseTTAModel):
            raise InputError("MC-dropout samples one view of each photo. Leave out --tta, or MCDropoutHook.")
        super().__init__(runner, dataloader, evaluator, estimator, out_dir, show_dir, settings)
        self._chunk_size, self._sampling = chunk_size, sampling
        self._names = _output_names(self.dataloader.dataset)
        self._with_dropout_off = any(isinstance(metric, UncertaintyMetric) for metric in self.evaluator.metrics)
        self._has_unknown_foods = any(listing.unknown for listing in listings_of(self.dataloader.dataset))
        self._panels, self._panel_prefix = self._claim_panels()

    def _claim_panels(self) -> tuple[OutputFolder, str]:
        """The folder that owns the panels, and their path in it."""
        shown, out = self.show_dir.resolve(), self.folder.path.resolve()
        if not shown.is_relative_to(out):
            self.folders.append(OutputFolder(shown, "test", [f"{name}.png" for name in self._names.values()]))
            return self.folders[-1], ""
        if shown.is_relative_to(out / "masks"):
            raise InputError(f"{self.show_dir}: the predicted masks go there. Choose another --show-dir.")
        return self.folder, "" if shown == out else f"{shown.relative_to(out).as_posix()}/"

    def make_estimator(self) -> MCSampler:
        card = make_card(self.dataloader.dataset.metainfo, [], {})
        card = replace(card, sampling=card.sampling.changed(**self._sampling))
        sampler = MCSampler([bare_model(self.runner)], card, self._chunk_size)
        sampler.announce()
        return sampler

    def run_photos(self) -> dict[str, object]:
        with BackgroundWriter() as self._writer:
            return super().run_photos()

    def add_predictions(self, batch: Sequence[Packed]) -> None:
        card = self.estimator.card
        for packed in batch:
            sample = packed["data_samples"]
            estimate, dropout_off = self.estimator.sample(packed, self._with_dropout_off)
            photo, name = unpack_photo(packed["inputs"]), self._names[sample.img_path]
            # The files are the network's own. Only the servings are scored as a calibration answers them.
            result = finish_segmentation(estimate, replace(card, calibration=None), photo, name)
            sample.pred_sem_seg = PixelData(data=torch.from_numpy(result.mask)[None].long())
            sample.set_data(dict(estimate=estimate, dropout_off=dropout_off, network_mask=estimate.best_class))
            sample.set_metainfo(dict(name=result.name))
            labels = None
            if "gt_sem_seg" in sample:
                truth = sample.gt_sem_seg.data[0]
                answer = finish_segmentation(estimate, card) if card.calibration else result
                sample.servings = tally_servings(answer, truth.byte().cpu().numpy())
                if self._has_unknown_foods:  # No class is right there, so the pixels' scores leave them out.
                    truth[truth >= len(card.classes)] = IGNORE
                labels = truth.byte().cpu().numpy()
            self._writer.submit(partial(self._write, result, labels))

    def _write(self, result: Segmentation, labels: np.ndarray | None) -> None:
        for name, content in result.files():
            self.folder.write(name, content)
        self._panels.write(f"{self._panel_prefix}{result.name}.png", png_bytes(result.panel(labels)))

    def write_report(self, per_photo: Sequence[Metrics]) -> None:
        self.folder.write("classes.txt", class_list_text(self.estimator.card.classes))
        if per_photo:
            self.folder.write("per_photo.csv", csv_text(list(per_photo[0]), map(as_json, per_photo)))
        if "per_class" in self.metrics and "curves" in self.metrics:  # A config with the hook may lack our metrics.
            panels = Path(os.path.relpath(self.show_dir, self.folder.path)).as_posix()
            segmentation.write_report(self.folder, self.metrics, per_photo, panels)


def _output_names(dataset: BaseDataset) -> dict[str, str]:
    """Each photo's output name, by its path. A stock dataset has only the path."""
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    given = {info["img_path"]: info.get("name") for info in infos}
    if all(given.values()) and len(set(given.values())) == len(given):
        return given
    paths = [Path(path) for path in given]
    prefix = Path(getattr(dataset, "data_prefix", {}).get("img_path") or "/no prefix")
    names = unique_names(paths, [prefix if path.is_relative_to(prefix) else path.parent for path in paths])
    return dict(zip(given, names, strict=True))
