"""A backbone that timm builds, and that mmfood's checked loader fills."""

from functools import partial

import torch
from mmengine.config import ConfigDict
from torch import Tensor

from mmfood.errors import InputError, suggest
from mmfood.runtime.pretrained import PretrainedBackbone

OWN_WEIGHTS = "timm"
"""As `init_cfg.checkpoint`, the weights that timm has for `model_name`."""


def require_timm_model(model_name: str) -> None:
    """A name may end with the tag of its weights, as in 'convnext_tiny.fb_in22k'."""
    import timm

    known = timm.list_pretrained() if "." in model_name else timm.list_models()
    if model_name not in known:
        raise InputError(f"model_name={model_name!r} is not in timm.{suggest(model_name, known)}")


def timm_family(model_name: str) -> str:
    """The name of timm's module that defines the model."""
    import timm

    return timm.models.model_entrypoint(model_name.partition(".")[0]).__module__.rpartition(".")[2]


class TimmBackbone(PretrainedBackbone):
    """`network` is `timm.create_model(model_name, **options)`."""

    def __init__(self, model_name: str, init_cfg: ConfigDict | None, **options: object) -> None:
        import timm

        require_timm_model(model_name)
        if isinstance(init_cfg, dict) and init_cfg.get("checkpoint") == OWN_WEIGHTS:
            init_cfg = ConfigDict(init_cfg, checkpoint=_published_weights(model_name))
        super().__init__(init_cfg)
        self.model_name = model_name
        self._create = partial(timm.create_model, model_name, **options)  # type: ignore[arg-type]
        self.network = self._create()

    def adapt_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weights under this backbone's keys. timm knows how each family's classifier maps to them.

        For some families, timm leaves whatever the weights lack at its random start. Loading twice shows
        those tensors, since they come out different.
        """
        try:
            first, second = self._load_by_timm(weights, seed=0), self._load_by_timm(weights, seed=1)
        except RuntimeError, KeyError:
            return weights
        loaded = {key: value for key, value in first.items() if torch.equal(value, second[key])}
        # It also skips the extra blocks of a deeper model.
        parts = {key.partition(".")[0] for key in first}
        skipped = {key: value for key, value in weights.items() if key not in first and _is_block_of(key, parts)}
        return {f"network.{key}": value for key, value in (loaded | skipped).items()}

    def _load_by_timm(self, weights: dict[str, Tensor], seed: int) -> dict[str, Tensor]:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            overlay = dict(state_dict=dict(weights))
            return self._create(pretrained=True, pretrained_cfg_overlay=overlay).state_dict()


def _published_weights(model_name: str) -> str:
    import timm

    published = timm.get_pretrained_cfg(model_name)
    if not (published and published.hf_hub_id):
        raise InputError(f"timm has no weights for {model_name}. Choose another, or set model.backbone.init_cfg=None.")
    return published.hf_hub_id


def _is_block_of(key: str, parts: set[str]) -> bool:
    """Whether a key names a convolution's weight in a numbered block of one of the parts."""
    part, _, rest = key.partition(".")
    return part in parts and rest[:1].isdigit() and ".conv" in key and key.endswith(".weight")
