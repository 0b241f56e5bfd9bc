"""The first step of the road: from photos to estimates."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from PIL import Image

from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import Estimate


class Estimator(Protocol):
    """Photos in, estimates out. Any number of threads may call it at once."""

    card: ModelCard
    name: str
    """What it was opened from."""
    has_masks: bool
    """Whether it is a segmenter."""

    def __call__(self, photos: Iterable[Image.Image]) -> Iterator[Estimate]:
        """An estimate for each RGB photo, in order. It may read a few photos ahead."""
