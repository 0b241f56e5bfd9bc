"""Lists every problem in a dataset, and draws what it holds."""

from mmengine.config import Config

from mmfood.data.samples import Listing
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.report.folder import OutputFolder
from mmfood.report.pages import Section, page_html
from mmfood.runtime.datasets import SPLITS, ListedDataset, list_datasets
from mmfood.runtime.task import task_for


def check_data(cfg: Config, out: PathLike) -> list[str]:
    """Open every file of the config's splits, write report.html under `out`, and give the problems."""
    task = task_for(cfg.get("default_scope"))
    with task.scope():
        datasets, problems = _list_splits(cfg)
    if not datasets:
        if not problems:
            raise InputError(f"{cfg.filename}: check_data reads mmfood's datasets, and this config has none.")
        return problems
    folder = OutputFolder(out, "check_data", ("report.html", "plots"))
    listings = {split: dataset.listing for split, dataset in datasets.items()}
    first = next(iter(datasets.values()))
    faults, counts = first.check(listings)
    problems = list(dict.fromkeys(problems + faults))
    notes = [f"{split}: {len(listing.samples)} photos in {listing.folder}" for split, listing in listings.items()]
    notes += [note for listing in listings.values() for note in listing.notes]

    folder.begin()
    sections = [Section(f"{len(problems)} problems" if problems else "No problems", problems)]
    if first.listing.samples:
        sections += task.describe_data(folder, listings, counts)
    folder.write("report.html", page_html("Data check", notes, sections))
    folder.finish(dict(data=first.data_root))
    return problems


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
