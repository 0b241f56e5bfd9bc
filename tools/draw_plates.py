#!/usr/bin/env python
"""Draws synthetic plates as LabelMe would save them, for anyone who follows the tutorial without photos."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np

from mmfood.demo.plates import FOODS, draw_plate

UNLABELLED_FOOD = "salad"
PLATES, SIDE = 120, 256
LAST_PLATE_SEED = 6  # It draws no sauce over the foods.


def labelme_json(photo: str, mask: np.ndarray) -> str:
    shapes = []
    for class_id, food in enumerate(FOODS, start=1):
        outlines, _ = cv2.findContours((mask == class_id).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_L1)
        shapes += [
            dict(label=food, shape_type="polygon", points=ring[:, 0].tolist()) for ring in outlines if len(ring) > 2
        ]
    return json.dumps(dict(imagePath=photo, imageWidth=SIDE, imageHeight=SIDE, shapes=shapes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the labelled plates")
    parser.add_argument("photo", type=Path, help=f"a new file for one more plate, the only one with {UNLABELLED_FOOD}")
    args = parser.parse_args()
    for path in (args.folder, args.photo):
        if path.exists():
            parser.error(f"{path}: exists already. Name a new one.")
    args.folder.mkdir(parents=True)
    rng, known = np.random.default_rng(0), [food for food in FOODS if food != UNLABELLED_FOOD]
    for index in range(PLATES):
        photo, mask = draw_plate(rng.choice(known, 3, replace=False).tolist(), SIDE, rng)
        path = args.folder / f"plate_{index:03}.jpg"
        photo.save(path, quality=90)
        path.with_suffix(".json").write_text(labelme_json(path.name, mask), encoding="utf-8")
    photo, _ = draw_plate(["rice", "tomato", UNLABELLED_FOOD], SIDE, np.random.default_rng(LAST_PLATE_SEED))
    args.photo.parent.mkdir(parents=True, exist_ok=True)
    photo.save(args.photo, quality=90)
    print(f"Drew {PLATES} plates in {args.folder}, and {args.photo}.")


if __name__ == "__main__":
    main()
