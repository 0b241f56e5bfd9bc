"""The pages in headless Chromium, opened from disk."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
from helpers import DEMO, mmfood, read_csv, read_json, save
from sklearn.metrics import recall_score

NAMES = ("background", "<script>document.title='ran'</script>", "=1+1", "$\\x$", 'a "b" & c', "米饭")


@pytest.fixture
def oddly_named(segmenter, plates):
    checkpoint = torch.load(segmenter, weights_only=True)
    checkpoint["meta"]["dataset_meta"]["classes"] = NAMES
    torch.save(checkpoint, "odd.pth")
    shutil.copytree(plates / "test", "data/test")
    save("data/classes.txt", "\n".join(NAMES))
    for folder, suffix in (("img", "jpg"), ("masks", "png")):
        Path(f"data/test/{folder}/plate_000.{suffix}").rename(f"data/test/{folder}/<b>#1 50%?.{suffix}")
    return "odd.pth"


def pictures_show(page):
    page.evaluate("for (const image of document.images) image.loading = 'eager'")
    page.wait_for_function("[...document.images].every(image => image.complete)")
    return page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")


def test_the_test_report(visit, oddly_named):
    mmfood("test", oddly_named, "--data-root", "data", "--out", "out", "--show-dir", "shown", "--mc-samples", 2)
    page = visit("out/report.html")
    assert pictures_show(page) and all(
        name in page.inner_text("body") for name in (*NAMES, "<b>#1 50%?", "dropout off")
    )


def test_the_classifiers_report_names_what_it_confuses(visit, classifier, dishes):
    root = Path(shutil.copytree(dishes, "data"))
    for index, photo in enumerate(sorted(root.glob("test/rice_with_salad/*"))[:2]):
        photo.rename(root / f"test/rice_with_steak/moved_{index}.jpg")
    mmfood("test", classifier, "--data-root", root, "--out", "out")
    page, rows = visit("out/report.html"), read_csv("out/predictions.csv")
    mistakes = Counter((row["true_dish"], row["dish"]) for row in rows if row["true_dish"] != row["dish"])
    (truth, answer), count = mistakes.most_common(1)[0]
    assert page.locator("figure", has_text=f"{truth} taken for {answer}: {count} of").count() == 1
    assert pictures_show(page) and "Routing made no difference" in page.locator("section").first.inner_text()
    names = page.locator("table").first.locator("td:first-child").all_inner_texts()
    assert names[0] == "routed" and "true cuisine + local (an upper bound)" in names
    truths, answers = ([row[column] for row in rows] for column in ("true_dish", "dish"))
    by_dish = {dish["name"]: dish["recall"] for dish in read_json("out/metrics.json")["per_dish"]}
    assert list(by_dish.values()) == pytest.approx(
        100 * recall_score(truths, answers, labels=list(by_dish), average=None)
    )


def test_the_gallery_sorts_and_filters(visit, oddly_named):
    mmfood("predict", oddly_named, "data/test/img", "--out", "out", "--mc-samples", 2)
    page, rows = visit("out/report.html"), read_csv("out/predictions.csv")
    by_uncertainty = list(
        dict.fromkeys(row["image"] for row in sorted(rows, key=lambda row: -float(row["uncertainty"])))
    )
    assert page.locator("h3").all_inner_texts() == by_uncertainty and pictures_show(page)
    page.select_option("#order", label="lowest first")
    assert page.locator("h3").all_inner_texts() == by_uncertainty[::-1]
    page.select_option("#filter-food", NAMES[1])
    assert set(page.locator("h3").all_inner_texts()) == {row["image"] for row in rows if row["food"] == NAMES[1]}
    assert "'=1+1" in {row["food"] for row in rows}


def test_the_segmenters_report_answers_first_and_explains_every_score(visit, segmenter):
    mmfood("test", segmenter, "--out", "out", "--mc-samples", 2)
    page, metrics = visit("out/report.html"), read_json("out/metrics.json")
    worst = min(metrics["per_class"], key=lambda row: row["IoU"])["name"]
    first = page.locator("section").first
    assert f"{metrics['mIoU']:.1f}%" in first.inner_text() and f"worst on {worst} (" in first.inner_text()
    assert f"{metrics['AUROC_food']:.0%} of the time" in first.inner_text()
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < 768
    explained = set(page.locator("dt").all_inner_texts())
    assert {"mIoU", "mAcc", "aAcc", "ECE", "NLL", "Brier", "AUROC", "AURC", "AUSE", "PAvPU"} <= explained
    assert all(page.locator("figcaption").all_inner_texts())
    row = page.locator("tr", has_text="AUROC of mutual information").locator("td").all_inner_texts()
    assert row[2] == row[4] == "n/a" != row[1]


def test_the_data_check_shows_each_class_from_each_split(visit, plates):
    mmfood("check_data", DEMO / "segmenter.py", "--data-root", plates, "--out", "out")
    page, rows = visit("out/report.html"), read_csv("out/photos.csv")
    for food in (plates / "classes.txt").read_text().split()[1:]:
        train, val = (sum((row["class"], row["split"]) == (food, split) for row in rows) for split in ("train", "val"))
        assert page.locator("figure", has_text=f"{food}: {train} in train, {val} in val").count() == 1
    assert pictures_show(page) and "What was checked" in page.inner_text("body")
