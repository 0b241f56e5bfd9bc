"""A published vision transformer that never learns. Checkpoints hold its hash instead of its weights."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from safetensors import SafetensorError
from torch import Tensor, nn

from mmfood.data.cache import PhotoCache
from mmfood.errors import InputError
from mmfood.files import digest, file_digest
from mmfood.runtime.devices import has_bfloat16
from mmfood.runtime.pretrained import hub_file
from mmfood.runtime.timm_models import require_timm_model, timm_family

_files: ContextVar[Sequence[Path]] = ContextVar("files", default=())


@contextmanager
def caching_features(files: Sequence[str | Path]) -> Iterator[None]:
    """Inside the block, a `FrozenViT` gets a batch made from these files, and keeps their features in the cache."""
    token = _files.set([Path(file) for file in files])
    try:
        yield
    finally:
        _files.reset(token)


@MODELS.register_module()
class FrozenViT(BaseModule):
    """Gives the photos [N, 3, H, W] as they came, and the last layer's features [N, channels, h, w] of their patches.

    Args:
        model_name: A timm model with the tag of its weights, such as 'vit_small_patch14_reg4_dinov2.lvd142m'.
    """

    weights_hash: Tensor

    def __init__(self, model_name: str) -> None:
        import timm
        from timm.models import Eva, VisionTransformer

        super().__init__()
        require_timm_model(model_name)
        if "." not in model_name or timm_family(model_name) not in ("vision_transformer", "eva"):
            raise InputError(f"model_name={model_name!r} must be a plain ViT of timm's, with the tag of its weights.")
        self.model_name, self._file = model_name, hub_file(f"timm/{model_name}")
        try:
            source = dict(file=str(self._file))
            network = timm.create_model(model_name, True, pretrained_cfg_overlay=source, dynamic_img_size=True)
        except SafetensorError:
            raise InputError(f"{self._file}: is truncated or damaged. Delete it, and fetch or copy it again.") from None
        assert isinstance(network, VisionTransformer | Eva)
        _make_constant(network)
        self.network = network.eval()
        self.stage_channels = 3, network.embed_dim
        self._patch_side = network.patch_embed.patch_size[0]
        self.hash, self._cache = file_digest(self._file), PhotoCache()
        self.register_buffer("weights_hash", torch.tensor(list(bytes.fromhex(self.hash)), dtype=torch.uint8))
        self.register_load_state_dict_pre_hook(_require_same_weights)

    def init_weights(self) -> None:
        """It has its weights from the start."""

    def train(self, mode: bool = True) -> FrozenViT:
        return self

    @torch.no_grad()
    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        if files := _files.get():
            features = torch.stack([self._cached(file, photo) for file, photo in zip(files, photos, strict=True)])
        else:
            features = self._features(photos)
        return photos, features.permute(0, 3, 1, 2)

    @contextmanager
    def as_in_training(self, files: Sequence[str | Path]) -> Iterator[None]:
        """Cache the files' features in training's default precision, so that training can share them."""
        device = self.weights_hash.device
        with caching_features(files), torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
            yield

    def _features(self, photos: Tensor) -> Tensor:
        """[N, h, w, channels], after fitting each side to a whole number of patches."""
        grid = [max(1, round(side / self._patch_side)) for side in photos.shape[2:]]
        fitted = F.interpolate(photos, [count * self._patch_side for count in grid], mode="bilinear")
        patches = self.network.forward_features(fitted)[:, self.network.num_prefix_tokens :]
        return torch.unflatten(patches, 1, grid).float()

    def _cached(self, file: Path, photo: Tensor) -> Tensor:
        def compute() -> np.ndarray:
            return self._features(photo[None])[0].half().cpu().numpy()

        # The pixels are part of the version, so a pipeline that augments gets fresh features.
        version = self.hash, digest(photo.cpu().numpy().tobytes())
        variant = self.model_name, tuple(photo.shape), torch.is_autocast_enabled(photo.device.type)
        return torch.from_numpy(self._cache.get(file, variant, version, compute)).to(photo.device).float()

    def require_hash(self, expected: str) -> None:
        if expected != self.hash:
            raise InputError(
                f"{self._file}: is not the backbone that this checkpoint was trained on. Its SHA-256 starts with "
                f"{self.hash}, not {expected}. Use the checkpoint's model_name, or delete the file to fetch it again."
            )


def _require_same_weights(backbone: FrozenViT, weights: Mapping[str, Tensor], prefix: str, *_: object) -> None:
    if (stored := weights.get(f"{prefix}weights_hash")) is not None:
        backbone.require_hash(bytes(stored.tolist()).hex())


def _make_constant(network: nn.Module) -> None:
    """Turn the parameters into buffers that move between devices, but enter no optimiser and no state dict."""
    for module in network.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, parameter.detach(), persistent=False)
