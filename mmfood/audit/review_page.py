"""Writes an audit's ranking, its comparison with a clean annotation, and the page for review."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from mmfood.audit.comparison import Comparison, compare
from mmfood.audit.faults import Verdict
from mmfood.audit.measures import WORST_FIRST
from mmfood.files import csv_text, digest, json_text
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import FORMAT_VERSION
from mmfood.report.pages import Gallery, GalleryEntry, Section, page_html
from mmfood.report.tables import Table, number

_SORTABLE = ("score", "EM1", "EM2", "EM3", "mean_entropy", "mean_mutual_information", "softmin")


class RankedPhoto(Verdict):
    """A row of ranking.csv. It also has each measure, and with a clean annotation `true_error`."""

    image: str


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
        f"{len(rows)} photos of {settings['data']}, worst first. The score estimates the share labelled wrongly.",
        "Marks stay in this browser. Download them, and train with --exclude review.csv to leave out fix and drop.",
    ]
    sections = (
        [Section("Overlap with the truly worst photos", table=comparison_table(comparison))] if comparison else []
    )
    gallery = Gallery([_entry(row) for row in rows], review_key=f"mmfood-review-1-{digest(settings['data'])}")
    folder.write("report.html", page_html("Annotation audit", notes, sections, gallery))
    return AuditResults(ranking=rows, comparison=comparison)


def _entry(row: RankedPhoto) -> GalleryEntry:
    values = {name: row.get(name) for name in _SORTABLE}
    return GalleryEntry(
        row["image"],
        f"panels/{row['image']}.jpg",
        {name: round(value, 6) if isinstance(value, int | float) else None for name, value in values.items()},
        [row["fault"] or "no clear fault"],
        {"class": row["foods"], "fault": [row["kind"]] if row["kind"] else []},
    )
