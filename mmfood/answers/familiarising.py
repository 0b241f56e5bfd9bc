"""Builds a `Familiarity` from annotated photos, one at a time, in bounded memory."""

from collections import Counter
from dataclasses import replace

import numpy as np

from mmfood.answers.familiarity import COLOUR_CHANNELS, Familiarity
from mmfood.answers.logistic import fit_logistic
from mmfood.answers.pieces import pooled, servings_in
from mmfood.data.classes import IGNORE
from mmfood.data.photos import Size, resize_map, size_of

_SERVINGS_A_CLASS = 100
_PATCHES_A_PHOTO, _MOST_PATCHES = 24, 10_000  # for the regression, of food and of background each
_FEWEST_PHOTOS = 200
# A plain boundary between food and background carries over to foods that it never saw.
_FOOD_PULL = 100
_PURE = 0.9


class Familiariser:
    """`earlier` is that of a model which is being extended. Its servings stay, and so does its test for food."""

    def __init__(self, earlier: Familiarity | None = None) -> None:
        self._earlier, self._rng = earlier, np.random.default_rng(0)
        self._servings: list[tuple[np.ndarray, np.ndarray, int, float, int]] = []
        self._kept: Counter[int] = Counter()
        self._patches: dict[bool, list[np.ndarray]] = {True: [], False: []}
        self._photos = 0

    def needs(self, labels: np.ndarray) -> bool:
        """Whether a photo with these class ids [H, W] has anything to add."""
        return self._photos < _FEWEST_PHOTOS or any(self._has_room(food) for food, _ in servings_in(labels))

    def add(self, patches: np.ndarray, labels: np.ndarray, picture: int) -> None:
        """Take a photo's descriptions [h, w, channels] and class ids [H, W]. Its copies have the same `picture`."""
        self._photos += 1
        for class_id, pixels in servings_in(labels):
            if self._has_room(class_id):
                features, colour = np.split(pooled(patches, pixels, labels.shape), [-COLOUR_CHANNELS])
                as_bytes = (127 * features / np.abs(features).max()).round().astype(np.int8)
                self._servings.append((as_bytes, colour, class_id, len(pixels.rows) / labels.size, picture))
                self._kept[class_id] += 1
        for is_food, region in ((True, (labels > 0) & (labels != IGNORE)), (False, labels == 0)):
            if len(self._patches[is_food]) < _MOST_PATCHES:
                pure = patches[resize_map(region.astype(np.float32), size_of(patches), "bilinear") > _PURE]
                self._patches[is_food] += list(self._rng.permutation(pure)[:_PATCHES_A_PHOTO, :-COLOUR_CHANNELS].copy())

    def finish(self, backbone: str, backbone_hash: str, size: Size) -> Familiarity | None:
        """None if the photos show no serving."""
        if not self._servings:
            return self._earlier
        features, colours, class_ids, shares, photos = map(np.array, zip(*self._servings, strict=True))
        if not (earlier := self._earlier):
            food_weights = self._fit_food(features.shape[1])
            return Familiarity(
                backbone, backbone_hash, size, food_weights, features, colours, class_ids, shares, photos
            )
        return replace(
            earlier,
            features=np.r_[earlier.features, features],
            colours=np.r_[earlier.colours, colours],
            class_ids=np.r_[earlier.class_ids, class_ids],
            shares=np.r_[earlier.shares, shares],
            photos=np.r_[earlier.photos, photos + earlier.photos.max() + 1],
        )

    def _has_room(self, class_id: int) -> bool:
        return self._kept[class_id] < _SERVINGS_A_CLASS

    def _fit_food(self, channels: int) -> np.ndarray:
        food, background = (np.array(self._patches[kind], np.float32).reshape(-1, channels) for kind in (True, False))
        if len(food) and len(background):
            # Side dishes are often left unlabelled. As examples of the background, they would hide all food like them.
            to_food, to_background = (np.linalg.norm(background - kind.mean(0), axis=1) for kind in (food, background))
            background = background[to_background <= to_food]
        patches = np.concatenate([food, background])
        is_food = np.arange(len(patches)) < len(food)
        return fit_logistic(patches, is_food, np.zeros(channels + 1), _FOOD_PULL)
