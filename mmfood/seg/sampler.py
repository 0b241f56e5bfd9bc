"""MC-dropout for any MMSeg EncoderDecoder. Testing, prediction, calibration and the audit all call it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import torch
from mmengine.logging import print_log
from mmseg.models import EncoderDecoder
from torch import Tensor

from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import SegmentationEstimate
from mmfood.answers.settings import ALL_LAYERS, PAPER_SAMPLES, Sampling
from mmfood.data.classes import IGNORE
from mmfood.data.photos import Size
from mmfood.errors import InputError, abridge
from mmfood.files import digest
from mmfood.runtime.devices import has_bfloat16
from mmfood.runtime.estimator import Packed, TorchEstimator, require_finite
from mmfood.runtime.terminal import tell
from mmfood.seg.describer import describer_for
from mmfood.seg.photo_passes import PhotoPasses
from mmfood.seg.sampled_network import SampledNetwork, bears_bfloat16, samplable_layers
from mmfood.seg.segmentor import Meta, undo_padding
from mmfood.uncertainty.masks import DropoutMasks
from mmfood.uncertainty.moments import RunningMoments

# Past this many pixels in a chunk, feature maps fall out of a CPU's cache.
_CPU_CHUNK_PIXELS = 2 * 320 * 320
_GPU_BYTES_PER_PIXEL, _GPU_BYTES_PER_LOGIT = 4096, 16
# Each divides the 99 passes after the first. There are few, since cuDNN tunes itself for each.
_GPU_CHUNK_SIZES = (33, 11, 3, 1)


class MCSampler(TorchEstimator[SegmentationEstimate]):
    """Samples private copies of the models, so the models themselves are never touched.

    Several models are an ensemble: each runs `card.sampling.mc_samples` passes, and all passes count alike.

    Args:
        chunk_size: Passes that run as one batch. None chooses by the device.
    """

    has_masks = True

    def __init__(self, models: Sequence[EncoderDecoder], card: ModelCard, chunk_size: int | None = None) -> None:
        for model in models:
            if not isinstance(model, EncoderDecoder):
                raise InputError(f"MC-dropout needs an MMSeg EncoderDecoder, not a {type(model).__name__}.")
            if model.num_classes > IGNORE:
                raise InputError(f"the model has {model.num_classes} classes, and a mask file holds {IGNORE}.")
        self.device = next(models[0].parameters()).device
        super().__init__(card.sampled_with(_settled(card.sampling, models, self.device)))
        self._networks = [SampledNetwork(model, self.card.sampling) for model in models]
        self._chunk_size = chunk_size
        self._describer = describer_for(models[0], card.familiarity) if card.familiarity else None

    def announce(self) -> None:
        sampling = self.card.sampling
        if sampling.mc_samples:
            tell(f"Taking {sampling.mc_samples} dropout samples of each photo, in {sampling.precision}.")
            print_log(f"These layers are sampled: {', '.join(sampling.layers)}.", "current")

    def masks_for(self, inputs: Tensor) -> DropoutMasks:
        sampling = self.card.sampling
        return DropoutMasks(digest(sampling.seed, inputs.cpu().numpy().tobytes()), sampling.stratified)

    def estimate(self, batch: Sequence[Packed]) -> list[SegmentationEstimate]:
        return [self.sample(packed)[0] for packed in batch]

    @torch.no_grad()
    def sample(
        self, packed: Packed, with_dropout_off: bool = False
    ) -> tuple[SegmentationEstimate, SegmentationEstimate | None]:
        """One photo's estimate and, if asked for and different, that of one pass with dropout off."""
        samples = self.card.sampling.mc_samples or 0
        prepared = [network.prepare(packed) for network in self._networks]
        inputs, meta = prepared[0]
        if any(other.shape != inputs.shape for other, _ in prepared):
            raise InputError("the members of the ensemble pad a photo differently. Give them one test_cfg.")
        height, width = inputs.shape[2:]
        sampled = RunningMoments((height, width), self._networks[0].classes, self.device)
        plain = RunningMoments((height, width), sampled.classes, self.device) if with_dropout_off and samples else None
        features, patches = [], None
        for network, (own_inputs, own_meta) in zip(self._networks, prepared, strict=True):
            photo = network.begin(own_inputs, own_meta, self.masks_for(packed["inputs"]))
            photo.add_to(sampled, self._sampled_logits(photo, samples, network.classes))
            features.append(photo.features())
            if network is self._networks[0]:
                patches = self._patches(packed, photo, (width, height))
            if plain:
                photo.add_to(plain, [photo.passes(None)])
        pooled = torch.cat(features)
        estimate = replace(_estimate(sampled, pooled, meta), patches=patches)
        return estimate, _estimate(plain, pooled, meta) if plain else None

    def _patches(self, packed: Packed, photo: PhotoPasses, input_size: Size) -> np.ndarray | None:
        """The descriptions by which the card tells unknown food. A frozen backbone has computed them already."""
        if not self._describer:
            return None
        if photo.descriptions is not None and input_size == self._describer.size:
            return photo.descriptions.cpu().numpy()
        return self._describer(packed).cpu().numpy()

    def _sampled_logits(self, photo: PhotoPasses, samples: int, classes: int) -> Iterator[Tensor]:
        passes = photo.passes
        yield passes(range(1) if samples else None)
        if samples and not passes.sites:
            raise InputError(f"no dropout layer ran, of {abridge(self.card.sampling.layers)}. Use --mc-samples 0.")
        chunk = self._chunk(photo.cost, classes) if passes.stackable else 1
        for start in range(1, samples, chunk):
            yield passes(range(start, min(start + chunk, samples)))

    def _chunk(self, pixels: int, classes: int) -> int:
        if self._chunk_size:
            return self._chunk_size
        if self.device.type != "cuda":
            return max(1, _CPU_CHUNK_PIXELS // pixels)
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        free = torch.cuda.mem_get_info(self.device)[0] + cached
        fits = max(1, free // 2 // (pixels * (_GPU_BYTES_PER_PIXEL + _GPU_BYTES_PER_LOGIT * classes)))
        return next(size for size in _GPU_CHUNK_SIZES if size <= fits)


def _settled(asked: Sampling, models: Sequence[EncoderDecoder], device: torch.device) -> Sampling:
    """The options with a number of samples, a precision, and the layers by name."""
    precision = asked.precision
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16(device) and all(map(bears_bfloat16, models)) else "float32"
    available = [list(samplable_layers(model)) for model in models]
    samples = asked.mc_samples
    if samples is None:
        samples = PAPER_SAMPLES if all(available) else 0
    patterns, layers = asked.layers or ALL_LAYERS, []
    for names in available if samples else ():
        if not names:
            raise InputError("this model has no dropout to sample. Use --mc-samples 0, or a bayes_ config.")
        matching = [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
        if not matching:
            raise InputError(f"layers={list(patterns)} matches no dropout layer. The model has {abridge(names)}.")
        layers += matching
    return replace(asked, mc_samples=samples, precision=precision, layers=tuple(dict.fromkeys(layers)))


def _estimate(moments: RunningMoments, features: Tensor, meta: Meta) -> SegmentationEstimate:
    probs, entropy, information = moments.finish()
    require_finite(entropy)
    probs = undo_padding(probs, meta).contiguous()
    confidence, best_class = probs.max(-1)
    height, width = meta["ori_shape"][:2]
    return SegmentationEstimate(
        probs_on_device=probs.numpy() if probs.is_cpu else probs,
        entropy=undo_padding(entropy, meta).cpu().numpy(),
        mutual_information=None if information is None else undo_padding(information, meta).cpu().numpy(),
        features=features.cpu().numpy(),
        best_class=best_class.byte().cpu().numpy(),
        confidence=confidence.clamp_(max=1).cpu().numpy(),
        photo_size=(width, height),
    )
