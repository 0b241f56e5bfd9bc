"""What an `Inferencer` returns, and the files that each result becomes."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
from PIL import Image

from mmfood.answers.candidates import Status
from mmfood.answers.card import Palette
from mmfood.answers.dishes import Level
from mmfood.answers.servings import Serving
from mmfood.data.masks import mask_png
from mmfood.data.photos import png_bytes, size_of
from mmfood.files import Row
from mmfood.report.pages import GalleryEntry
from mmfood.report.panels import Panel


@dataclass(frozen=True)
class Food:
    """All servings of one known food on a photo, added up."""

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


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(ABC):
    """What a model says of one photo. Two results are equal when all their fields are."""

    name: str
    photo: Image.Image | None = field(repr=False)
    """A small copy."""
    uncertainty: float
    """Entropy in nats: a segmenter's mean over the photo, or that of a classifier's answer."""
    unfamiliar: bool | None
    """From a calibrated checkpoint: whether the photo is unlike the held-out ones."""

    @abstractmethod
    def panel(self) -> Image.Image:
        """A picture of the photo and the answer."""

    @abstractmethod
    def rows(self) -> list[Row]:
        """The photo's rows of predictions.csv."""

    @abstractmethod
    def to_dict(self) -> dict[str, object]:
        """The photo's line of predictions.jsonl, as prediction.schema.json describes it."""

    @abstractmethod
    def gallery_entry(self, picture: str) -> GalleryEntry:
        """What the page of predictions shows beside the picture at that path."""

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The name in an output folder, and the content, of each of its masks and maps."""
        return iter(())

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(_same(value, getattr(other, name)) for name, value in vars(self).items())

    def _repr_png_(self) -> bytes:
        """A notebook shows the panel."""
        return png_bytes(self.panel())


def _same(first: object, second: object) -> bool:
    if isinstance(first, np.ndarray | Image.Image) or isinstance(second, np.ndarray | Image.Image):
        return np.array_equal(np.asarray(first), np.asarray(second))
    return first == second


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmentation(Result):
    """A segmenter's answer for one photo.

    `mask` and `unsure` [height, width] have the photo's size. The other maps [H, W] have the network's.
    """

    servings: list[Serving]
    """Largest first."""
    foods: list[Food]
    """The total of each known food that has a serving, largest first."""
    serving_map: np.ndarray = field(repr=False)
    """Each pixel's index in `servings`, or -1."""
    mask: np.ndarray = field(repr=False)
    entropy: np.ndarray = field(repr=False)
    mutual_information: np.ndarray | None = field(repr=False)
    """None after a single pass, which can't measure it."""
    confidence: np.ndarray = field(repr=False)
    unsure: np.ndarray | None = field(repr=False)
    probabilities: np.ndarray | None = field(repr=False)
    """[H, W, classes], if they were asked for."""
    classes: tuple[str, ...] = field(repr=False)
    palette: Palette = field(repr=False)

    def panel(self, annotation: np.ndarray | None = None) -> Image.Image:
        """The photo with its servings, any annotated class ids [height, width], the mask and the uncertainty."""
        panel = Panel(self.photo, size_of(self.mask), self.classes, self.palette)
        class_ids = [self.classes.index(serving.food) if serving.food else None for serving in self.servings]
        panel.add_servings(self.serving_map, [serving.label for serving in self.servings], class_ids)
        if annotation is not None:
            panel.add_mask("annotation", annotation)
        panel.add_mask("prediction" if self.unsure is None else "prediction (hatched: unsure)", self.mask, self.unsure)
        return panel.add_uncertainty(self.entropy, self.mutual_information).render()

    def to_dict(self) -> dict[str, object]:
        width, height = size_of(self.mask)
        return dict(image=self.name, width=width, height=height, servings=list(map(asdict, self.servings)))

    def rows(self) -> list[Row]:
        return [self._row(food) for food in self.foods] or [self._row(None)]

    def _row(self, food: Food | None) -> Row:
        row = dict(
            image=self.name,
            food=food and food.name,
            class_id=food and food.class_id,
            area_share=food and food.area_share,
            confidence=food and food.confidence,
            uncertainty=self.uncertainty,
        )
        if self.unsure is None:
            return row
        low, high = (food and food.area_interval) or (None, None)
        unsure_share = food and food.unsure_share
        return dict(row, area_low=low, area_high=high, unsure_share=unsure_share, unfamiliar=self.unfamiliar)

    def gallery_entry(self, picture: str) -> GalleryEntry:
        unknown = sum(serving.area_share for serving in self.servings if serving.status == "unknown")
        values = {"unknown food": unknown, "uncertainty": self.uncertainty}
        if self.mutual_information is not None:
            values["mutual information"] = float(self.mutual_information.mean())
        lines = [f"unknown food: {unknown:.1%} of the photo"] if unknown else []
        for food in self.foods:
            bounds = " ({:.1%} to {:.1%})".format(*food.area_interval) if food.area_interval else ""
            lines.append(f"{food.name}: {food.area_share:.1%} of the photo{bounds}")
        for serving in self.servings:
            if serving.status == "unsure":
                lines.append(f"unsure of {serving.area_share:.1%}: is it {' or '.join(serving.candidates)}?")
        tags = dict(
            food=[food.name for food in self.foods],
            status=sorted({str(serving.status) for serving in self.servings}),
            flag=["unfamiliar"] if self.unfamiliar else [],
        )
        return GalleryEntry(self.name, picture, values, lines or ["no food found"], tags)

    def files(self) -> Iterator[tuple[str, bytes]]:
        yield f"masks/{self.name}.png", mask_png(self.mask, self.palette)
        information = np.full_like(self.entropy, np.nan) if self.mutual_information is None else self.mutual_information
        maps = io.BytesIO()
        np.savez(maps, entropy=self.entropy, mutual_information=information, confidence=self.confidence)
        yield f"uncertainty/{self.name}.npz", maps.getvalue()
        if self.unsure is not None:
            yield f"unsure/{self.name}.png", png_bytes(Image.fromarray(self.unsure))


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification(Result):
    """A classifier's answer for one photo."""

    status: Status
    """Whether the dish is sure, unsure, or none of the model's."""
    level: Level | None
    """How much is sure: the dish, only its cuisine, or nothing."""
    candidates: list[str]
    """The dishes to ask about, starting with `dish`. Empty if it is unknown."""
    dish: str
    """The network's answer, whatever the status."""
    cuisine: str | None
    """None if the dishes have no cuisines."""
    confidence: float
    """The dish's entry in `probabilities`."""
    route: str
    """'local' if the three votes agreed, and otherwise 'flat'."""
    unsure: bool | None
    """From a calibrated checkpoint: whether the model abstains from naming the dish."""
    probabilities: dict[str, float] = field(repr=False)
    reasons: dict[str, str | float | None] = field(repr=False)
    """The three votes and each cuisine's entropy."""

    @property
    def answer(self) -> str | None:
        """The name of what is sure."""
        return self.dish if self.level == "dish" else self.cuisine if self.level == "cuisine" else None

    def panel(self) -> Image.Image:
        names = dict(sure=self.dish, unsure=f"{self.dish}?")
        caption = f"{names[self.status]} ({self.confidence:.0%})" if self.status in names else "unknown"
        return Panel(self.photo).render(caption)

    def to_dict(self) -> dict[str, object]:
        named: dict[str, object] = dict(dish=self.dish, cuisine=self.cuisine, confidence=self.confidence)
        named = dict.fromkeys(named) if self.status == "unknown" else named
        verdict = dict(status=self.status, level=self.level, answer=self.answer, candidates=self.candidates)
        return dict(image=self.name, **verdict, **named)

    def rows(self) -> list[Row]:
        names = ("dish", "cuisine", "confidence", "route", "uncertainty", "unsure", "unfamiliar")
        row = {name: getattr(self, name) for name in names} | self.reasons
        return [dict(image=self.name, **row, status=self.status, level=self.level)]

    def gallery_entry(self, picture: str) -> GalleryEntry:
        cuisine = f" ({self.cuisine})" if self.cuisine else ""
        lines = [f"{self.dish}{cuisine}, {self.confidence:.0%} likely, by the {self.route} classifier"]
        if self.status == "unknown":
            lines = [f"unknown, and nearest to {self.dish}"]
        elif self.status == "unsure":
            lines += [f"surely {self.cuisine}"] if self.level == "cuisine" else []
            lines += [f"is it {' or '.join(self.candidates)}?"]
        values = {"unknown food": float(self.status == "unknown"), "uncertainty": self.uncertainty}
        tags = dict(
            food=[] if self.status == "unknown" else [self.dish],
            status=[str(self.status)],
            flag=["unfamiliar"] if self.unfamiliar else [],
        )
        return GalleryEntry(self.name, picture, values, lines, tags)
