"""Trunks that give one pooled feature vector for each photo."""

from mmengine.config import ConfigDict
from mmpretrain.models.backbones import ResNet
from mmpretrain.registry import MODELS
from torch import Tensor

from mmfood.runtime.pretrained import PretrainedBackbone
from mmfood.runtime.timm_models import TimmBackbone


@MODELS.register_module()
class PooledResNet(PretrainedBackbone, ResNet):
    """MMPretrain's ResNet, globally pooled."""

    def forward(self, photos: Tensor) -> tuple[Tensor]:
        return (super().forward(photos)[-1].mean((2, 3)),)


@MODELS.register_module()
class PooledTimmBackbone(TimmBackbone):
    """Any timm classifier without its output layer."""

    def __init__(self, model_name: str, init_cfg: ConfigDict | None = None) -> None:
        super().__init__(model_name, init_cfg, num_classes=0)

    def forward(self, photos: Tensor) -> tuple[Tensor]:
        return (self.network(photos),)
