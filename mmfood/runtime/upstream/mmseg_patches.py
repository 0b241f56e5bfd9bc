"""Patches to MMSegmentation, which are installed with its plugin."""

from functools import cache

import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmseg.apis import MMSegInferencer
from mmseg.models.losses import cross_entropy_loss
from torch import Tensor

from mmfood.runtime.pipelines import photo_steps


@cache
def install() -> None:
    _skip_ignored_pixels_in_class_weights()
    _let_the_inferencer_load_photos()


def _skip_ignored_pixels_in_class_weights() -> None:
    """MMSeg's cross-entropy looks up a class weight for the label 255."""
    stock = cross_entropy_loss.cross_entropy
    try:
        stock(torch.zeros(1, 2, 1), torch.tensor([[255]]), class_weight=torch.ones(2), ignore_index=255)
    except IndexError:
        pass
    else:
        return

    def cross_entropy(
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        class_weight: Tensor | None = None,
        reduction: str = "mean",
        avg_factor: Tensor | None = None,
        ignore_index: int = -100,
        avg_non_ignore: bool = False,
    ) -> object:
        if class_weight is not None and avg_factor is None and reduction == "mean":
            avg_factor = class_weight[labels[labels != ignore_index]].sum()
        return stock(logits, labels, weight, class_weight, reduction, avg_factor, ignore_index, avg_non_ignore)

    cross_entropy_loss.cross_entropy = cross_entropy


def _let_the_inferencer_load_photos() -> None:
    """MMSegInferencer insists on a pipeline with LoadImageFromFile. Ours has LoadPhoto in its place."""
    stock = getattr(MMSegInferencer, "_init_pipeline", None)
    if stock is None:
        return

    def init_pipeline(inferencer: MMSegInferencer, cfg: Config) -> Compose:
        steps = cfg.test_dataloader.dataset.pipeline
        if steps[0]["type"] != "LoadPhoto":
            return stock(inferencer, cfg)
        return Compose([_as_results, *photo_steps(steps)])

    MMSegInferencer._init_pipeline = init_pipeline


def _as_results(source: object) -> object:
    """What a pipeline starts from, for the inferencer's path, BGR array or ready dict."""
    if isinstance(source, dict):
        return source
    return dict(img_path=source) if isinstance(source, str) else dict(img=source)
