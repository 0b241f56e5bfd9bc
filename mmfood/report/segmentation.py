"""The page for a tested segmenter."""

import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmfood.report.pages import Section, describe_settings, number, write_page
from mmfood.report.plots import bars, lines

_VARIANTS = {
    "": "all pixels",
    "_dropout_off": "all, dropout off",
    "_food": "food",
    "_food_dropout_off": "food, dropout off",
}
_SCORES = {
    "ECE": "ECE ↓",
    "NLL": "NLL ↓",
    "Brier": "Brier ↓",
    "AUROC": "AUROC of entropy ↑",
    "AUROC_mutual_information": "AUROC of mutual information ↑",
    "AURC": "AURC ↓",
    "AUSE": "AUSE ↓",
    "PAvPU": "PAvPU ↑",
}
_EXAMPLES = 3


def tables(metrics: Mapping[str, Any]) -> list[list[list[str]]]:
    """The accuracy, and the quality of the uncertainty."""
    names = ("mIoU", "mAcc", "aAcc")
    sizes = {"annotation's size": "", "network's size": "_resized"}
    accuracy = [
        ["%", *names],
        *([size, *(number(metrics[n + end]) for n in names)] for size, end in sizes.items()),
    ]
    ends = [end for end in _VARIANTS if f"ECE{end}" in metrics]
    quality = [[title, *(number(metrics[name + end], 4) for end in ends)] for name, title in _SCORES.items()]
    return [accuracy, [["", *(_VARIANTS[end] for end in ends)], *quality]]


def write_report(out: Path, metrics: Mapping[str, Any], per_photo: Sequence[Mapping[str, Any]], panels: Path) -> None:
    accuracy, quality = tables(metrics)
    curves = {title: curve for end, title in _VARIANTS.items() if (curve := metrics["curves"].get(f"pixels{end}"))}

    def plot(kind: str, x: str, y: str, x_label: str, y_label: str) -> Path:
        series = {title: (curve[kind][x], curve[kind][y]) for title, curve in curves.items()}
        return lines(out / "plots" / f"{kind}.png", series, x_label, y_label, diagonal=kind == "reliability")

    charts = [
        plot("reliability", "confidence", "accuracy", "confidence", "accuracy"),
        plot(
            "risk_coverage",
            "coverage",
            "risk",
            "share of pixels answered, surest first",
            "share of answers wrong",
        ),
    ]
    ranked = sorted((photo for photo in per_photo if not math.isnan(photo["mIoU"])), key=lambda photo: -photo["mIoU"])
    examples = [
        Section(
            heading,
            pictures=[panels / f"{photo['image']}.png" for photo in photos],
            captions=[f"{photo['image']}: {photo['mIoU']:.1f} mIoU" for photo in photos],
        )
        for heading, photos in (
            ("Best photos", ranked[:_EXAMPLES]),
            ("Worst photos", ranked[::-1][:_EXAMPLES]),
        )
    ]
    sections = [
        Section("Accuracy", table=accuracy),
        Section(
            "Uncertainty",
            ["AUROC is the chance that a wrong pixel is more uncertain than a right one."],
            quality,
            charts,
        ),
        *examples,
        *_by_class(out, [row for row in metrics["per_class"] if row["IoU"] is not None]),
    ]
    write_page(out / "report.html", "Segmentation test", describe_settings(metrics), sections)


def _by_class(out: Path, rows: Sequence[Mapping[str, Any]]) -> list[Section]:
    if not rows:
        return []
    scores = [row["IoU"] for row in rows]
    summary = (
        f"Mean {statistics.mean(scores):.1f}, standard deviation {statistics.pstdev(scores):.1f} and median "
        f"{statistics.median(scores):.1f}, over the {len(rows)} classes that are annotated or predicted."
    )
    ranked = sorted(rows, key=lambda row: -row["IoU"])
    extremes = [
        [best["name"], number(best["IoU"]), worst["name"], number(worst["IoU"])]
        for best, worst in zip(ranked[:_EXAMPLES], reversed(ranked), strict=False)
    ]
    chart = bars(out / "plots/iou.png", [row["name"] for row in rows], dict(IoU=scores), "%", sort=True)
    return [Section("IoU by class", [summary], [["best", "IoU", "worst", "IoU"], *extremes], [chart])]
