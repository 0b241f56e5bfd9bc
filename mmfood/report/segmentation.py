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
_ACCURACY_TERMS = {
    "IoU": "The pixels that are both annotated and predicted as a class, out of those that are either.",
    "mIoU": "The mean IoU over the classes, so a rare food counts as much as the background.",
    "mAcc": "The share of a class's pixels that is found, averaged over the classes.",
    "aAcc": "The share of all pixels that is right. It is mostly about the background.",
    "network's size": "Scored on the shrunken photo that the network sees, as in the 2022 paper.",
}
_QUALITY_TERMS = {
    "↑ ↓": "Whether higher or lower is better.",
    "ECE": "The mean gap between how sure the model says it is and how often it is right.",
    "NLL": "How surprised the model is by the annotation. A sure mistake costs very much.",
    "Brier": "The squared distance between the probabilities and the annotation.",
    "AUROC": "The chance that a wrong pixel is more uncertain than a right one. Guessing gives 0.5.",
    "AURC": "The mean error rate as ever more pixels are answered, surest first.",
    "AUSE": "How far ordering the pixels by uncertainty falls short of ordering them by their true error.",
    "PAvPU": "The share of small patches that are right and certain, or wrong and uncertain.",
    "dropout off": "One plain pass, to show what sampling adds. It has no mutual information.",
}
_EXAMPLES, _CONFUSIONS = 3, 8
_GOOD_AUROC, _POOR_AUROC, _GOOD_ECE = 0.85, 0.7, 0.05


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
    classes = sorted((row for row in metrics["per_class"] if row["IoU"] is not None), key=lambda row: row["IoU"])
    confusions = _confusions(metrics)
    curves = _draw_curves(folder, metrics)
    sections = [
        Section("In short", [*_accuracy_in_words(metrics, classes, confusions), *_uncertainty_in_words(metrics)]),
        *_by_class(folder, classes),
        Section("What is taken for what", table=[["annotated", "predicted", "% of its pixels"], *confusions]),
        Section("Accuracy", table=accuracy, terms=_ACCURACY_TERMS),
        *([serving_section(folder, metrics["servings"])] if "servings" in metrics else []),
        *(Section("The config's metrics", table=table) for table in configured),
        Section("Uncertainty", (), quality, list(curves.values()), list(curves), _QUALITY_TERMS),
        *_examples(per_photo, panels),
    ]
    folder.write("report.html", page_html("Segmentation test", describe_test(metrics["settings"]), sections))


def _accuracy_in_words(metrics: Metrics, worst_first: Sequence[Metrics], confusions: Table) -> list[str]:
    low, high = (number(end, 0) for end in metrics["mIoU_interval"])
    overall = (
        f"The model's outlines overlap the annotated ones by {number(metrics['mIoU'], 1)}%, averaged over the classes "
        f"(mIoU). On other photos like these, expect {low} to {high}%."
    )
    if known := metrics.get("servings", {}).get("known"):
        overall += f" It finds and rightly names {known['found']} of the {sum(known.values())} servings."
    worst = ", ".join(f"{row['name']} ({row['IoU']:.0f}%)" for row in worst_first[:_EXAMPLES])
    mistakes = f"It does worst on {worst}." if worst else ""
    if confusions:
        annotated, predicted, share = confusions[0]
        mistakes += f" Its largest mix-up is that {share}% of {annotated} is taken for {predicted}."
    return [overall, mistakes]


def _uncertainty_in_words(metrics: Metrics) -> list[str]:
    """On the food, since the background is easy and would flatter it."""
    auroc, ece = metrics.get("AUROC_food"), metrics.get("ECE_food")
    if auroc is None or ece is None:
        return ["These photos have too few right and wrong pixels of food to judge its uncertainty."]
    guide = "a good" if auroc >= _GOOD_AUROC else "a rough" if auroc >= _POOR_AUROC else "a poor"
    advice = "" if ece <= _GOOD_ECE else " Run `mmfood calibrate` before you take it for a probability."
    return [
        f"Its uncertainty is {guide} guide to its mistakes on food: a wrong pixel is more uncertain than a right one "
        f"{auroc:.0%} of the time. Its confidence there is off by {100 * ece:.1f} points on average.{advice}"
    ]


def _draw_curves(folder: OutputFolder, metrics: Metrics) -> dict[str, str]:
    """The charts' files, by their titles."""
    curves = {title: curve for end, title in _VARIANTS.items() if (curve := metrics["curves"].get(f"pixels{end}"))}

    def draw(kind: str, x: str, y: str, x_label: str, y_label: str) -> str:
        series = {title: (curve[kind][x], curve[kind][y]) for title, curve in curves.items()}
        return folder.write(f"plots/{kind}.png", lines(series, x_label, y_label, diagonal=kind == "reliability"))

    return {
        "Does the confidence hold? It does on the diagonal.": draw(
            "reliability", "confidence", "accuracy", "confidence", "share of pixels right"
        ),
        "Does answering fewer pixels avoid the mistakes?": draw(
            "risk_coverage", "coverage", "risk", "share of pixels answered, surest first", "share of answers wrong"
        ),
    }


def _confusions(metrics: Metrics) -> Table:
    """Rows of the annotated class, the predicted one and the percentage, largest first."""
    names, pixels = [row["name"] for row in metrics["per_class"]], np.array(metrics["confusion"])
    shares = 100 * pixels / pixels.sum(1, keepdims=True).clip(min=1)
    np.fill_diagonal(shares, 0)
    largest = zip(*np.unravel_index(np.argsort(-shares, axis=None)[:_CONFUSIONS], shares.shape), strict=True)
    return [
        [names[truth], names[answer], number(shares[truth, answer], 1)]
        for truth, answer in largest
        if shares[truth, answer]
    ]


def _examples(per_photo: Sequence[Metrics], panels: str) -> list[Section]:
    scored = [photo for photo in per_photo if not math.isnan(photo["mIoU"])]
    ranked = sorted(scored, key=lambda photo: -photo["mIoU"])
    return [
        Section(
            heading,
            pictures=[f"{panels}/{photo['image']}.png" for photo in photos[:_EXAMPLES]],
            captions=[f"{photo['image']}: {photo['mIoU']:.1f} mIoU" for photo in photos[:_EXAMPLES]],
        )
        for heading, photos in (("Worst photos", ranked[::-1]), ("Best photos", ranked))
    ]


def _by_class(folder: OutputFolder, rows: Sequence[Metrics]) -> list[Section]:
    """`rows` start with the worst."""
    if not rows:
        return []
    scores = [row["IoU"] for row in rows]
    summary = (
        f"Mean {statistics.mean(scores):.1f}, standard deviation {statistics.pstdev(scores):.1f} and median "
        f"{statistics.median(scores):.1f}, over the {len(rows)} classes that are annotated or predicted."
    )
    chart = folder.write("plots/iou.png", bars([row["name"] for row in rows], dict(IoU=scores), "IoU in %"))
    return [
        Section("Each class", [summary], pictures=[chart], captions=["The overlap with the annotation, worst first"])
    ]
