"""The page for a tested segmenter."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics, configured_tables
from mmfood.report.pages import Section, describe_test, page_html
from mmfood.report.plots import bars, lines
from mmfood.report.servings import serving_section, serving_table
from mmfood.report.tables import Table, number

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
_EXAMPLES, _CONFUSIONS = 3, 8


def tables(metrics: Metrics) -> list[Table]:
    """For the terminal."""
    return [*_pixel_tables(metrics), serving_table(metrics["servings"])]


def _pixel_tables(metrics: Metrics) -> list[Table]:
    """The accuracy, the quality of the uncertainty, and any metrics of the config's own."""
    names = ("mIoU", "mAcc", "aAcc")
    sizes = {"annotation's size": "", "network's size": "_resized"}
    accuracy = [[size, *(number(metrics[name + end]) for name in names)] for size, end in sizes.items()]
    ends = [end for end in _VARIANTS if f"ECE{end}" in metrics]
    quality = [[title, *(number(metrics[name + end], 4) for end in ends)] for name, title in _SCORES.items()]
    return [
        [["%", *names], *accuracy],
        [["", *(_VARIANTS[end] for end in ends)], *quality],
        *configured_tables(metrics),
    ]


def write_report(folder: OutputFolder, metrics: Metrics, per_photo: Sequence[Metrics], panels: str) -> None:
    """`panels` is the path of the panels' folder from the page."""
    accuracy, quality, *configured = _pixel_tables(metrics)
    meaning = "AUROC is the chance that a wrong pixel is more uncertain than a right one."
    low, high = (number(end, 1) for end in metrics["mIoU_interval"])
    sections = [
        Section(
            "Accuracy", [f"On other photos like these, the mIoU lies from {low} to {high} (95% interval)."], accuracy
        ),
        *([serving_section(folder, metrics["servings"])] if "servings" in metrics else []),
        _confusions(metrics),
        *(Section("The config's metrics", table=table) for table in configured),
        Section("Uncertainty", [meaning], quality, _draw_curves(folder, metrics)),
        *_examples(per_photo, panels),
        *_by_class(folder, [row for row in metrics["per_class"] if row["IoU"] is not None]),
    ]
    folder.write("report.html", page_html("Segmentation test", describe_test(metrics["settings"]), sections))


def _draw_curves(folder: OutputFolder, metrics: Metrics) -> list[str]:
    curves = {title: curve for end, title in _VARIANTS.items() if (curve := metrics["curves"].get(f"pixels{end}"))}

    def draw(kind: str, x: str, y: str, x_label: str, y_label: str) -> str:
        series = {title: (curve[kind][x], curve[kind][y]) for title, curve in curves.items()}
        return folder.write(f"plots/{kind}.png", lines(series, x_label, y_label, diagonal=kind == "reliability"))

    return [
        draw("reliability", "confidence", "accuracy", "confidence", "accuracy"),
        draw("risk_coverage", "coverage", "risk", "share of pixels answered, surest first", "share of answers wrong"),
    ]


def _confusions(metrics: Metrics) -> Section:
    names, pixels = [row["name"] for row in metrics["per_class"]], np.array(metrics["confusion"])
    shares = 100 * pixels / pixels.sum(1, keepdims=True).clip(min=1)
    np.fill_diagonal(shares, 0)
    largest = zip(*np.unravel_index(np.argsort(-shares, axis=None)[:_CONFUSIONS], shares.shape), strict=True)
    rows = [
        [names[truth], names[answer], number(shares[truth, answer], 1)]
        for truth, answer in largest
        if shares[truth, answer]
    ]
    return Section("What is taken for what", table=[["annotated", "predicted", "% of its pixels"], *rows])


def _examples(per_photo: Sequence[Metrics], panels: str) -> list[Section]:
    scored = [photo for photo in per_photo if not math.isnan(photo["mIoU"])]
    ranked = sorted(scored, key=lambda photo: -photo["mIoU"])
    return [
        Section(
            heading,
            pictures=[f"{panels}/{photo['image']}.png" for photo in photos[:_EXAMPLES]],
            captions=[f"{photo['image']}: {photo['mIoU']:.1f} mIoU" for photo in photos[:_EXAMPLES]],
        )
        for heading, photos in (("Best photos", ranked), ("Worst photos", ranked[::-1]))
    ]


def _by_class(folder: OutputFolder, rows: Sequence[Metrics]) -> list[Section]:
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
    chart = folder.write("plots/iou.png", bars([row["name"] for row in rows], dict(IoU=scores), "%", sort=True))
    return [Section("IoU by class", [summary], [["best", "IoU", "worst", "IoU"], *extremes], [chart])]
