"""Classifies photos with one model or several, routed where they have trained local classifiers."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from mmpretrain.models import ClsHead, ImageClassifier
from torch import Tensor

from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import ClassificationEstimate
from mmfood.answers.settings import ALL_LAYERS, Sampling
from mmfood.cls.estimates import estimates_from, routed_outputs
from mmfood.cls.head import EURoutingHead
from mmfood.errors import InputError
from mmfood.runtime.estimator import Packed, TorchEstimator, require_finite
from mmfood.uncertainty.routing import Opinions


class ClassifierEstimator(TorchEstimator[ClassificationEstimate]):
    """Several models are an ensemble, which votes on the means of their probabilities."""

    batch_size = 32
    has_masks = False

    def __init__(self, models: Sequence[ImageClassifier], card: ModelCard) -> None:
        for model in models:
            head = getattr(model, "head", None)
            if not isinstance(model, ImageClassifier) or not isinstance(head, EURoutingHead | ClsHead):
                raise InputError(
                    f"mmfood runs an ImageClassifier with an EURoutingHead or a ClsHead, which name one dish a "
                    f"photo. This is a {type(model).__name__} with a {type(head).__name__}."
                )
        super().__init__(card.sampled_with(_settled(card.sampling, models)))
        self._models = models
        self._routes = all(isinstance(model.head, EURoutingHead) and model.head.local_stage for model in models)
        self._masks = [model.head.draw_masks(self.card.sampling) for model in models] if self._routes else []

    @torch.no_grad()
    def estimate(self, batch: Sequence[Packed]) -> list[ClassificationEstimate]:
        outputs = self.outputs([packed["inputs"] for packed in batch])
        for values in outputs.values():
            require_finite(values)
        return estimates_from(outputs)

    def outputs(self, photos: Sequence[Tensor] | Tensor) -> dict[str, Tensor]:
        """What `ClassificationEstimate.of` takes, with a row for each of the packed photos."""
        outputs = [model.extract_feat(model.data_preprocessor(dict(inputs=photos))["inputs"]) for model in self._models]
        heads = [model.head for model in self._models]
        features = torch.cat([_last_features(output).flatten(1) for output in outputs], 1)
        if not self._routes:
            probs = _mean([head(output).softmax(1) for head, output in zip(heads, outputs, strict=True)])
            return dict(probs=probs, features=features)
        each = [head.opinions(out[-1], masks) for head, out, masks in zip(heads, outputs, self._masks, strict=True)]
        opinions = Opinions(*(_mean(members) for members in zip(*each, strict=True)))
        return routed_outputs(opinions, heads[0].cuisine_of_dish, features)


def _settled(asked: Sampling, models: Sequence[ImageClassifier]) -> Sampling:
    """A classifier always runs in float32, since sampling its heads costs next to nothing."""
    if asked.layers != ALL_LAYERS:
        raise InputError("`layers` narrows a segmenter's dropout. A classifier samples all its heads.")
    if all(isinstance(model.head, EURoutingHead) for model in models):
        samples = models[0].head.sampling.mc_samples if asked.mc_samples is None else asked.mc_samples
        return replace(asked, mc_samples=samples, precision="float32")
    if asked.mc_samples:
        raise InputError("of the classifiers' heads, only EURoutingHead is sampled. Use --mc-samples 0 for this one.")
    return replace(asked, mc_samples=0, precision="float32")


def _last_features(output: Tensor | Sequence[Tensor]) -> Tensor:
    """A backbone gives a tuple of stages, and a transformer's stage may end in its class token."""
    return output if isinstance(output, Tensor) else _last_features(output[-1])


def _mean(members: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(members)).mean(0)
