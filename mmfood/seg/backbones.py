"""Backbones with the dropout that makes a segmenter Bayesian."""

from collections.abc import Sequence
from functools import partial

import torch
from mmengine.config import ConfigDict
from mmseg.models.backbones import ResNet
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmfood.errors import InputError
from mmfood.runtime.pretrained import PretrainedBackbone
from mmfood.runtime.timm_models import TimmBackbone
from mmfood.runtime.timm_pyramids import InputFit, give_tensors, pyramid_options, stage_names


def checked_dropout(rate: float) -> nn.Dropout:
    if not 0 <= rate < 1:
        raise InputError(f"dropout={rate} must be at least 0 and below 1.")
    return nn.Dropout(rate)


def _init_cfg(pretrained: str | None, init_cfg: ConfigDict | None) -> ConfigDict | None:
    """MMSeg hands `model.pretrained` down, and it should win over an inherited `init_cfg`."""
    return dict(type="Pretrained", checkpoint=pretrained) if pretrained else init_cfg


@MODELS.register_module()
class BayesResNet(PretrainedBackbone, ResNet):
    """MMSeg's ResNet with element-wise dropout after each stage. Its state dict is the plain ResNet's."""

    def __init__(self, depth: int, dropout: float = 0.1, pretrained: str | None = None, **kwargs: object) -> None:
        kwargs["init_cfg"] = _init_cfg(pretrained, kwargs.get("init_cfg"))
        ResNet.__init__(self, depth, **kwargs)
        for name in self.res_layers if dropout else ():
            getattr(self, name).add_module("dropout", checked_dropout(dropout))

    def train(self, mode: bool = True) -> BayesResNet:
        super().train(mode)
        for module in self.modules():  # A frozen stage still drops, as it will when sampled.
            if isinstance(module, nn.Dropout):
                module.train(mode)
        return self


@MODELS.register_module()
class BayesResNetV1c(BayesResNet):
    """The same with three 3x3 convolutions as the stem."""

    def __init__(self, depth: int, **kwargs: object) -> None:
        super().__init__(depth, deep_stem=True, **kwargs)  # type: ignore[arg-type]


@MODELS.register_module()
class BayesTimmBackbone(TimmBackbone):
    """Any timm model that has feature maps, with dropout after each stage.

    Args:
        model_name: A timm architecture, such as 'convnext_tiny'. It may end with the tag of its weights.
        dropout_sites: Names of other modules to put dropout after, such as 'stages_0'.
        output_stride: 16 dilates the last stage, where the architecture can. None leaves it.
        out_indices: By default the last four stages. A plain transformer gives evenly spaced blocks instead,
            unless `dropout_sites` are named.
    """

    def __init__(
        self,
        model_name: str,
        dropout_sites: Sequence[str] | None = None,
        dropout: float = 0.1,
        output_stride: int | None = None,
        out_indices: Sequence[int] | None = None,
        init_cfg: ConfigDict | None = None,
        pretrained: str | None = None,
    ) -> None:
        if dropout_sites is not None and not out_indices:
            out_indices = (-4, -3, -2, -1)
        chosen = dict(output_stride=output_stride, out_indices=out_indices)
        options = pyramid_options(model_name) | {name: value for name, value in chosen.items() if value}
        super().__init__(model_name, _init_cfg(pretrained, init_cfg), **options)
        self.stage_channels = self.network.feature_info.channels()  # type: ignore[union-attr, operator]
        self._fit = InputFit(self.network, model_name)
        self.map_dropout: nn.Module = nn.Identity()
        if dropout_sites is None:
            dropout_sites = stage_names(model_name)
            if not give_tensors(self.network, dropout_sites, self._fit):  # Then dropout follows the maps instead.
                self.map_dropout, dropout_sites = checked_dropout(dropout), []
        self.dropouts = nn.ModuleDict()
        modules = dict(self.network.named_modules())
        for site in dropout_sites:
            if site not in modules:
                choices = [name for name in modules if name and name.count(".") <= site.count(".")]
                raise InputError(f"dropout site {site!r} is not in {model_name}. It has {', '.join(choices)}.")
            self.dropouts[site.replace(".", "_")] = layer = checked_dropout(dropout)
            modules[site].register_forward_hook(partial(_drop_output, layer))

    def forward(self, photos: Tensor) -> tuple[Tensor, ...]:
        maps = self.network(self._fit(photos))
        if getattr(self.network, "output_fmt", None) == "NHWC":
            maps = [torch.permute(features, (0, 3, 1, 2)) for features in maps]
        return tuple(map(self.map_dropout, maps))


def _drop_output(dropout: nn.Module, module: nn.Module, inputs: object, output: Tensor) -> object:
    return dropout(output)
