"""Lists every problem in a dataset, and draws what it holds."""

from collections.abc import Sequence

from mmengine.config import Config

from mmfood.data.checks import Leak, find_leaks
from mmfood.data.samples import Listing
from mmfood.data.splits import SPLITS
from mmfood.errors import InputError, abridge
from mmfood.files import PathLike, csv_text
from mmfood.report.folder import OutputFolder
from mmfood.report.pages import Section, page_html
from mmfood.runtime.datasets import ListedDataset, list_datasets, tell_of
from mmfood.runtime.task import task_for
from mmfood.runtime.terminal import warn

_LEAKS_PRINTED, _LEAKS_ON_THE_PAGE = 10, 200


def check_data(cfg: Config, out: PathLike) -> list[str]:
    """Open every file of the config's splits, write report.html and photos.csv under `out`, and give the problems."""
    task = task_for(cfg.get("default_scope"))
    with task.scope():
        datasets, problems = _list_splits(cfg)
    if not datasets:
        if not problems:
            raise InputError(f"{cfg.filename}: check_data reads mmfood's datasets, and this config has none.")
        return problems
    folder = OutputFolder(out, "check_data", ("report.html", "photos.csv", "copies.csv", "plots"))
    listings = {split: dataset.listing for split, dataset in datasets.items()}
    first = next(iter(datasets.values()))
    faults, counts = first.check(listings)
    problems = list(dict.fromkeys(problems + faults))
    tell_of(listings.values())
    notes = [first.listing.summary]
    notes += [f"{split}: {len(listing.samples)} photos in {listing.folder}" for split, listing in listings.items()]
    notes += dict.fromkeys(note for listing in listings.values() for note in listing.notes)

    folder.begin()
    sections = [Section(f"{len(problems)} problems" if problems else "No problems", problems)]
    if leaks := find_leaks(listings):
        sections.append(_tell_of_leaks(folder, leaks))
    if first.listing.samples:
        sections += task.describe_data(folder, listings, counts)
    folder.write("report.html", page_html("Data check", list(filter(None, notes)), sections))
    folder.finish(dict(data=first.data_root))
    return problems


def _tell_of_leaks(folder: OutputFolder, leaks: Sequence[Leak]) -> Section:
    columns = ("image", "split", "copy", "copy_split")
    name = folder.write("copies.csv", csv_text(columns, (dict(zip(columns, leak, strict=True)) for leak in leaks)))
    pairs = [f"{leak.split} {leak.image} = {leak.copy_split} {leak.copy}" for leak in leaks]
    heading = f"{len(leaks)} photos have a copy in another split"
    meaning = f"`test` and `calibrate` leave out those that the model trained on. {name} lists them all."
    warn(f"{heading}: {abridge(pairs, _LEAKS_PRINTED)}. {meaning}")
    return Section(heading, [meaning], [columns, *leaks[:_LEAKS_ON_THE_PAGE]])


def _list_splits(cfg: Config) -> tuple[dict[str, ListedDataset], list[str]]:
    """The splits that can be listed, and why the others can't."""
    datasets: dict[str, ListedDataset] = {}
    problems = []
    for split in SPLITS:
        try:
            datasets |= list_datasets(cfg, [split], required=split == "train")
        except InputError as error:
            problems.append(str(error))
    # Without a test folder, val stands in for it, and one look is enough.
    if {"val", "test"} <= datasets.keys() and _same_photos(datasets["val"].listing, datasets["test"].listing):
        del datasets["test"]
    return datasets, list(dict.fromkeys(problems))


def _same_photos(first: Listing, second: Listing) -> bool:
    return [sample.photo for sample in first.samples] == [sample.photo for sample in second.samples]
