"""What the training servings look like to a frozen backbone, so that other food can be told from them."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mmfood.answers.arrays import dot
from mmfood.answers.logistic import logits
from mmfood.data.classes import IGNORE
from mmfood.data.photos import Size

COLOUR_CHANNELS = 6
"""A patch's description is the backbone's features, and then these."""

FLAGGED_SHARE = 0.02
"""Of the training servings, each judged by the other photos. New photos of known foods come out somewhat higher."""

_COLOUR_WEIGHT = 0.3
_SMALLEST_DISTANCE, _SMALLEST_COLOUR_DISTANCE = 0.01, 0.1  # so that copies don't count as infinitely near
# A serving below this share of the photo has few patches, and so looks stranger than it is.
_SMALL_SHARE, _SMALL_DISCOUNT = 0.015, 0.5
_CLASS_PULL = 30  # A class with this many servings gets half of the offset that they alone would give it.
_FEWEST_TO_FIT = 10
_DEFAULT_LIMIT = -0.5  # With fewer servings: about a cosine distance of 0.35, in a clearly different colour.


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The arrays have a row for each of the N training servings that are kept."""

    backbone: str
    """A `FrozenViT`'s model_name."""
    backbone_hash: str
    size: Size
    """At which it sees a photo."""
    food_weights: np.ndarray = field(repr=False)
    """Of a logistic regression that tells a patch of any food from the background."""
    features: np.ndarray = field(repr=False)
    """[N, channels] as int8. Only their direction counts."""
    colours: np.ndarray = field(repr=False)
    """[N, COLOUR_CHANNELS]"""
    class_ids: np.ndarray = field(repr=False)
    shares: np.ndarray = field(repr=False)
    """Of their photos."""
    photos: np.ndarray = field(repr=False)
    """A number that the servings of one picture share."""

    def food_logits(self, descriptions: np.ndarray) -> np.ndarray:
        """[...], above 0 where descriptions [..., channels] show food. A new food may have any colour."""
        return logits(descriptions[..., :-COLOUR_CHANNELS], self.food_weights)

    def novelty(self, description: np.ndarray, class_id: int, share: float) -> float:
        """How unlike the class a serving with this mean description is. Above 0, it is unknown."""
        direction, colour = unit(description[:-COLOUR_CHANNELS]), description[-COLOUR_CHANNELS:]
        own = self.class_ids == class_id
        if not own.any():  # Its servings were all specks, so any food will do.
            own = ~own
        return self._strangeness(direction, colour, share, own) - float(self._limits[class_id])

    def _strangeness(self, direction: np.ndarray, colour: np.ndarray, share: float, among: np.ndarray) -> float:
        """The logarithms of the distances to the nearest of some training servings, in features and in colour."""
        distance = max(1 - dot(self._directions[among], direction).max(), _SMALLEST_DISTANCE)
        colour_distance = max(np.linalg.norm(self.colours[among] - colour, axis=1).min(), _SMALLEST_COLOUR_DISTANCE)
        smallness = max(0, math.log(_SMALL_SHARE / share))
        return math.log(distance) + _COLOUR_WEIGHT * math.log(colour_distance) - _SMALL_DISCOUNT * smallness

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit(self.features.astype(np.float32))

    @cached_property
    def _limits(self) -> np.ndarray:
        """The largest familiar strangeness, by class id. It follows from judging each serving by the other photos."""
        judged = []
        for row, class_id in enumerate(self.class_ids):
            if (others := (self.class_ids == class_id) & (self.photos != self.photos[row])).any():
                strangeness = self._strangeness(self._directions[row], self.colours[row], self.shares[row], others)
                judged.append((class_id, strangeness))
        if len(judged) < _FEWEST_TO_FIT:
            return np.full(IGNORE, _DEFAULT_LIMIT)
        class_ids, values = map(np.array, zip(*judged, strict=True))
        above_mean = np.bincount(class_ids, values - values.mean(), IGNORE)
        offsets = above_mean / (np.bincount(class_ids, minlength=IGNORE) + _CLASS_PULL)
        return np.asarray(offsets + np.quantile(values - offsets[class_ids], 1 - FLAGGED_SHARE))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors [..., channels] at length 1."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / lengths.clip(min=1e-12), np.float32)
