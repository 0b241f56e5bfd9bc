"""Writes an audit's ranking, its comparison with a clean annotation, and the page for review."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from mmfood.audit.comparison import Comparison, compare
from mmfood.audit.faults import Verdict
from mmfood.audit.measures import WORST_FIRST
from mmfood.files import csv_text, digest, json_text
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import FORMAT_VERSION
from mmfood.report.pages import Gallery, GalleryEntry, Review, Section, page_html, path_from
from mmfood.report.tables import Table, number

_SORTABLE = ("score", "EM1", "EM2", "EM3", "mean_entropy", "mean_mutual_information", "softmin")


class RankedPhoto(Verdict):
    """A row of ranking.csv. It also has each measure, and with a clean annotation `true_error`."""

    image: str
    photo: Path
    version: str
    """Changes with the photo or its annotation."""


class AuditResults(TypedDict):
    ranking: Sequence[RankedPhoto]
    """Worst first."""
    comparison: list[Comparison]
    """Empty without a clean annotation."""


def comparison_table(comparison: Sequence[Comparison]) -> Table:
    """Overlaps for each number of worst photos, and the average precision for the largest."""
    header = ["", *(f"worst {entry['photos']}" for entry in comparison), f"AP ({comparison[-1]['photos']})"]
    rows = [
        [name, *(number(entry["overlap"][name]) for entry in comparison), number(precision)]
        for name, precision in comparison[-1]["average_precision"].items()
    ]
    return [header, *rows]


def write_results(folder: OutputFolder, rows: Sequence[RankedPhoto], settings: Mapping[str, object]) -> AuditResults:
    truth = ["true_error"] if "true_error" in rows[0] else []
    folder.write("ranking.csv", csv_text(["image", *WORST_FIRST, "fault", *truth], rows))
    comparison = compare(rows)
    folder.write("audit.json", json_text(dict(format_version=FORMAT_VERSION, settings=settings, comparison=comparison)))
    notes = [
        f"{len(rows)} photos of {settings['data']}. The score estimates the share of a photo that is labelled wrongly.",
        "Marks stay in this browser. Download them, and train with --exclude review.csv to leave out fix and drop.",
    ]
    if trusted := settings.get("trusted"):
        notes.append(f"The scores include what was learned from the trusted photos in {trusted}, which aren't shown.")
    sections = (
        [Section("Overlap with the truly worst photos", table=comparison_table(comparison))] if comparison else []
    )
    review = Review(digest(settings["data"]), digest([(row["image"], row["version"], row["score"]) for row in rows]))
    lower_is_worse = [name for name, sign in WORST_FIRST.items() if sign < 0]
    gallery = Gallery([_entry(row, folder.path) for row in rows], lower_is_worse=lower_is_worse, review=review)
    folder.write("report.html", page_html("Annotation audit", notes, sections, gallery))
    return AuditResults(ranking=rows, comparison=comparison)


def _entry(row: RankedPhoto, folder: Path) -> GalleryEntry:
    values = {name: row.get(name) for name in _SORTABLE}
    return GalleryEntry(
        row["image"],
        f"panels/{row['image']}.jpg",
        {name: round(value, 6) if isinstance(value, int | float) else None for name, value in values.items()},
        [row["fault"] or "no clear fault"],
        {"class": row["foods"], "fault": [row["kind"]] if row["kind"] else []},
        path_from(folder, row["photo"]),
        row["version"],
    )
