"""Times what telling unknown food and listing servings add to a photo, from its file to a result."""

import argparse
import importlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import common

from mmfood.answers import find_photos
from mmfood.apis import Inferencer, print_table
from mmfood.memory import keep_freed_memory
from mmfood.runtime.saved import SavedModel


def without_unknown_food(model: SavedModel) -> SavedModel:
    record = {**model.first.record, "familiarity": None}
    return replace(model, checkpoints=(replace(model.first, record=record),))


def without_servings(model: Inferencer, photos: list[Path]) -> None:
    with mock.patch.object(importlib.import_module("mmfood.answers.finish"), "find_portions", return_value=[]):
        model(photos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--mc-samples", type=int, nargs="+", default=[100])
    args = parser.parse_args()
    keep_freed_memory()
    photos, rows = list(find_photos([args.photos]).values())[:1], []
    for model in map(SavedModel.open, args.checkpoints):
        for samples in args.mc_samples:
            works = dict(
                without=partial(without_servings, Inferencer(without_unknown_food(model), samples), photos),
                whole=partial(Inferencer(model, samples), photos),
            )
            without, whole = (1000 * seconds / len(photos) for seconds in common.median_seconds(works, 21).values())
            rows.append([model.name, samples, f"{without:.0f}", f"{whole:.0f}", f"{whole / without - 1:+.0%}"])
    print_table(["Model", "Samples", "Without servings, ms", "With them, ms", "Cost"], rows)


if __name__ == "__main__":
    main()
