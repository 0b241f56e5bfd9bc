"""What `check_data` draws and lists of a dataset. `counts` hold each split's labels [photos, classes]."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmfood.data.classes import palette
from mmfood.data.photos import image_size, jpeg_bytes, read_preview
from mmfood.data.samples import LabelledPhoto, Listing
from mmfood.errors import InputError
from mmfood.files import csv_text
from mmfood.report.folder import OutputFolder
from mmfood.report.pages import Section
from mmfood.report.panels import Panel, contact_sheet
from mmfood.report.plots import bars

_EXAMPLES = 4
_MOST_CLASSES_SHOWN = 255
_PREVIEW_SIDE = 320
_BALANCE_TITLE = "How many photos show each class"
_CHECKED = (
    "Every photo was decoded, and compared with those of the other splits for copies.",
    "Every label was matched with the classes.",
)
_CHECKED_IN_MASKS = (
    "Every annotation was drawn as training will draw it, and its size was compared with its photo's.",
    "Whether an outline fits its food was not checked. Look at the examples below, or run `mmfood audit`.",
)


def describe_masks(
    folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
) -> list[Section]:
    classes = next(iter(listings.values())).classes
    _write_table(folder, listings, {split: pixels[:, : len(classes)] for split, pixels in counts.items()})
    has_food = {split: pixels[:, 1 : len(classes)] > 0 for split, pixels in counts.items()}
    most = max(present.sum(1).max(initial=0) for present in has_food.values())
    per_photo = {split: np.bincount(present.sum(1), minlength=most + 1) for split, present in has_food.items()}
    charts = [
        _class_balance(folder, classes[1:], has_food),
        folder.write("plots/foods_per_photo.png", bars([f"{n} foods" for n in range(most + 1)], per_photo, "photos")),
    ]

    def draw(sample: LabelledPhoto, column: int, caption: str) -> Image.Image:
        food = column + 1
        panel = Panel(read_preview(sample.photo, _PREVIEW_SIDE), classes=classes, palette=palette(len(classes)))
        return panel.add_servings(np.where(sample.truth(classes) == food, 0, -1), [classes[food]], [food]).render(
            caption
        )

    titles = [_BALANCE_TITLE, "How many foods a photo shows"]
    return [
        Section("What was checked", [*_CHECKED, *_CHECKED_IN_MASKS]),
        Section("What the data holds", pictures=charts, captions=titles),
        *_each_class(folder, listings, classes[1:], has_food, draw),
    ]


def describe_dishes(
    folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
) -> list[Section]:
    classes = next(iter(listings.values())).classes
    areas = {split: [_area(sample) for sample in each.samples] for split, each in listings.items()}
    _write_table(
        folder, listings, {split: counts[split] * np.array(areas[split], np.int32)[:, None] for split in counts}
    )
    chart = _class_balance(folder, classes, counts)

    def draw(sample: LabelledPhoto, column: int, caption: str) -> Image.Image:
        return Panel(read_preview(sample.photo, _PREVIEW_SIDE)).render(caption)

    return [
        Section("What was checked", _CHECKED),
        Section("What the data holds", pictures=[chart], captions=[_BALANCE_TITLE]),
        *_each_class(folder, listings, classes, counts, draw),
    ]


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


def _each_class(
    folder: OutputFolder,
    listings: Mapping[str, Listing],
    classes: Sequence[str],
    present: Mapping[str, np.ndarray],
    draw: Callable[[LabelledPhoto, int, str], Image.Image],
) -> list[Section]:
    """A row of photos for each class, from every split in turn. `present` is [photos, classes] for each split."""
    rng, pictures, captions, absent = np.random.default_rng(0), [], [], []
    rarest_first = np.argsort(np.sum([shown.sum(0) for shown in present.values()], 0), kind="stable")
    for column in tqdm(rarest_first[:_MOST_CLASSES_SHOWN], "Drawing each class", unit="class", delay=1):
        showing = {split: rng.permutation(np.flatnonzero(shown[:, column])) for split, shown in present.items()}
        in_turn = [(split, own[turn]) for turn in range(_EXAMPLES) for split, own in showing.items() if turn < len(own)]
        panels = []
        for split, index in in_turn[:_EXAMPLES]:
            sample = listings[split].samples[index]
            with suppress(InputError):  # It is among the problems already.
                panels.append(draw(sample, int(column), f"{split}: {sample.name}"))
        if panels:
            pictures.append(folder.write(f"plots/class_{column}.jpg", jpeg_bytes(contact_sheet(panels, _EXAMPLES))))
            captions.append(
                f"{classes[column]}: " + ", ".join(f"{len(own)} in {split}" for split, own in showing.items())
            )
        else:
            absent.append(classes[column])
    paragraphs = [f"No photo shows {', '.join(absent)}."] if absent else []
    if len(classes) > _MOST_CLASSES_SHOWN:
        paragraphs.append(f"The rarest {_MOST_CLASSES_SHOWN} of the {len(classes)} classes are shown.")
    return [Section("Each class, rarest first", paragraphs, pictures=pictures, captions=captions)]
