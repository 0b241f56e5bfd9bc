"""The pieces of food that an estimate shows, and what speaks for and against each one's name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mmfood.answers.estimate import SegmentationEstimate
from mmfood.answers.familiarity import Familiarity
from mmfood.answers.pieces import Pixels, pieces_of, pooled, servings_in
from mmfood.data.photos import resize_map, size_of

# A piece that the network overlooks counts if its share of the photo, times its mean food logit, reaches this.
# So a large one may be faint, while a smear of sauce is left out.
_LEAST_OVERLOOKED_WEIGHT = 0.05
_DOUBT_WEIGHT = 0.5  # The network's own doubt adds this much to the novelty, at most.
_NO_FOOD_LOGIT = -2
_SUREST = 1e-3
_MOST_PIXELS_READ = 2000  # of a piece; its mean probabilities need no more


@dataclass(frozen=True, eq=False)
class Portion:
    """A piece before any threshold of a calibration."""

    pixels: Pixels
    """At the network's size."""
    share: float
    class_id: int
    is_overlooked: bool
    """Whether the network called it background, but for specks. Its class is then the network's second guess."""
    probability: float
    """The median over its pixels, for that class. A mean would count the doubt along every outline."""
    food_probs: np.ndarray
    """[classes], the mean over its pixels if it is food. The background has 0, and the foods sum to 1."""
    mutual_information: float
    """In nats, and 0 where it wasn't measured."""
    novelty: float
    """Above 0, it is none of the classes. It is 0 for a model that can't tell."""
    is_food: bool

    @property
    def is_unknown(self) -> bool:
        return self.novelty > 0

    @property
    def signs(self) -> np.ndarray:
        """[4], from which its confidence is fitted. Each varies by about 1 or 2."""
        probability = np.clip(self.probability, _SUREST, 1 - _SUREST)
        odds = np.log(probability / (1 - probability))
        return np.array([odds, 10 * np.sqrt(self.mutual_information), 2 * self.novelty, np.log(10 * self.share)])


def find_portions(estimate: SegmentationEstimate, familiarity: Familiarity | None = None) -> list[Portion]:
    """The pieces of the network's mask, and any food in its background. Largest first."""
    pieces: list[tuple[int, Pixels]] = list(servings_in(estimate.best_class))
    if familiarity and estimate.patches is not None:
        overlooked = _overlooked(estimate.best_class, familiarity.food_logits(estimate.patches), pieces)
        pieces += [(0, pixels) for pixels in overlooked]
    portions = [_measure(estimate, familiarity, class_id, pixels) for class_id, pixels in pieces]
    return sorted(portions, key=lambda portion: -portion.share)


def named_portions(portions: Sequence[Portion]) -> list[Portion]:
    return [portion for portion in portions if not portion.is_unknown]


def named_mask(mask: np.ndarray, portions: Sequence[Portion], shape: tuple[int, ...]) -> np.ndarray:
    """Class ids [height, width] without unknown portions, and without the foods that have nothing but specks.

    `shape` is the network's.
    """
    kept_ids = np.zeros(256, np.uint8)
    found = [portion.class_id for portion in named_portions(portions) if not portion.is_overlooked]
    kept_ids[found] = found
    named = cv2.LUT(mask, kept_ids)
    if unknown := [portion for portion in portions if portion.is_unknown]:
        is_known = np.ones(shape, np.uint8)
        for portion in unknown:
            is_known[portion.pixels] = 0
        named *= resize_map(is_known, size_of(mask))
    return np.asarray(named)


def _overlooked(
    best_class: np.ndarray, food_logits: np.ndarray, pieces: Sequence[tuple[int, Pixels]]
) -> Iterator[Pixels]:
    """The food outside the network's pieces. It breaks a food that it doesn't know into specks and background."""
    enlarged = resize_map(food_logits, size_of(best_class), "bilinear")
    is_food = (enlarged > 0) | (best_class > 0)
    for _, pixels in pieces:
        is_food[pixels] = False
    # Patches are coarse, so a rim narrower than one says nothing.
    patch = np.ceil(np.divide(size_of(best_class), size_of(food_logits))).astype(int) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, patch.tolist())
    wide = cv2.morphologyEx(is_food.view(np.uint8), cv2.MORPH_OPEN, disc).view(bool)
    return (pixels for pixels in pieces_of(wide) if enlarged[pixels].sum() >= _LEAST_OVERLOOKED_WEIGHT * wide.size)


def _measure(estimate: SegmentationEstimate, familiarity: Familiarity | None, class_id: int, pixels: Pixels) -> Portion:
    shape, step = estimate.best_class.shape, 1 + len(pixels.rows) // _MOST_PIXELS_READ
    read = pixels.rows[::step], pixels.columns[::step]
    probs = estimate.probs_at(*read)
    food_probs = np.r_[0, probs[:, 1:].mean(0, dtype=np.float64) + np.finfo(float).tiny]
    food_probs /= food_probs.sum()
    named = class_id or int(food_probs.argmax())
    share, novelty, is_food = len(pixels.rows) / estimate.best_class.size, 0.0, True
    if familiarity and estimate.patches is not None:
        description = pooled(estimate.patches, pixels, shape)
        novelty = familiarity.novelty(description, named, share) + _DOUBT_WEIGHT * (1 - food_probs[named])
        is_food = bool(familiarity.food_logits(description) > _NO_FOOD_LOGIT)
    information = 0.0 if estimate.mutual_information is None else float(estimate.mutual_information[read].mean())
    probability = float(np.median(probs[:, named]))
    return Portion(pixels, share, named, not class_id, probability, food_probs, information, float(novelty), is_food)
