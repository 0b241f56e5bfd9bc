"""ImageNet weights for a backbone: they fit exactly, or the run stops."""

import re
from pathlib import Path

import torch
from mmengine.config import ConfigDict
from mmengine.model import BaseModel, BaseModule
from mmengine.runner import CheckpointLoader

from mmfood.errors import InputError, abridge
from mmfood.runtime.terminal import tell
from mmfood.runtime.weights import misfits, read_checkpoint, weights_of

_HUB_FILE = "model.safetensors"
_ADVICE = (
    "Name other weights with --cfg-options model.backbone.init_cfg.checkpoint=FILE_OR_TIMM_NAME, or train "
    "from scratch with model.backbone.init_cfg=None."
)


class UnreachableWeights(InputError):
    """They are not in the cache, and can't be downloaded."""


def hub_file(repository: str) -> Path:
    """The weights of a model on Hugging Face. Once they are in its cache, no network is needed."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, _HUB_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # Each client has network errors of its own.
        raise UnreachableWeights(
            f"can't get the weights {repository} from Hugging Face: {_first_line(error)}\nTo work offline, run "
            f"`hf download {repository} {_HUB_FILE}` on a connected machine, and copy the folder "
            f"models--{repository.replace('/', '--')} from its cache into {constants.HF_HUB_CACHE}."
        ) from None


def fetch_weights(source: str) -> dict[str, torch.Tensor]:
    """Weights from a file, a URL, an `open-mmlab://` name or a `timm/` name on Hugging Face."""
    try:
        if source.startswith("timm/") and not Path(source).exists():
            return weights_of(read_checkpoint(hub_file(source)))
        return weights_of(CheckpointLoader.load_checkpoint(source, "cpu"))
    except Exception as error:
        raise InputError(f"can't get the ImageNet weights {source}: {_first_line(error)}\n{_ADVICE}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def skip_initial_weights(model: BaseModel) -> None:
    """For a model that will load a checkpoint, and so needs no ImageNet weights."""
    if hasattr(model, "backbone"):
        model.backbone.is_init = True


class PretrainedBackbone(BaseModule):
    """A base that loads the weights named by `init_cfg=dict(type='Pretrained', checkpoint=...)`."""

    init_cfg: ConfigDict | list[ConfigDict] | None

    def init_weights(self) -> None:
        init_cfg = self.init_cfg
        if not (isinstance(init_cfg, dict) and init_cfg.get("type") == "Pretrained" and init_cfg["checkpoint"]):
            tell("The config names no ImageNet weights, so the backbone trains from scratch.")
            self.init_cfg = init_cfg if isinstance(init_cfg, list) else None
            super().init_weights()
            return
        source = str(init_cfg["checkpoint"])
        weights = self.adapt_weights(fetch_weights(source))
        if faults := misfits(weights, self):
            raise InputError(
                f"the ImageNet weights {source} don't fit this backbone: {abridge(faults, 3)}. Its depth and "
                f"stem must be theirs (timm's plain ResNets have the 7x7 stem of BayesResNet).\n{_ADVICE}"
            )
        self.load_state_dict(weights, strict=False)
        self.is_init = True
        tell(f"Loaded the ImageNet weights {source}.")

    def adapt_weights(self, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Rename a ResNet classifier's weights to this backbone's keys."""
        weights = {key.removeprefix("backbone."): value for key, value in weights.items()}
        if "conv1.0.weight" in weights:  # timm's names for the deep stem
            weights = {re.sub(r"^conv1\.", "stem.", key): value for key, value in weights.items()}
            weights = {re.sub(r"^bn1\.", "stem.7.", key): value for key, value in weights.items()}
        return {key: value for key, value in weights.items() if not key.startswith(("fc.", "head."))}
