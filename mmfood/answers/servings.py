"""Each separate portion on a photo, with its outline and a status: sure, unsure or unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from mmfood.answers.candidates import Status, candidates_among
from mmfood.answers.estimate import SegmentationEstimate
from mmfood.answers.pieces import SPECK_SHARE, Pixels, pieces_of
from mmfood.answers.portions import Portion, named_portions
from mmfood.answers.serving_calibration import ServingRule
from mmfood.data.outlines import edge_rings
from mmfood.data.photos import Size

Ring = list[list[float]]
"""Points as [x, y], in the photo's pixels."""

_SMALLEST_HOLE = SPECK_SHARE / 3


@dataclass(frozen=True)
class Serving:
    """One separate portion on a photo, and how far its name can be trusted."""

    status: Status
    food: str | None
    """The likeliest name. None if it is unknown."""
    confidence: float | None
    """The chance that the name is right. None if it is unknown."""
    candidates: list[str]
    """The names to ask about, starting with `food`. Empty if it is unknown."""
    area_share: float
    """Of the photo, from 0 to 1."""
    box: list[float]
    """Left, top, right and bottom, in the photo's pixels."""
    polygons: list[Ring] = field(repr=False)
    holes: list[Ring] = field(repr=False)

    @property
    def label(self) -> str:
        if self.status == "unknown":
            return "unknown"
        return str(self.food) if self.status == "sure" else f"{self.food}?"


def judge_servings(
    estimate: SegmentationEstimate, portions: Sequence[Portion], classes: Sequence[str], rule: ServingRule
) -> tuple[list[Serving], np.ndarray]:
    """The servings, largest first, and a map [H, W] with each pixel's index among them, or -1."""
    shape, found = estimate.best_class.shape, []
    for portion in named_portions(portions):
        confidence = float(rule.confidence(portion.signs))
        status: Status = "sure" if confidence >= rule.threshold else "unsure"
        foods = candidates_among(portion.food_probs[1:], portion.class_id - 1, status, rule.floor)
        candidates = [classes[1 + food] for food in foods]
        outline = _outline(portion.pixels, shape, estimate.photo_size)
        found.append((Serving(status, candidates[0], confidence, candidates, *outline), portion.pixels))
    for pixels in _unknown_pieces(estimate.best_class, portions):
        found.append((Serving("unknown", None, None, [], *_outline(pixels, shape, estimate.photo_size)), pixels))
    found.sort(key=lambda pair: -pair[0].area_share)
    indices = np.full(shape, -1, np.int16)
    for index, (_, pixels) in enumerate(found):
        indices[pixels] = index
    return [serving for serving, _ in found], indices


def _unknown_pieces(best_class: np.ndarray, portions: Sequence[Portion]) -> Iterator[Pixels]:
    """The network breaks an unknown food into several names and specks. Those that touch are one serving."""
    unknown, joined = np.zeros(best_class.shape, bool), best_class > 0
    for portion in portions:
        unknown[portion.pixels] = joined[portion.pixels] = portion.is_unknown and portion.is_food
    return (pixels for pixels in pieces_of(joined) if unknown[pixels].any()) if unknown.any() else iter(())


def _outline(
    pixels: Pixels, shape: tuple[int, ...], photo_size: Size
) -> tuple[float, list[float], list[Ring], list[Ring]]:
    """A piece's share of the photo, its box, its polygons and its holes."""
    corner = np.array([pixels.columns.min(), pixels.rows.min()])
    inside = np.zeros((np.ptp(pixels.rows) + 1, np.ptp(pixels.columns) + 1), np.uint8)
    inside[pixels.rows - corner[1], pixels.columns - corner[0]] = 1

    def in_photo(points: np.ndarray) -> Ring:
        return list(((points + corner) * np.divide(photo_size, shape[::-1])).round(1).tolist())

    outer, *holes = edge_rings(inside)
    holes = [hole for hole in holes if cv2.contourArea(hole) >= _SMALLEST_HOLE * shape[0] * shape[1]]
    top_left, bottom_right = in_photo(np.array([(0, 0), inside.shape[::-1]]))
    share = len(pixels.rows) / (shape[0] * shape[1])
    return share, top_left + bottom_right, [in_photo(outer)], list(map(in_photo, holes))
