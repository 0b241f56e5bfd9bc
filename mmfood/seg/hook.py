"""Turns MC-dropout on at test time, for any MMSeg EncoderDecoder that has dropout."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample
from torch import Tensor

from mmfood.data.classes import palette
from mmfood.data.folders import unique_names
from mmfood.report.outputs import Background, claim_folder, save_image, save_segmentation
from mmfood.report.panels import Panel, unpack_photo
from mmfood.runtime.hooks import bare_model
from mmfood.seg.quality import UncertaintyMetric
from mmfood.seg.sampler import MCSampler
from mmfood.uncertainty.moments import Posterior


def uncertainty_maps(posterior: Posterior) -> dict[str, np.ndarray]:
    names = ("entropy", "mutual_information", "confidence")
    return {name: getattr(posterior, name).cpu().numpy() for name in names}


@HOOKS.register_module()
class MCDropoutHook(Hook):
    """Samples each test photo, hands the result to the metrics, and writes masks, maps and panels.

    Args:
        out_dir: Where masks/ and uncertainty/ go. By default, test/ in the work directory.
        show_dir: Where panels go. By default, panels/ in `out_dir`.
        sampling: The options of `MCSampler`, such as `samples` and `stratified`.
    """

    def __init__(self, out_dir: str | None = None, show_dir: str | None = None, **sampling: Any) -> None:
        self._out_dir, self._show_dir, self._sampling = out_dir, show_dir, sampling

    def before_test(self, runner: Runner) -> None:
        self.sampler = MCSampler(bare_model(runner), **self._sampling)
        self.out_dir = claim_folder(self._out_dir or Path(runner.work_dir, "test"))
        self.show_dir = Path(self._show_dir or self.out_dir / "panels")
        dataset = runner.test_dataloader.dataset
        self._classes = dataset.metainfo["classes"]
        self._palette = dataset.metainfo.get("palette") or palette(len(self._classes))
        self._names = _output_names(dataset)
        self._compare = any(isinstance(metric, UncertaintyMetric) for metric in runner.test_evaluator.metrics)
        self._writer = Background()

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # The stand-in removes itself when called, so no failure can leave it on the model.
        runner.model.test_step = partial(self._test_step, runner.model)

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self._writer.finish()

    def _test_step(self, model: Any, batch: dict[str, Any]) -> Sequence[SegDataSample]:
        del model.test_step
        for photo, sample in zip(batch["inputs"], batch["data_samples"], strict=True):
            sampled = self.sampler(photo, sample, self._compare)
            sample.pred_sem_seg = PixelData(data=sampled.mask[None].long())
            sample.set_data(dict(posterior=sampled.posterior, dropout_off=sampled.dropout_off))
            sample.set_metainfo(dict(name=self._names[sample.img_path]))
            labels = sample.gt_sem_seg.data[0].byte().cpu().numpy() if "gt_sem_seg" in sample else None
            mask, maps = sampled.mask.cpu().numpy(), uncertainty_maps(sampled.posterior)
            self._writer.submit(self._write, sample.name, photo, labels, mask, maps)
        return batch["data_samples"]

    def _write(
        self,
        name: str,
        photo: Tensor,
        labels: np.ndarray | None,
        mask: np.ndarray,
        maps: dict[str, np.ndarray],
    ) -> None:
        save_segmentation(self.out_dir, name, mask, maps, self._palette)
        panel = Panel(unpack_photo(photo), (mask.shape[1], mask.shape[0]), self._classes, self._palette)
        if labels is not None:
            panel.add_mask("annotation", labels)
        panel.add_mask("prediction", mask).add_uncertainty(maps["entropy"], maps["mutual_information"])
        save_image(self.show_dir / f"{name}.png", panel.render())


def _output_names(dataset: Any) -> dict[str, str]:
    """Each photo's output name, by its path. A stock dataset has only the path."""
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    paths = [Path(info["img_path"]) for info in infos]
    prefix = Path(getattr(dataset, "data_prefix", {}).get("img_path") or "/no prefix")
    derived = unique_names(paths, [prefix if path.is_relative_to(prefix) else path.parent for path in paths])
    return {info["img_path"]: info.get("name", name) for info, name in zip(infos, derived, strict=True)}
