"""Tells labels that number servings, such as egg-1 and egg-2, from dishes with a number in their name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from mmfood.data.annotations import SERVING_NUMBER
from mmfood.data.folders import name_key

# Servings are numbered from 1 in each photo, and a few slips don't change that. Dishes such as combo-2 are not.
_SHARE_NUMBERED_FROM_ONE = 2 / 3
# Or their numbers run on from photo to photo. A dish's number would soon come again.
_FEWEST_RUNNING_NUMBERS = 4


def numbered_foods(labels: Iterable[Sequence[str]]) -> dict[str, str]:
    """The food of each label that numbers its servings, such as 'egg' for 'egg-2'. `labels` are each photo's."""
    starts_at_one: dict[str, list[bool]] = defaultdict(list)
    numbers: dict[str, list[int]] = defaultdict(list)
    foods = {}
    for photo in labels:
        in_photo: dict[str, set[int]] = defaultdict(set)
        for match in filter(None, map(SERVING_NUMBER.fullmatch, photo)):
            foods[match[0]] = match[1]
            in_photo[name_key(match[1])].add(int(match[2]))
        plain = set(map(name_key, photo))  # An 'egg' beside an 'egg-2' is the first.
        for key, found in in_photo.items():
            starts_at_one[key].append(min(found) <= 1 or key in plain)
            numbers[key] += found
    running = {key for key, found in numbers.items() if len(set(found)) == len(found) >= _FEWEST_RUNNING_NUMBERS}
    restarting = {key for key, starts in starts_at_one.items() if np.mean(starts) > _SHARE_NUMBERED_FROM_ONE}
    return {label: food for label, food in foods.items() if name_key(food) in running | restarting}
