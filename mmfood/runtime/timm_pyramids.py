"""Works out from a timm model's name what a segmenter needs of it: its stages, and the sizes that it takes."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmfood.errors import InputError
from mmfood.runtime.timm_models import require_timm_model, timm_family

_STAGES = 4
_STRIDE = 32
_ODD_SIZE = 70, 101
# By timm's module. These families are built for one input size unless told otherwise.
_ANY_SIZE = {
    **{family: dict(dynamic_img_size=True, dynamic_img_pad=True) for family in ("vision_transformer", "deit", "eva")},
    "swin_transformer": dict(strict_img_size=False),
}


def pyramid_options(model_name: str) -> dict[str, Any]:
    """The options of `timm.create_model` for the last four stages, or for evenly spaced blocks of a transformer."""
    require_timm_model(model_name)
    options = dict(_ANY_SIZE.get(timm_family(model_name), {}), features_only=True)
    stages = _skeleton(model_name, options).feature_info.info
    has_one_scale = len({stage["reduction"] for stage in stages}) == 1
    step = max(1, len(stages) // _STAGES) if has_one_scale else 1
    from_the_last = range(len(stages) - 1, -1, -step)
    return dict(options, out_indices=sorted(from_the_last[:_STAGES]))


def stage_names(model_name: str) -> list[str]:
    """The modules that timm says give the maps of `pyramid_options`."""
    network = _skeleton(model_name, pyramid_options(model_name))
    modules = dict(network.named_modules())
    # timm flattens the names of some families, and wraps others.
    spellings = ((name, name.replace(".", "_", 1), f"model.{name}") for name in network.feature_info.module_name())
    return [next((name for name in names if name in modules), names[0]) for names in spellings]


def _skeleton(model_name: str, options: dict[str, Any]) -> Any:
    """The model without any memory for its weights."""
    import timm

    try:
        with torch.device("meta"):
            return timm.create_model(model_name, **options)
    except RuntimeError, AttributeError, TypeError:
        raise InputError(f"model_name={model_name!r}: timm gives no feature maps for it. Choose another.") from None


class InputFit:
    """Resizes photos for a network that takes only multiples of its stride, or only the size it was built for."""

    def __init__(self, network: nn.Module, model_name: str) -> None:
        import timm

        published = timm.get_pretrained_cfg(model_name)
        self._own_size = published.input_size[1:] if published else (224, 224)
        takes_odd_sizes = _runs(network, _ODD_SIZE)
        self._multiple = 1 if takes_odd_sizes else _STRIDE if _runs(network, _rounded(_ODD_SIZE, _STRIDE)) else None

    def size_for(self, size: Sequence[int]) -> list[int]:
        return _rounded(size, self._multiple) if self._multiple else list(self._own_size)

    def __call__(self, photos: Tensor) -> Tensor:
        size = self.size_for(photos.shape[2:])
        return photos if size == list(photos.shape[2:]) else F.interpolate(photos, size, mode="bilinear")


def give_tensors(network: nn.Module, names: Sequence[str], fit: InputFit) -> bool:
    """Whether each of the named modules runs, and gives one tensor, so that dropout can follow it."""
    modules, giving = dict(network.named_modules()), set()

    def note(name: str, module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            giving.add(name)

    with ExitStack() as hooks:
        for name in modules.keys() & names:
            hooks.enter_context(modules[name].register_forward_hook(partial(note, name)))
        _runs(network, fit.size_for(_ODD_SIZE))
    return giving == set(names)


def _rounded(size: Sequence[int], multiple: int) -> list[int]:
    return [max(1, round(side / multiple)) * multiple for side in size]


@torch.no_grad()
def _runs(network: nn.Module, size: Sequence[int]) -> bool:
    was_training = network.training
    try:
        network.eval()(torch.zeros(1, 3, *size))
    except RuntimeError, AssertionError, ValueError:
        return False
    finally:
        network.train(was_training)
    return True
