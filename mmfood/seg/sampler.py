"""MC-dropout for any MMSeg EncoderDecoder. Testing, prediction, calibration and the audit all call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch
from mmengine.logging import print_log
from mmseg.models import DepthwiseSeparableASPPHead, EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.structures import SegDataSample
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from mmfood.errors import InputError, abridge
from mmfood.files import digest
from mmfood.runtime.devices import has_bfloat16
from mmfood.seg.backbones import BayesResNet, BayesResNetV1c, BayesTimmBackbone
from mmfood.seg.fusion import inference_copy
from mmfood.seg.gourmetnet import GourmetNetHead
from mmfood.seg.segmentor import undo_padding
from mmfood.uncertainty.enlarge import enlarged_argmax
from mmfood.uncertainty.masks import DropoutMasks, check_sample_count
from mmfood.uncertainty.moments import Posterior, RunningMoments
from mmfood.uncertainty.passes import DropoutPasses, dropout_layers

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
# Past this many pixels in a chunk, feature maps fall out of a CPU's cache.
_CPU_CHUNK_PIXELS = 2 * 320 * 320
_GPU_BYTES_PER_PIXEL = 4096


@dataclass(frozen=True)
class Sampled:
    """What sampling one photo gives. The posteriors have the network's size."""

    posterior: Posterior
    mask: Tensor
    """Class ids [height, width] at the photo's size."""
    dropout_off: Posterior | None
    embedding: Tensor
    """The backbone's features [channels], averaged over positions and passes."""


class MCSampler:
    """Samples a private copy of the model, so the model itself is never touched.

    Args:
        samples: The number of passes T. 0 is one pass with dropout off. None is 100, or 0 without dropout.
        seed: With the photo's pixels, it determines every mask.
        stratified: False draws each pass's masks independently, as the paper does.
        layers: Patterns, such as 'backbone.*', that narrow which dropout layers sample.
        chunk_size: Passes that run as one batch. None chooses by the device.
        precision: 'float32', 'bfloat16', or 'auto' for bfloat16 where it is native and the model's family bears it.
    """

    def __init__(
        self,
        model: EncoderDecoder,
        samples: int | None = None,
        seed: int = 0,
        stratified: bool = True,
        layers: Sequence[str] = ("*",),
        chunk_size: int | None = None,
        precision: str = "auto",
    ) -> None:
        if not isinstance(model, EncoderDecoder):
            raise InputError(f"MC-dropout needs an MMSeg EncoderDecoder, not a {type(model).__name__}.")
        self.device = next(model.parameters()).device

        if precision == "auto":
            precision = "bfloat16" if _bears_bfloat16(model) and has_bfloat16(self.device) else "float32"
        if precision not in _PRECISIONS:
            raise InputError(f"precision={precision!r} is unknown. Choose from auto, {', '.join(_PRECISIONS)}.")
        self.seed, self.stratified, self.chunk_size, self.precision = seed, stratified, chunk_size, precision
        self._model = inference_copy(model, _PRECISIONS[precision], _known_parts(model))
        available = {name: layer for name, layer in dropout_layers(self._model).items() if "auxiliary" not in name}
        patterns = [layers] if isinstance(layers, str) else layers
        self._layers = {name: layer for name, layer in available.items() if any(fnmatchcase(name, p) for p in patterns)}
        self.samples = check_sample_count((100 if available else 0) if samples is None else samples)
        if not self.samples:
            self._layers = {}
        elif not available:
            raise InputError("this model has no dropout to sample. Use --mc-samples 0, or a bayes_ config.")
        elif not self._layers:
            raise InputError(f"layers={patterns} matches no dropout layer. The model has {abridge(available)}.")
        else:
            print_log(f"Sampling {self.samples} passes in {precision} at {', '.join(self._layers)}.", "current")

    @property
    def settings(self) -> dict[str, Any]:
        """All that the results depend on, beside the model and the photo."""
        layers = list(self._layers)
        return dict(
            mc_samples=self.samples,
            seed=self.seed,
            stratified=self.stratified,
            precision=self.precision,
            layers=layers,
        )

    def masks_for(self, photo: Tensor) -> DropoutMasks:
        return DropoutMasks(digest(self.seed, photo.cpu().numpy().tobytes()), self.stratified)

    @torch.no_grad()
    def __call__(self, photo: Tensor, sample: SegDataSample, dropout_off: bool = False) -> Sampled:
        """Sample a photo [3, H, W] as the test pipeline packs it. `dropout_off` adds the plain softmax."""
        inputs = self._model.data_preprocessor(dict(inputs=[photo], data_samples=[sample]), False)["inputs"]
        meta = sample.metainfo
        passes = DropoutPasses(self._model, partial(self._logits, meta), inputs, self._layers, self.masks_for(photo))
        # A few heads draw random numbers even in eval mode.
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.default_generator.manual_seed(self.seed)
            pooled = _PooledFeatures()
            with self._model.backbone.register_forward_hook(pooled):
                posterior = self._posterior(passes, self.samples, inputs, meta)
            plain = self._posterior(passes, 0, inputs, meta) if dropout_off and self.samples else None
        if not posterior.entropy.isfinite().all():
            raise InputError("the model's output is not finite, so its weights are damaged. Use another checkpoint.")
        mask = enlarged_argmax(posterior.probs, tuple(meta["ori_shape"][:2]))
        return Sampled(posterior, mask, plain, pooled.total / pooled.count)

    def _posterior(self, passes: DropoutPasses, samples: int, inputs: Tensor, meta: dict[str, Any]) -> Posterior:
        first = passes(range(1) if samples else None)
        if samples and not passes.sites:
            raise InputError(f"no dropout layer ran, of {abridge(self._layers)}. Use --mc-samples 0.")
        height, width = inputs.shape[2:]
        moments = RunningMoments((height, width), first.shape[1], self._model.align_corners, self.device)
        moments.add(first)
        chunk = self._chunk(height * width, first.shape[1]) if passes.stackable else 1
        for start in range(1, samples, chunk):
            moments.add(passes(range(start, min(start + chunk, samples))))
        return Posterior(*(undo_padding(values, meta) for values in vars(moments.finish()).values()))

    def _chunk(self, pixels: int, classes: int) -> int:
        if self.chunk_size:
            return self.chunk_size
        if self.device.type != "cuda":
            return max(1, _CPU_CHUNK_PIXELS // pixels)
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        free = torch.cuda.mem_get_info(self.device)[0] + cached
        fits = max(1, free // 2 // (pixels * (_GPU_BYTES_PER_PIXEL + 16 * classes)))
        # Few distinct batch shapes, since cuDNN tunes itself for each.
        return next(size for size in (33, 11, 3, 1) if size <= fits)

    def _logits(self, meta: dict[str, Any], inputs: Tensor) -> Tensor:
        """Float32 logits [N, C, h, w], not yet enlarged where the model allows that."""
        model = self._model
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            if _only_enlarges_logits(model):
                logits = model.decode_head(model.extract_feat(inputs))
            else:
                logits = model.inference(inputs, [dict(meta, img_shape=inputs.shape[2:]) for _ in inputs])
        # A single sigmoid output is the second of two classes.
        return (torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits).float()


class _PooledFeatures:
    """A forward hook that sums a backbone's last output but one. The last knows little beyond the classes."""

    def __init__(self) -> None:
        self.total, self.count = torch.zeros(()), 0

    def __call__(self, backbone: nn.Module, inputs: Any, outputs: Any) -> None:
        maps = [leaf for leaf in tree_leaves(outputs) if torch.is_tensor(leaf) and leaf.ndim == 4]
        pooled = maps[-2:][0].mean((2, 3)).float() if maps else torch.zeros(1, 1)
        self.total, self.count = self.total + pooled.sum(0), self.count + len(pooled)


def _known_parts(model: EncoderDecoder) -> list[str]:
    """The parts that are the paper's, and so safe to fuse. Others may reach into their layers."""
    kinds = dict(backbone=(BayesResNet, BayesResNetV1c), decode_head=(GourmetNetHead, DepthwiseSeparableASPPHead))
    return [name for name, known in kinds.items() if type(getattr(model, name)) in known]


def _bears_bfloat16(model: EncoderDecoder) -> bool:
    """Whether the model is of a family whose measured members round below the noise of 100 samples."""
    known = _known_parts(model)
    convnext = isinstance(model.backbone, BayesTimmBackbone) and model.backbone.model_name.startswith("convnext_")
    return "decode_head" in known and ("backbone" in known or convnext) and not model.with_neck


def _only_enlarges_logits(model: nn.Module) -> bool:
    def inherits(instance: Any, base: type, *methods: str) -> bool:
        return all(getattr(type(instance), method, None) is getattr(base, method) for method in methods)

    test_cfg: Any = model.test_cfg
    return (
        (test_cfg or {}).get("mode", "whole") == "whole"
        and inherits(model, EncoderDecoder, "inference", "whole_inference", "encode_decode")
        and inherits(model.decode_head, BaseDecodeHead, "predict", "predict_by_feat")
    )
