"""Gives a model the mean and deviation that its weights expect."""

import numpy as np
from mmengine.config import ConfigDict

from mmfood.runtime.record import Record
from mmfood.runtime.terminal import tell

IMAGENET = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])


def settle_normalisation(model: ConfigDict, start: Record | None = None) -> None:
    """Replace ImageNet's usual values in a model's config. Others are the user's choice, and stay.

    Args:
        start: The record of a checkpoint that the model will load. Without one, its timm weights decide.
    """
    preprocessor = model.get("data_preprocessor") or {}
    if not _has_values(preprocessor, IMAGENET):
        return
    expected = _of_timm_weights(model) if start is None else start.get("model", ConfigDict()).get("data_preprocessor")
    if expected and "mean" in expected and not _has_values(preprocessor, expected):
        preprocessor.update(mean=list(expected["mean"]), std=list(expected["std"]))
        tell(f"These weights expect mean={preprocessor['mean']} and std={preprocessor['std']}.")


def _has_values(preprocessor: ConfigDict, values: ConfigDict) -> bool:
    return all(
        np.shape(preprocessor.get(key)) == (3,) and np.allclose(preprocessor[key], values[key], atol=0.01)
        for key in ("mean", "std")
    )


def _of_timm_weights(model: ConfigDict) -> dict[str, list[float]] | None:
    backbone = model.get("backbone") or {}
    init_cfg = backbone.get("init_cfg")
    source = model.get("pretrained") or (init_cfg.get("checkpoint") if isinstance(init_cfg, dict) else None)
    if not source:
        return None
    name = source.removeprefix("timm/") if source.startswith("timm/") else backbone.get("model_name")
    if not name:
        return None
    import timm

    try:
        weights = timm.get_pretrained_cfg(name)
    except RuntimeError:  # No such weights, which fetching them will explain.
        return None
    if weights is None:
        return None
    return {key: [round(255 * value, 4) for value in getattr(weights, key)] for key in ("mean", "std")}
