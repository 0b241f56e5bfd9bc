"""Holds a result's servings against an annotation's."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mmfood.answers.pieces import majority, servings_in
from mmfood.answers.results import Segmentation
from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map, size_of

OUTCOMES = ("found", "misnamed", "flagged", "missed")
"""Of an annotated serving: named rightly, named wrongly, called unknown, or in no serving at all."""


@dataclass(frozen=True)
class NamedServing:
    """A predicted serving that has a name. It is right if most of its pixels are annotated so."""

    confidence: float
    is_sure: bool
    is_right: bool


@dataclass(frozen=True)
class ServingTally:
    known: Counter[str]
    """How many annotated servings of the model's classes had each of `OUTCOMES`."""
    unknown: Counter[str]
    """The same for the other foods."""
    sure: int
    """How many of the known ones lie mostly in sure servings."""
    named: list[NamedServing]


def tally_servings(result: Segmentation, labels: np.ndarray) -> ServingTally:
    """`labels` are class ids [height, width]. Those beyond the model's classes are foods that it doesn't know."""
    indices, labels = result.serving_map, resize_map(labels, size_of(result.serving_map))
    # With a last entry for the index -1.
    answers = np.array([result.classes.index(each.food) if each.food else IGNORE for each in result.servings] + [0])
    is_sure = np.array([serving.status == "sure" for serving in result.servings] + [False])
    outcomes: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    sure = 0
    for class_id, pixels in servings_in(labels):
        is_known = class_id < len(result.classes)
        outcomes[is_known][_outcome(answers[indices[pixels]], class_id)] += 1
        sure += bool(is_known and is_sure[indices[pixels]].mean() > 0.5)
    named = []
    for index, serving in enumerate(result.servings):
        truth = majority(labels, np.nonzero(indices == index))  # type: ignore[arg-type]
        if serving.confidence is not None and truth != IGNORE:
            named.append(NamedServing(serving.confidence, serving.status == "sure", bool(truth == answers[index])))
    return ServingTally(outcomes[True], outcomes[False], sure, named)


def _outcome(answers: np.ndarray, class_id: int) -> str:
    if np.mean(answers == IGNORE) > 0.5:
        return "flagged"
    if np.mean(answers == 0) > 0.5:
        return "missed"
    names = answers[(answers > 0) & (answers != IGNORE)]
    return "found" if names.size and np.bincount(names).argmax() == class_id else "misnamed"
