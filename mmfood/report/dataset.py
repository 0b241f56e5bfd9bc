"""What `check_data` draws and lists of a dataset. `counts` hold each split's labels [photos, classes]."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from mmfood.data.classes import palette
from mmfood.data.photos import image_size, jpeg_bytes, read_photo
from mmfood.data.samples import LabelledPhoto, Listing
from mmfood.errors import InputError
from mmfood.files import csv_text
from mmfood.report.folder import OutputFolder
from mmfood.report.pages import Section
from mmfood.report.panels import Panel, contact_sheet
from mmfood.report.plots import bars

_SHEET_PHOTOS = 12


def describe_masks(
    folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
) -> list[Section]:
    name, listing = next(iter(listings.items()))
    classes = listing.classes
    _write_table(folder, listings, {split: pixels[:, : len(classes)] for split, pixels in counts.items()})
    has_food = {split: pixels[:, 1 : len(classes)] > 0 for split, pixels in counts.items()}
    most = max(present.sum(1).max(initial=0) for present in has_food.values())
    per_photo = {split: np.bincount(present.sum(1), minlength=most + 1) for split, present in has_food.items()}
    charts = [
        _class_balance(folder, classes[1:], has_food),
        folder.write("plots/foods_per_photo.png", bars([f"{n} foods" for n in range(most + 1)], per_photo, "photos")),
    ]

    def draw(sample: LabelledPhoto) -> Image.Image:
        panel = Panel(read_photo(sample.photo), classes=classes, palette=palette(len(classes)))
        return panel.add_mask("annotation", sample.truth(classes)).render(sample.name)

    return [Section("What the data holds", pictures=charts), *_sheet(folder, name, listing, counts[name], draw, 2)]


def describe_dishes(
    folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
) -> list[Section]:
    name, listing = next(iter(listings.items()))
    areas = {split: [_area(sample) for sample in each.samples] for split, each in listings.items()}
    _write_table(
        folder, listings, {split: counts[split] * np.array(areas[split], np.int32)[:, None] for split in counts}
    )
    chart = _class_balance(folder, listing.classes, counts)

    def draw(sample: LabelledPhoto) -> Image.Image:
        return Panel(read_photo(sample.photo)).render(sample.name)

    return [Section("What the data holds", pictures=[chart]), *_sheet(folder, name, listing, counts[name], draw, 4)]


def _area(sample: LabelledPhoto) -> int:
    try:
        width, height = image_size(sample.photo)
    except InputError:
        return 0
    return width * height


def _write_table(folder: OutputFolder, listings: Mapping[str, Listing], pixels: Mapping[str, np.ndarray]) -> None:
    """photos.csv: a row for each class in each photo."""
    rows = (
        {
            "image": listing.samples[photo].name,
            "split": split,
            "class": listing.classes[class_id],
            "pixels": int(pixels[split][photo, class_id]),
        }
        for split, listing in listings.items()
        for photo, class_id in np.argwhere(pixels[split])
    )
    folder.write("photos.csv", csv_text(("image", "split", "class", "pixels"), rows))


def _class_balance(folder: OutputFolder, classes: Sequence[str], present: Mapping[str, np.ndarray]) -> str:
    photos = {split: shown.sum(0) for split, shown in present.items()}
    return folder.write("plots/class_balance.png", bars(classes, photos, "photos", sort=True))


def _sheet(
    folder: OutputFolder,
    split: str,
    listing: Listing,
    counts: np.ndarray,
    draw: Callable[[LabelledPhoto], Image.Image],
    columns: int,
) -> list[Section]:
    panels = []
    for index in np.random.default_rng(0).permutation(np.flatnonzero(counts.any(1)))[:_SHEET_PHOTOS]:
        with suppress(InputError):  # It is among the problems already.
            panels.append(draw(listing.samples[index]))
    if not panels:
        return []
    sheet = folder.write("plots/overlays.jpg", jpeg_bytes(contact_sheet(panels, columns)))
    return [Section(f"Some photos of {split}", pictures=[sheet])]
