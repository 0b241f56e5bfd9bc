"""What the inferencers return."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from mmfood.report.panels import Panel


@dataclass(frozen=True)
class Food:
    name: str
    class_id: int
    area_share: float
    """The food's share of the photo's pixels, from 0 to 1."""
    confidence: float
    """The mean probability of the food over its pixels."""
    area_interval: tuple[float, float] | None = None
    """From a calibrated checkpoint: bounds on `area_share`."""
    unsure_share: float | None = None
    """From a calibrated checkpoint: the share of the food's pixels on which the model abstains."""


@dataclass(frozen=True, kw_only=True)
class Result:
    name: str
    photo: Image.Image = field(repr=False)
    """A small copy."""
    uncertainty: float
    """Entropy in nats: a segmenter's mean over the photo, or that of a classifier's answer."""
    unfamiliar: bool | None
    """From a calibrated checkpoint: whether the photo is unlike the held-out ones."""

    def panel(self) -> Image.Image:
        raise NotImplementedError

    def rows(self) -> list[dict[str, Any]]:
        """The photo's rows of predictions.csv."""
        raise NotImplementedError

    def _repr_png_(self) -> bytes:
        """A notebook shows the panel."""
        buffer = io.BytesIO()
        self.panel().save(buffer, "PNG")
        return buffer.getvalue()


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmentation(Result):
    """`mask` and `unsure` [height, width] have the photo's size, and the three maps the network's."""

    foods: list[Food]
    """Largest first."""
    mask: np.ndarray = field(repr=False)
    entropy: np.ndarray = field(repr=False)
    mutual_information: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    unsure: np.ndarray | None = field(repr=False)
    classes: list[str] = field(repr=False)
    palette: list[list[int]] = field(repr=False)

    def panel(self) -> Image.Image:
        title = "prediction" if self.unsure is None else "prediction (hatched: unsure)"
        panel = Panel(self.photo, self.photo.size, self.classes, self.palette).add_mask(title, self.mask, self.unsure)
        return panel.add_uncertainty(self.entropy, self.mutual_information).render()

    def rows(self) -> list[dict[str, Any]]:
        photo = dict(image=self.name, uncertainty=self.uncertainty, unfamiliar=self.unfamiliar)
        foods = [
            dict(zip(("area_low", "area_high"), food.area_interval or (None, None), strict=True), **vars(food))
            for food in self.foods
        ]
        return [{**food, "food": food.get("name"), **photo} for food in foods or [{}]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification(Result):
    dish: str
    cuisine: str
    confidence: float
    route: str
    """'local' if the three votes agreed, and otherwise 'flat'."""
    unsure: bool | None
    """From a calibrated checkpoint: whether the model abstains."""
    probabilities: dict[str, float] = field(repr=False)
    reasons: dict[str, Any] = field(repr=False)
    """The three votes and each cuisine's entropy."""

    def panel(self) -> Image.Image:
        return Panel(self.photo, self.photo.size).render(f"{self.dish} ({self.confidence:.0%})")

    def rows(self) -> list[dict[str, Any]]:
        names = ("dish", "cuisine", "confidence", "route", "uncertainty", "unsure", "unfamiliar")
        return [dict(image=self.name, **{name: getattr(self, name) for name in names}, **self.reasons)]
