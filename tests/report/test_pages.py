"""The pages in headless Chromium, opened from disk."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import mmfood, read_csv, save
from playwright.sync_api import sync_playwright

from mmfood.audit.measures import WORST_FIRST
from mmfood.audit.review_page import write_results
from mmfood.data.review import excluded_names
from mmfood.report.folder import OutputFolder

NAMES = ("background", "<script>document.title='ran'</script>", "=1+1", "$\\x$", 'a "b" & c', "米饭")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))

    def visit(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield visit
    assert faults == [] and page.title() != "ran"
    page.close()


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


def test_the_classifier_report(visit, classifier):
    mmfood("test", classifier, "--out", "out")
    page = visit("out/report.html")
    assert pictures_show(page) and "true cuisine + local" in page.inner_text("table")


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


def test_marks_survive_a_reload_and_download_for_training(visit, tmp_path):
    names = ["=1+1", 'a, "b"', *(f"photo {index}" for index in range(8998))]
    rows = [
        dict.fromkeys(WORST_FIRST, 1 - index / 9000)
        | dict(image=name, fault="x", kind=f"kind {index % 3}", foods=["rice"], EM2=None)
        for index, name in enumerate(names)
    ]
    write_results(OutputFolder(tmp_path, "audit", []), rows, dict(data="trays"))
    page = visit("report.html")
    for index, mark in enumerate(("drop", "fix", "keep")):
        page.locator("article").nth(index).get_by_role("button", name=mark).click()
    page.reload()
    assert page.locator("[aria-pressed=true]").all_inner_texts() == ["drop", "fix", "keep"]
    page.select_option("#filter-fault", "kind 1")
    page.click("#more")
    assert (page.inner_text("#count"), page.locator("article").count()) == ("3000 of 9000 photos, 3 marked", 60)
    with page.expect_download() as download:
        page.click("#download")
    assert excluded_names(download.value.path(), names) == set(names[:2])
    assert read_csv(download.value.path())[0]["image"] == "'=1+1"
