"""Draws synthetic food photos. Some foods blend into each other, so there is something to be unsure of."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from mmfood.data.classes import palette
from mmfood.data.masks import mask_png
from mmfood.data.photos import jpeg_bytes
from mmfood.files import write_file

# Each food's colour, and the size of its grain in pixels.
FOODS = {
    "rice": ((226, 214, 176), 1),
    "salad": ((70, 150, 60), 3),
    "tomato": ((205, 50, 40), 8),
    "salmon": ((238, 130, 85), 2),
    "steak": ((110, 62, 40), 4),
}
CUISINES = {"garden": ("salad", "tomato", "rice"), "grill": ("steak", "salmon", "rice")}
_SUPERSAMPLE = 2

Files = Iterator[tuple[str, bytes | str]]
"""The path and the content of each file of a dataset."""


def _texture(food: str, side: int, rng: np.random.Generator) -> np.ndarray:
    colour, grain = FOODS[food]
    cells = max(2, side // (grain * _SUPERSAMPLE))
    noise = Image.fromarray(rng.normal(0, 14, (cells, cells)).astype(np.float32)).resize((side, side))
    return np.asarray(np.array(colour) * rng.uniform(0.9, 1.08) + np.asarray(noise)[..., None])


def draw_plate(foods: list[str], side: int, rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """A photo and its class ids [side, side]."""
    large = side * _SUPERSAMPLE
    table = Image.new("RGB", (large, large), tuple(rng.integers((60, 70, 90), (110, 120, 160)).tolist()))
    rim = rng.uniform(0.01, 0.06) * large
    ImageDraw.Draw(table).ellipse((rim, rim, large - rim, large - rim), (240, 242, 246), (200, 205, 215), 4)
    photo, mask = np.array(table, float), np.zeros((large, large), np.uint8)
    angles, start = np.linspace(0, 2 * np.pi, 40), rng.uniform(0, 2 * np.pi)
    for position, food in enumerate(foods):
        turn = start + 2 * np.pi * position / len(foods)
        centre = large * (0.5 + 0.2 * (len(foods) > 1) * np.array([np.cos(turn), np.sin(turn)]))
        radius = large * rng.uniform(0.15, 0.22) * (1 + 0.12 * np.sin(rng.integers(2, 6) * angles + rng.uniform(0, 6)))
        shape = Image.new("L", (large, large))
        outline = centre + radius[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        ImageDraw.Draw(shape).polygon(outline.ravel().tolist(), 255)
        mask[np.asarray(shape) > 0] = list(FOODS).index(food) + 1
        texture = _texture(food, large, rng)
        if rng.random() < 0.2:  # Under a sauce, it looks much like another food.
            texture = (texture + _texture(str(rng.choice(list(FOODS))), large, rng)) / 2
        cover = np.asarray(shape.filter(ImageFilter.GaussianBlur(rng.uniform(1, large / 50))))[..., None] / 255
        photo += cover * (texture - photo)
    picture = Image.fromarray(photo.clip(0, 255).astype(np.uint8)).reduce(_SUPERSAMPLE)
    return picture, mask[::_SUPERSAMPLE, ::_SUPERSAMPLE].copy()


def plate_files(counts: Mapping[str, int], side: int = 128) -> Files:
    """A segmentation dataset with that many photos in each split."""
    rng = np.random.default_rng(0)
    yield "classes.txt", "\n".join(["background", *FOODS]) + "\n"
    for split, count in counts.items():
        for index in range(count):
            first = list(FOODS)[index % len(FOODS)]
            others = rng.choice([food for food in FOODS if food != first], rng.integers(1, 3), replace=False)
            photo, mask = draw_plate([*others.tolist(), first], side, rng)
            yield f"{split}/img/plate_{index:03}.jpg", jpeg_bytes(photo)
            yield f"{split}/masks/plate_{index:03}.png", mask_png(mask, palette(len(FOODS) + 1))


def dish_files(counts: Mapping[str, int], side: int = 48) -> Files:
    """A classification dataset with that many photos of each dish in each split. A dish is a pair of foods."""
    rng = np.random.default_rng(0)
    dishes = {
        f"{foods[index]}_with_{foods[index - 2]}": (cuisine, [foods[index], foods[index - 2]])
        for cuisine, foods in CUISINES.items()
        for index in range(len(foods))
    }
    yield "hierarchy.csv", "cuisine,dish\n" + "".join(f"{cuisine},{dish}\n" for dish, (cuisine, _) in dishes.items())
    for split, count in counts.items():
        for dish, (_, foods) in dishes.items():
            for index in range(count):
                yield f"{split}/{dish}/{index:03}.jpg", jpeg_bytes(draw_plate(foods, side, rng)[0])


def write_plates(root: Path, counts: Mapping[str, int], side: int = 128) -> None:
    for name, content in plate_files(counts, side):
        write_file(root / name, content)


def write_dishes(root: Path, counts: Mapping[str, int], side: int = 48) -> None:
    for name, content in dish_files(counts, side):
        write_file(root / name, content)
