"""What travels with a model's weights, and turns its numbers into an answer."""

from dataclasses import dataclass, field, replace

import numpy as np

from mmfood.answers.calibration import Calibration
from mmfood.answers.dish_familiarity import DishFamiliarity
from mmfood.answers.familiarity import Familiarity
from mmfood.answers.settings import Preprocessing, Sampling

Palette = tuple[tuple[int, ...], ...]
"""An RGB colour for each class."""


@dataclass(frozen=True)
class Hierarchy:
    cuisines: tuple[str, ...]
    cuisine_of_dish: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a model was trained on. A checkpoint that doesn't say leaves these None."""

    folder: str | None = None
    photos: int | None = None
    signatures: np.ndarray | None = field(default=None, repr=False)
    """[photos, bytes], by which `mmfood.data.duplicates` knows the photos and their copies."""


@dataclass(frozen=True)
class Agreement:
    """How far an exported file's answers lie from the sampler's, on photos that it didn't learn from."""

    photos: int
    errors: dict[str, float]
    """By the name of each measure."""
    sampling_errors: dict[str, float]
    """For scale, the same for ten independent samples. Empty for a model that isn't sampled."""
    float_errors: dict[str, float] | None = None
    """An int8 file's `errors` before it was quantised."""


@dataclass(frozen=True)
class ModelCard:
    """All that travels with a model's weights, in a checkpoint or an exported file."""

    classes: tuple[str, ...]
    palette: Palette = field(repr=False)
    hierarchy: Hierarchy | None = None
    """A classifier's, if its dishes have cuisines."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    sampling: Sampling = field(default_factory=Sampling)
    calibration: Calibration | None = None
    trained_on: TrainingData = field(default_factory=TrainingData)
    familiarity: Familiarity | None = None
    """A segmenter's, if it can tell unknown food."""
    dish_familiarity: DishFamiliarity | None = None
    """A classifier's, likewise."""
    agreement: Agreement | None = None
    """An exported file's."""

    def sampled_with(self, sampling: Sampling) -> ModelCard:
        """The card under settled options. The calibration stays only if it was fitted with the same."""
        holds = self.calibration is not None and self.calibration.sampling == sampling
        return replace(self, sampling=sampling, calibration=self.calibration if holds else None)
