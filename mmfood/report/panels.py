"""A row of pictures about one photo, with colour scales and a legend. Drawn with Pillow, for speed."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmfood.data.classes import IGNORE, is_background
from mmfood.data.masks import pixel_counts
from mmfood.data.photos import Size, resize, resize_map

MAX_ENTROPY = 2.0
MAX_INFORMATION = 0.25
_TILE_SIDE, _GAP, _LINE = 320, 6, 22
_LEGEND_FOODS = 16
_OUTLINE, _TAG_HEIGHT, _ROOM_FOR_A_NAME = 2, 18, 30  # pixels
_UNKNOWN_COLOUR = (214, 0, 160)


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(__file__).parent / "fonts/DejaVuSans.ttf", 13)


@cache
def _heat_colours() -> np.ndarray:
    """[256, 3] in RGB."""
    return np.asarray(cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_INFERNO)[:, 0, ::-1])


def _tile_size(size: Size) -> Size:
    scale = _TILE_SIDE / max(size)
    return max(16, round(size[0] * scale)), max(16, round(size[1] * scale))


def small_copy(photo: Image.Image) -> Image.Image:
    """As much of a photo as a panel shows."""
    return resize(photo, _tile_size(photo.size), "bilinear")


class Panel:
    """Starts with the photo, or a grey tile, in the proportions of `size`. Each method adds a tile to its right."""

    def __init__(
        self,
        photo: Image.Image | None,
        size: Size | None = None,
        classes: Sequence[str] = (),
        palette: Sequence[Sequence[int]] = (),
    ) -> None:
        photo = photo or Image.new("RGB", (1, 1), "grey")
        self._size, self._classes = _tile_size(size or photo.size), classes
        self._photo = np.asarray(resize(photo, self._size, "bilinear"))
        self._colours = np.full((max(256, len(palette)), 3), 255, np.uint8)
        self._colours[: len(palette)] = np.reshape(palette, (-1, 3))
        self._pixels = np.zeros(256, int)
        self._tiles: list[tuple[str, np.ndarray, float | None]] = [("photo", self._photo, None)]

    def add_mask(self, title: str, mask: np.ndarray, unsure: np.ndarray | None = None) -> Panel:
        """Class ids [H, W] over the photo. Pixels where `unsure` is true are hatched."""
        mask = resize_map(mask.astype(np.uint8, copy=False), self._size)
        self._pixels += pixel_counts(mask)
        tile = (0.3 * self._photo + 0.7 * self._colours[mask]).astype(np.uint8)
        if unsure is not None:
            stripes = np.indices(mask.shape).sum(0) % 5 < 2
            tile[stripes & (resize_map(unsure.view(np.uint8), self._size) > 0)] = 255
        self._tiles.append((title, tile, None))
        return self

    def add_servings(self, indices: np.ndarray, labels: Sequence[str], class_ids: Sequence[int | None]) -> Panel:
        """Outline and name the servings on the photo's own tile. One without a class is unknown, and hatched.

        `indices` [H, W] has each pixel's serving, or -1.
        """
        numbers = resize_map((indices + 1).astype(np.float32), self._size)
        tile, stripes, places = self._photo.copy(), np.indices(numbers.shape).sum(0) % 8 < 2, []
        for number, class_id in enumerate(class_ids, start=1):
            depth = cv2.distanceTransform(np.pad(numbers == number, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
            drawn = (depth > 0) & ((depth <= _OUTLINE) | (stripes & (class_id is None)))
            tile[drawn] = _UNKNOWN_COLOUR if class_id is None else self._colours[class_id]
            _, deepest, _, (x, y) = cv2.minMaxLoc(depth)
            # A name would hide a small serving, so it goes above.
            places.append((x, y if deepest > _ROOM_FOR_A_NAME else int(depth.any(1).argmax()) - _TAG_HEIGHT // 2))
        picture = Image.fromarray(tile)
        for label, class_id, place in reversed(list(zip(labels, class_ids, places, strict=True))):
            _write_tag(picture, _one_line(label), place, _UNKNOWN_COLOUR if class_id is None else (0, 0, 0))
        self._tiles[0] = ("servings (?: unsure)", np.asarray(picture), None)
        return self

    def add_heat(self, title: str, values: np.ndarray, top: float) -> Panel:
        """A map [H, W] on a scale from 0 to `top`."""
        levels = (resize_map(values.astype(np.float32), self._size, "bilinear") / top).clip(0, 1)
        self._tiles.append((title, _heat_colours()[(levels * 255).astype(np.uint8)], top))
        return self

    def add_uncertainty(self, entropy: np.ndarray, information: np.ndarray | None) -> Panel:
        """Both maps, on scales that are the same for every photo."""
        self.add_heat("entropy (nats)", entropy, min(MAX_ENTROPY, math.log(max(2, len(self._classes)))))
        if information is not None:
            self.add_heat("mutual information (nats)", information, MAX_INFORMATION)
        return self

    def render(self, caption: str = "") -> Image.Image:
        tile_width, tile_height = self._size
        step = max(tile_width, 200) + _GAP
        width = len(self._tiles) * step + _GAP
        legend = self._lay_out_legend(width)
        legend_top = tile_height + _LINE * (2 if any(top for *_, top in self._tiles) else 1) + _GAP
        lines = legend[-1][2] + 1 if legend else 0
        canvas = Image.new("RGB", (width, legend_top + lines * _LINE), "white")
        pen = ImageDraw.Draw(canvas)
        pen.font = _font()
        for index, (title, tile, top) in enumerate(self._tiles):
            left, below = _GAP + index * step, _LINE + tile_height + 4
            pen.text((left, 3), _one_line(caption) if caption and not index else title, "black")
            canvas.paste(Image.fromarray(tile), (left, _LINE))
            if top:
                bar = Image.fromarray(_heat_colours()[None]).resize((step - 70, 10))
                canvas.paste(bar, (left + 14, below + 3))
                pen.text((left, below), "0", "black")
                pen.text((left + step - 50, below), f"{top:.2f}", "black")
        for class_id, left, line, name in legend:
            y = legend_top + line * _LINE
            pen.rectangle((left, y + 1, left + 13, y + 14), tuple(self._colours[class_id]), "grey")
            pen.text((left + 18, y), name, "black")
        return canvas

    def _lay_out_legend(self, width: int) -> list[tuple[int, int, int, str]]:
        """The largest foods: each one's id, left edge, line and name."""
        entries, left, line = [], _GAP, 0
        largest = [int(i) for i in np.argsort(-self._pixels, kind="stable") if self._pixels[i]]
        largest = [i for i in largest if i or not is_background(self._classes[0])]
        for class_id in largest[:_LEGEND_FOODS]:
            name = "ignored" if class_id == IGNORE else _one_line(self._classes[class_id])
            length = round(_font().getlength(name)) + 34
            if left + length > width and left > _GAP:
                left, line = _GAP, line + 1
            entries.append((class_id, left, line, name))
            left += length
        return entries


def _write_tag(picture: Image.Image, text: str, centre: Sequence[int], colour: tuple[int, int, int]) -> None:
    """White text on a box of this colour, moved inside the picture if need be."""
    half_width, half_height = _font().getlength(text) / 2 + 3, _TAG_HEIGHT / 2
    x = max(half_width, min(centre[0], picture.width - half_width))
    y = max(half_height, min(centre[1], picture.height - half_height))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((x - half_width, y - half_height, x + half_width, y + half_height), colour)
    pen.text((x, y), text, "white", _font(), anchor="mm")


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 40 else f"{text[:39]}…"


def contact_sheet(panels: Sequence[Image.Image], columns: int) -> Image.Image:
    width, height = max(panel.width for panel in panels), max(panel.height for panel in panels)
    sheet = Image.new("RGB", (columns * width, math.ceil(len(panels) / columns) * height), "white")
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % columns * width, index // columns * height))
    return sheet
