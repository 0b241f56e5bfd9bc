"""Lists every problem in a dataset, and draws what it holds."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config

from mmfood.apis.plugins import list_datasets, plugin_scope
from mmfood.data.classes import palette
from mmfood.data.photos import read_photo
from mmfood.data.samples import Sample
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.report.outputs import claim_folder, save_image
from mmfood.report.pages import Section, write_page
from mmfood.report.panels import Panel, contact_sheet
from mmfood.report.plots import bars

_SHEET_PHOTOS = 12


def check_data(cfg: Config, out: PathLike) -> list[str]:
    """Open every file of the config's splits, write report.html under `out`, and give the problems."""
    problems: list[str] = []
    listings: dict[str, Any] = {}
    with plugin_scope(cfg.get("default_scope")):
        for split in ("train", "val", "test"):
            try:
                found = list_datasets(cfg, (split,), required=split == "train")
            except InputError as error:
                problems.append(str(error))
                continue
            for dataset in found.values():
                # Without a test folder, val stands in for it, and one look is enough.
                if split != "test" or "val" not in listings or not _same_photos(dataset.listing, listings["val"]):
                    listings[split] = dataset.listing
    if not listings:
        if not problems:
            raise InputError(f"{cfg.filename}: check_data reads mmfood's datasets, and this config has none.")
        return list(dict.fromkeys(problems))
    faults, counts = dataset.check(listings)
    problems = list(dict.fromkeys(problems + faults))
    notes = [f"{name}: {len(split.samples)} photos in {split.folder}" for name, split in listings.items()]
    notes += [note for split in listings.values() for note in split.notes]
    sections = [Section(f"{len(problems)} problems" if problems else "No problems", problems)]
    out = claim_folder(out)
    write_page(out / "report.html", "Data check", notes, sections + _draw(out, listings, counts))
    return problems


def _same_photos(first: Any, second: Any) -> bool:
    return [sample.photo for sample in first.samples] == [sample.photo for sample in second.samples]


def _draw(out: Path, listings: dict[str, Any], counts: dict[str, np.ndarray]) -> list[Section]:
    name, split = next(iter(listings.items()))
    if not split.samples:
        return []
    segmented = isinstance(split.samples[0], Sample)
    foods = slice(int(segmented), len(split.classes))
    present = {key: values[:, foods] > 0 for key, values in counts.items()}
    balance = {key: values.sum(0) for key, values in present.items()}
    pictures = [bars(out / "plots/class_balance.png", split.classes[foods], balance, "photos", sort=True)]
    if segmented:
        most = max(values.sum(1).max(initial=0) for values in present.values())
        per_photo = {key: np.bincount(values.sum(1), minlength=most + 1) for key, values in present.items()}
        labels = [f"{count} foods" for count in range(most + 1)]
        pictures.append(bars(out / "plots/foods_per_photo.png", labels, per_photo, "photos"))
    panels, readable = [], np.flatnonzero(counts[name].any(1))
    for index in np.random.default_rng(0).permutation(readable)[:_SHEET_PHOTOS]:
        sample = split.samples[index]
        try:
            photo = read_photo(sample.photo, not segmented or sample.upright)
        except InputError:
            continue
        panel = Panel(photo, photo.size, split.classes, palette(len(split.classes)))
        if segmented:
            panel.add_mask("annotation", sample.mask(split.classes))
        panels.append(panel.render(sample.name))
    sections = [Section("What the data holds", pictures=pictures)]
    if panels:
        save_image(out / "plots/overlays.jpg", contact_sheet(panels, 2 if segmented else 4))
        sections.append(Section(f"Some photos of {name}", pictures=[out / "plots/overlays.jpg"]))
    return sections
