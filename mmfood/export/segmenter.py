"""A segmenter, or an ensemble of them, as one module that gives an estimate's arrays in one pass."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from mmseg.models import EncoderDecoder
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmfood.answers.card import ModelCard
from mmfood.answers.settings import Sampling
from mmfood.errors import InputError
from mmfood.export.distilling import distil
from mmfood.export.photos import ExportPhotos
from mmfood.export.smoothing import Smoothing
from mmfood.export.student import Maps, Student, plain_maps, plain_pass
from mmfood.runtime.estimator import Packed
from mmfood.runtime.saved import SavedModel
from mmfood.seg.describer import describer_for
from mmfood.seg.frozen import FrozenSegmentor
from mmfood.seg.frozen.guide import enlarge_to
from mmfood.seg.sampled_network import normalised, only_enlarges_logits, samplable_layers
from mmfood.seg.segmentor import undo_padding
from mmfood.uncertainty.bands import linear_weights
from mmfood.uncertainty.masks import GROUP, DropoutMasks
from mmfood.uncertainty.moments import entropy

_MOST_HEAD_SAMPLES = 3 * GROUP  # More would start to cost time beside the frozen backbone.
Seen = tuple[Maps, Tensor, Tensor | None]
"""A member's maps at the input's size, its features [channels], and any descriptions of its patches."""


class DistilledMember(nn.Module):
    """A network with dropout off. To stand in for a sampler, its ReLUs are rounded and a student follows it."""

    def __init__(
        self, model: EncoderDecoder, smoothing: Smoothing | None = None, student: Student | None = None
    ) -> None:
        super().__init__()
        self.model, self.smoothing, self.student = model, smoothing, student

    def forward(self, inputs: Tensor) -> Seen:
        def enlarged(planes: Tensor) -> Tensor:
            """[H, W, C] from [1, C, h, w]. As two matrix products, this never has to transpose the large result."""
            rows, columns = (
                linear_weights(planes.shape[axis], inputs.shape[axis], self.model.align_corners, planes.device)
                for axis in (2, 3)
            )
            wide = columns @ planes[0].movedim(0, -1)
            return torch.unflatten(rows @ wide.flatten(1), 1, wide.shape[1:])

        with self.smoothing.applied() if self.smoothing else nullcontext():
            logits, maps, features = plain_pass(self.model, inputs)
        if self.student is None:
            return plain_maps(enlarged(logits)), features[0], None
        logits, share = self.student(logits, maps)
        probs, total, _ = plain_maps(enlarged(logits))
        return Maps(probs, total, self.student.information(enlarged(share).squeeze(-1), total)), features[0], None


class FixedMasks(nn.Module):
    """Stands in for a dropout layer on patches [1 or T, patches, channels]. All patches share the T masks."""

    def __init__(self, site: int, rate: float, sampling: Sampling) -> None:
        super().__init__()
        self._site, self._rate, self._sampling = site, rate, sampling
        self.masks: Tensor | None
        self.register_buffer("masks", None)

    def forward(self, patches: Tensor) -> Tensor:
        if self.masks is None:  # The first call tells the width.
            masks = DropoutMasks(self._sampling.seed, self._sampling.stratified)
            passes = range(min(self._sampling.mc_samples or 0, _MOST_HEAD_SAMPLES))
            self.masks = masks.keep(self._site, passes, self._rate, patches[0, :1]) / (1 - self._rate)
        return patches * self.masks


class FrozenMember(nn.Module):
    """Its dropout lies in a small head, so the graph holds the samples themselves and needs no student."""

    def __init__(self, model: FrozenSegmentor, sampling: Sampling) -> None:
        super().__init__()
        self.model, self._is_sampled = model, (sampling.mc_samples or 0) > 1
        for site, (name, layer) in enumerate(samplable_layers(model).items()):
            if name in sampling.layers:
                model.set_submodule(name, FixedMasks(site, layer.p, sampling))

    def forward(self, inputs: Tensor) -> Seen:
        head, size = self.model.decode_head, (inputs.shape[2], inputs.shape[3])
        photos, features = self.model.backbone(inputs)
        descriptions, guide = head.look_at((photos, features))
        each = plain_maps(head.logits_of(descriptions.flatten(1, 2)).unflatten(1, descriptions.shape[1:3]))
        on_patches = pooled(each.probs, each.entropy)
        assert on_patches.mutual_information is not None
        probs = enlarge_to(size, on_patches.probs, guide)
        information = enlarge_to(size, on_patches.mutual_information[..., None], guide)[..., 0]
        maps = Maps(probs, entropy(probs), information if self._is_sampled else None)
        return maps, features[0].mean((1, 2)), descriptions[0]


def pooled(probs: Tensor, entropies: Tensor) -> Maps:
    """The maps of several passes or members, from their probabilities [T, ..., classes] and entropies [T, ...]."""
    mean = probs.mean(0)
    total = entropy(mean)
    return Maps(mean, total, (total - entropies.mean(0)).clamp(min=0))


class OnePassSegmenter(nn.Module):
    """It takes the models over. Build it inside the task's scope, with the card of their sampler."""

    def __init__(self, models: Sequence[EncoderDecoder], card: ModelCard, photos: ExportPhotos) -> None:
        super().__init__()
        for model in models:
            if not only_enlarges_logits(model):
                head, mode = type(model.decode_head).__name__, (model.test_cfg or {}).get("mode", "whole")
                raise InputError(
                    f"a {head} in {mode} mode can't be exported. That needs whole mode, and a head that predicts by "
                    "enlarging its logits."
                )
        self.members = nn.ModuleList(_member(model, card, photos) for model in models)
        self._models = list(models)
        self._describer = describer_for(models[0], card.familiarity) if card.familiarity else None
        # As an attribute, its weights move and are exported with this module.
        self.describing_backbone = self._describer.backbone if self._describer else None

    def forward(self, photo: Tensor) -> dict[str, Tensor]:
        """From the input [3, H, W] in BGR."""
        packed = Packed(inputs=photo, data_samples=SegDataSample())
        prepared = [normalised(model, packed) for model in self._models]
        seen = [member(inputs) for member, (inputs, _) in zip(self.members, prepared, strict=True)]
        maps, _, patches = seen[0]
        if len(seen) > 1:
            members = [each[0] for each in seen]
            within = [
                own.entropy - (0 if own.mutual_information is None else own.mutual_information) for own in members
            ]
            maps = pooled(torch.stack([own.probs for own in members]), torch.stack(within))
        named = zip(("probs", "entropy", "mutual_information"), maps, strict=True)
        outputs = {name: undo_padding(values, prepared[0][1]) for name, values in named if values is not None}
        confidence, best_class = outputs["probs"].max(-1)
        outputs.update(best_class=best_class.byte(), confidence=confidence.clamp(max=1))
        outputs["features"] = torch.cat([features for _, features, _ in seen])
        if self._describer:
            has_them = patches is not None and self._describer.size == tuple(prepared[0][0].shape[:1:-1])
            outputs["patches"] = patches if has_them else self._describer(packed)
        return outputs


def needs_a_student(model: SavedModel) -> bool:
    return any(member.record["model"]["type"] != FrozenSegmentor.__name__ for member in model.checkpoints)


def _member(model: EncoderDecoder, card: ModelCard, photos: ExportPhotos) -> nn.Module:
    if isinstance(model, FrozenSegmentor):
        return FrozenMember(model, card.sampling)
    if (card.sampling.mc_samples or 0) < 2:
        return DistilledMember(model)
    return DistilledMember(model, *distil(model, card, photos.to_learn_from(), photos.views))
