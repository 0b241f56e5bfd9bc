"""A backbone that timm builds, and that mmfood's checked loader fills."""

from functools import partial
from typing import Any

from torch import Tensor

from mmfood.errors import InputError, suggest
from mmfood.runtime.pretrained import PretrainedBackbone


class TimmBackbone(PretrainedBackbone):
    """`network` is `timm.create_model(model_name, **options)`."""

    def __init__(self, model_name: str, init_cfg: dict[str, Any] | None, **options: Any) -> None:
        import timm

        super().__init__(init_cfg)
        if ":" in model_name or not timm.is_model(model_name):
            raise InputError(f"model_name={model_name!r} is not in timm.{suggest(model_name, timm.list_models())}")
        self.model_name = model_name
        self._create = partial(timm.create_model, model_name, **options)
        self.network: Any = self._create()

    def adapt_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        try:  # timm knows how each family's classifier maps to its feature extractor.
            loaded = self._create(pretrained=True, pretrained_cfg_overlay=dict(state_dict=weights))
        except RuntimeError:
            return weights
        return {f"network.{key}": value for key, value in loaded.state_dict().items()}
