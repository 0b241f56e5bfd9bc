"""What a model makes of one photo, before any threshold is applied."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from mmfood.answers.arrays import AnyArray, to_host
from mmfood.answers.enlarge import enlarged_argmax
from mmfood.data.photos import Size, resize_map, size_of

NO_VOTE = -1
_SMALLEST_PROBABILITY = np.finfo(np.float32).tiny
_SMALLEST_SPREAD = 1e-4  # so that an error can be measured in spreads


@dataclass(frozen=True, eq=False)
class Estimate:
    """Float32 arrays. A segmenter's have the network's height and width [H, W] in front."""

    probs_on_device: AnyArray
    """`probs` where they were computed. With 100 classes a segmenter's take 40 MB, and `finish` needs few of them."""
    entropy: np.ndarray
    """[...] in nats."""
    mutual_information: np.ndarray | None
    """[...] in nats. None where it wasn't measured, as in a single pass."""
    features: np.ndarray
    """[channels], the backbone's features, averaged over the photo."""

    @cached_property
    def probs(self) -> np.ndarray:
        """[..., classes], the mean over the passes."""
        return to_host(self.probs_on_device)


@dataclass(frozen=True, eq=False)
class SegmentationEstimate(Estimate):
    """A segmenter's maps of one photo, at the network's size."""

    best_class: np.ndarray
    """[H, W] as uint8."""
    confidence: np.ndarray
    """[H, W], the probability of `best_class`."""
    photo_size: Size
    patches: np.ndarray | None = None
    """[h, w, channels], the descriptions that the card's `familiarity` judges. None without one."""

    def mask(self) -> np.ndarray:
        """Class ids [height, width] at the photo's size."""
        return enlarged_argmax(self.probs_on_device, self.best_class, self.photo_size)

    def enlarged_confidence(self) -> np.ndarray:
        """`confidence` [height, width] at the photo's size."""
        if np.less(self.photo_size, size_of(self.confidence)).any():
            return resize_map(self.confidence, self.photo_size, "bilinear")
        return cv2.resize(self.confidence, self.photo_size)  # When enlarging, it gives the same five times as fast.

    def tempered_confidence(self, temperature: float) -> np.ndarray:
        """`confidence` [H, W] at a calibration's temperature."""
        power = 1 / temperature
        return np.asarray((self.confidence**power / to_host((self.probs_on_device**power).sum(-1))).clip(max=1))

    def probs_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """[N, classes] for N pixels."""
        return to_host(self.probs_on_device[rows, columns])

    def probability_of(self, labels: np.ndarray) -> np.ndarray:
        """The probability [H, W] of each pixel's label. It means nothing where the label is ignored."""
        index = labels.astype(np.intp).clip(max=self.probs.shape[-1] - 1)
        return np.take_along_axis(self.probs, index[..., None], -1)[..., 0]

    def spreads(self, region: np.ndarray | None = None) -> np.ndarray:
        """The share of the photo [classes] that is in doubt for each class: the mean of p (1 - p).

        With a boolean `region` [H, W], only the doubt inside it counts.
        """
        probs = self.probs_on_device if region is None else self.probs * region[..., None]
        doubt = to_host((probs * (1 - probs)).sum(0)).sum(0, dtype=np.float64)
        return np.asarray(doubt / self.best_class.size + _SMALLEST_SPREAD)


@dataclass(frozen=True, eq=False)
class Route:
    """How the 2019 paper's vote went. D counts dishes, and K cuisines."""

    is_local: np.ndarray
    """One truth value: whether the votes agree, so that the local classifier answers."""
    votes: np.ndarray
    """[3] cuisines: the cuisine classifier with dropout off, its mean over samples, and the surest local one."""
    entropies: np.ndarray
    """[K] in nats, of each local classifier's mean prediction."""
    local_dishes: np.ndarray
    """[K], the dish that each local classifier names."""
    local_probs: np.ndarray
    """[D], with dropout off. Each cuisine's dishes sum to 1."""
    cuisine_probs: np.ndarray
    """[K], with dropout off."""


@dataclass(frozen=True, eq=False)
class ClassificationEstimate(Estimate):
    """Where the local classifier answers, `probs` are the cuisine's probability times the dish's."""

    dish: int
    flat_probs: np.ndarray
    """[dishes], the flat classifier's."""
    route: Route | None
    """None for a model without trained local classifiers."""

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray]) -> ClassificationEstimate:
        """From one photo's `probs` and `features`. A routed one adds `dish`, `flat_probs` and a `Route`'s fields."""
        probs, route = outputs["probs"], None
        if "votes" in outputs:
            route = Route(*(outputs[field.name] for field in fields(Route)))
        dish = int(outputs.get("dish", probs.argmax()))
        return cls(probs, entropy_of(probs), None, outputs["features"], dish, outputs.get("flat_probs", probs), route)

    @property
    def confidence(self) -> float:
        return float(self.probs[self.dish])


def entropy_of(probs: np.ndarray) -> np.ndarray:
    """Entropy in nats over the last axis, with 0 log 0 = 0."""
    return np.asarray(-(probs * np.log(probs.clip(min=_SMALLEST_PROBABILITY))).sum(-1))
