"""Writes an audit's ranking, its comparison with a clean annotation, and the page for review."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmfood.audit.comparison import compare
from mmfood.audit.measures import WORST_FIRST
from mmfood.files import digest, write_csv, write_json
from mmfood.report.outputs import FORMAT_VERSION
from mmfood.report.pages import Card, Gallery, Section, number, write_page

_SORTABLE = ("score", "EM1", "EM2", "EM3", "mean_entropy", "mean_mutual_information", "softmin")


def comparison_table(comparison: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Overlaps for each number of worst photos, and the average precision for the largest."""
    header = ["", *(f"worst {entry['photos']}" for entry in comparison), f"AP ({comparison[-1]['photos']})"]
    rows = [
        [name, *(number(entry["overlap"][name]) for entry in comparison), number(precision)]
        for name, precision in comparison[-1]["average_precision"].items()
    ]
    return [header, *rows]


def write_results(out: Path, rows: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]) -> dict[str, Any]:
    truth = ["true_error"] if "true_error" in rows[0] else []
    write_csv(out / "ranking.csv", ["image", *WORST_FIRST, "fault", *truth], rows)
    comparison = compare(rows)
    write_json(out / "audit.json", dict(format_version=FORMAT_VERSION, settings=settings, comparison=comparison))
    cards = [
        Card(
            row["image"],
            f"panels/{row['image']}.jpg",
            {name: row[name] and round(row[name], 6) for name in _SORTABLE},
            [row["fault"] or "no clear fault"],
            {"class": row["foods"], "fault": [row["kind"]] if row["kind"] else []},
        )
        for row in rows
    ]
    notes = [
        f"{len(rows)} photos of {settings['data']}, worst first. The score estimates the share labelled wrongly.",
        "Marks stay in this browser. Download them, and train with --exclude review.csv to leave out fix and drop.",
    ]
    sections = (
        [Section("Overlap with the truly worst photos", table=comparison_table(comparison))] if comparison else []
    )
    gallery = Gallery(cards, review_key=f"mmfood-review-1-{digest(settings['data'])}")
    write_page(out / "report.html", "Annotation audit", notes, sections, gallery)
    return dict(ranking=rows, comparison=comparison)
