"""One segmentor, copied and made ready for fast passes with chosen dropout masks."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from mmseg.models import DepthwiseSeparableASPPHead, EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.structures import SegDataSample
from torch import Tensor

from mmfood.answers.settings import Sampling
from mmfood.runtime.devices import has_bfloat16
from mmfood.runtime.estimator import Packed
from mmfood.seg.backbones import BayesResNet, BayesResNetV1c, BayesTimmBackbone
from mmfood.seg.frozen import FrozenSegmentor
from mmfood.seg.fusion import inference_copy
from mmfood.seg.gourmetnet import GourmetNetHead
from mmfood.seg.photo_passes import CellPasses, PatchPasses, PhotoPasses, PixelPasses
from mmfood.seg.segmentor import Meta
from mmfood.uncertainty.masks import DropoutMasks
from mmfood.uncertainty.modes import EmulatedBfloat16, PrivateRandomness
from mmfood.uncertainty.passes import Dropout, DropoutPasses, dropout_layers, rewire

# These are the paper's, and so safe to fuse. Others may reach into their layers.
_KNOWN_PARTS = dict(backbone=(BayesResNet, BayesResNetV1c), decode_head=(GourmetNetHead, DepthwiseSeparableASPPHead))


class SampledNetwork:
    """Nothing in it changes from photo to photo, so threads can share it. `sampling` must be settled."""

    def __init__(self, model: EncoderDecoder, sampling: Sampling) -> None:
        self._device = next(model.parameters()).device
        self._seed, self._in_bfloat16 = sampling.seed, sampling.precision == "bfloat16"
        self._emulates = self._in_bfloat16 and self._device.type == "cpu" and not has_bfloat16(self._device)
        # A few of MMSeg's heads draw random numbers even in eval mode.
        self._may_draw = "decode_head" not in _known_parts(model) or model.with_neck
        self._only_enlarges = only_enlarges_logits(model)
        self._model = inference_copy(model, torch.bfloat16 if self._in_bfloat16 else torch.float32, _known_parts(model))
        layers = samplable_layers(self._model)
        rewire(self._model, [layers[name] for name in sampling.layers if name in layers])
        self.classes = max(2, self._model.out_channels)

    def prepare(self, packed: Packed) -> tuple[Tensor, Meta]:
        return normalised(self._model, packed)

    def begin(self, inputs: Tensor, meta: Meta, masks: DropoutMasks) -> PhotoPasses:
        height, width = inputs.shape[2:]
        if not isinstance(self._model, FrozenSegmentor):
            passes = DropoutPasses(partial(self._logits, meta, PrivateRandomness(self._seed)), inputs, masks)
            kind = CellPasses if getattr(self._model.decode_head, "is_sampled_by_cell", False) else PixelPasses
            return kind(passes, self._model.backbone, height * width, self._model.align_corners)
        head = self._model.decode_head
        with self._in_precision():
            photos, features = self._model.backbone(inputs)
            patches = head.look_at((photos, features))
            entered = head.entry(patches.descriptions.flatten(1, 2))
        passes = DropoutPasses(self._in_precision()(head.decide), entered, masks)
        return PatchPasses(passes, features, patches, (height, width))

    @contextmanager
    def _in_precision(self) -> Iterator[None]:
        emulation = EmulatedBfloat16() if self._emulates else nullcontext()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bfloat16), emulation:
            yield

    def _logits(self, meta: Meta, randomness: PrivateRandomness, inputs: Tensor) -> Tensor:
        """Float32 logits [N, C, h, w], not yet enlarged where the model allows that."""
        with randomness if self._may_draw else nullcontext(), self._in_precision():
            if self._only_enlarges:
                logits: Tensor = self._model.decode_head(self._model.extract_feat(inputs))
            else:
                logits = self._model.inference(inputs, [dict(meta, img_shape=inputs.shape[2:]) for _ in inputs])
        return for_softmax(logits).float()


def normalised(model: EncoderDecoder, packed: Packed) -> tuple[Tensor, Meta]:
    """The model's input [1, 3, H, W], and its metainfo with any padding that this added."""
    sample = SegDataSample(metainfo=packed["data_samples"].metainfo)
    data = model.data_preprocessor(dict(inputs=[packed["inputs"]], data_samples=[sample]), False)
    return data["inputs"], data["data_samples"][0].metainfo


def for_softmax(logits: Tensor) -> Tensor:
    """Logits [N, C, h, w] with two classes or more. A single sigmoid output is the second of two."""
    return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits


def samplable_layers(model: EncoderDecoder) -> dict[str, Dropout]:
    return {name: layer for name, layer in dropout_layers(model).items() if "auxiliary" not in name}


def bears_bfloat16(model: EncoderDecoder) -> bool:
    """Whether the model is of a family whose measured members round below the noise of 100 samples."""
    known = _known_parts(model)
    convnext = isinstance(model.backbone, BayesTimmBackbone) and model.backbone.model_name.startswith("convnext_")
    return "decode_head" in known and ("backbone" in known or convnext) and not model.with_neck


def _known_parts(model: EncoderDecoder) -> list[str]:
    return [name for name, known in _KNOWN_PARTS.items() if type(getattr(model, name)) in known]


def only_enlarges_logits(model: EncoderDecoder) -> bool:
    def inherits(instance: object, base: type, *methods: str) -> bool:
        return all(getattr(type(instance), method, None) is getattr(base, method) for method in methods)

    return (
        (model.test_cfg or {}).get("mode", "whole") == "whole"
        and inherits(model, EncoderDecoder, "inference", "whole_inference", "encode_decode")
        and inherits(model.decode_head, BaseDecodeHead, "predict", "predict_by_feat")
    )
