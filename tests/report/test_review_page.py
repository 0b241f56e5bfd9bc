"""The audit's page as an annotator uses it, in a browser of a laptop's size."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import noise, read_csv, save
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from mmfood.audit.measures import WORST_FIRST
from mmfood.audit.review_page import write_results
from mmfood.data.review import excluded_names
from mmfood.files import digest
from mmfood.report.folder import OutputFolder

NAMES = ["=1+1", 'a, "b"', *(f"photo {index}" for index in range(2, 10_000))]


def audit_page(count=100, changed=()):
    """Photo 0 is the worst by every measure. The annotations of the `changed` ones are new."""
    original = save("data/an original #1.png", noise()).resolve()
    rows = [
        {name: sign * (1 - index / count) for name, sign in WORST_FIRST.items()}
        | dict(image=name, fault="x", kind=f"kind {index % 3}", foods=["rice"], EM2=None)
        | dict(photo=original, version=str(index in changed))
        for index, name in enumerate(NAMES[:count])
    ]
    folder = OutputFolder("audit", "audit", [], resumes=True)
    folder.begin()
    write_results(folder, rows, dict(data="trays"))
    folder.finish({})
    save("audit/panels/=1+1.jpg", noise(300, 1310))
    return "audit/report.html"


def button(page, index, mark):
    return page.locator("article").nth(index).get_by_role("button", name=mark, exact=True)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path()


def marks_in_file(page):
    return {row["image"]: row["mark"] for row in read_csv(downloaded(page))}


def wait_until_stored(page, mark):
    """A mark takes a moment to reach another tab. A tab in the background may draw no frames, so a timer polls."""
    page.wait_for_function("mark => Object.values(localStorage).join().includes(mark)", arg=mark, polling=50)


def focused(page):
    return page.locator("article:focus-within h3").inner_text()


def is_wholly_in_view(page):
    card, bar = page.locator("article:focus-within").bounding_box(), page.locator("#bar").bounding_box()
    return bar["y"] + bar["height"] <= card["y"] and card["y"] + card["height"] <= 769


def test_marks_survive_a_reload_and_download_for_training(visit):
    page = visit(audit_page(10_000))
    for index, mark in enumerate(("drop", "fix", "keep")):
        button(page, index, mark).click()
    page.reload()
    assert page.locator("[aria-pressed=true]").all_inner_texts() == ["drop", "fix", "keep"]
    page.select_option("#filter-fault", "kind 1")
    page.click("#more")
    assert (page.inner_text("#count"), page.locator("article").count()) == ("3333 of 10000 photos, 3 marked", 60)
    file = downloaded(page)
    assert excluded_names(file, NAMES) == set(NAMES[:2]) and read_csv(file)[0]["image"] == "'=1+1"


@pytest.mark.parametrize("has_storage_events", [True, False])
def test_two_tabs_lose_no_mark(window, visit, has_storage_events):
    if not has_storage_events:
        window.add_init_script(
            "for (const kind of ['storage', 'focus']) addEventListener(kind, e => e.stopImmediatePropagation())"
        )
    first, second = visit(audit_page()), visit("audit/report.html")
    button(first, 2, "keep").click()
    wait_until_stored(second, "keep")
    button(second, 2, "drop").click()
    button(second, 3, "fix").click()
    wait_until_stored(first, "fix")
    if has_storage_events:
        expect(button(first, 2, "drop")).to_have_attribute("aria-pressed", "true")
    assert marks_in_file(first) == {"photo 2": "drop", "photo 3": "fix"}
    button(first, 2, "drop").click()
    assert marks_in_file(first) == {"photo 2": "drop", "photo 3": "fix"}


def test_a_mark_holds_only_for_the_annotation_that_it_judged(visit):
    page = visit(audit_page())
    for index in (2, 3, 50):
        page.fill("#search", f"photo {index}")
        button(page, 0, "fix").click()
    assert page.inner_text("#notices") == ""
    page = visit(audit_page(40, changed=[3]))
    assert page.inner_text("#count") == "40 of 40 photos, 1 marked" and marks_in_file(page) == {"photo 2": "fix"}
    assert "are the same: 1" in page.inner_text("#notices") and "have changed: 1" in page.inner_text("#notices")
    page.select_option("#filter-mark", "fix")
    assert page.locator("h3").all_inner_texts() == ["photo 2"]
    page.click("#clear")  # Its question is dismissed.
    assert marks_in_file(page) == {"photo 2": "fix"}
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#clear")
    page.reload()
    assert marks_in_file(page) == {} and page.inner_text("#notices") == ""


def test_the_marks_of_version_1_return_when_asked_for(visit):
    page = visit(audit_page())
    stored = json.dumps([["photo 2", "drop"], ["another photo", "keep"]])
    page.evaluate("entry => localStorage.setItem(...entry)", [f"mmfood-review-1-{digest('trays')}", stored])
    page.reload()
    assert marks_in_file(page) == {}
    page.click("#restore")
    page.reload()
    assert marks_in_file(page) == {"photo 2": "drop"} and page.inner_text("#notices") == ""


def test_keys_mark_and_move_on(visit):
    page = visit(audit_page())
    for key in "nnnkfdppu":  # The first key only finds the card at the top.
        page.keyboard.press(key)
    assert focused(page) == "photo 3" and is_wholly_in_view(page)
    page.keyboard.press("/")
    page.keyboard.type("kfd")
    assert marks_in_file(page) == {"photo 2": "keep", "photo 4": "drop"}


def test_a_double_click_marks_one_photo(visit):
    page = visit(audit_page())
    button(page, 2, "keep").click()
    button(page, 3, "fix").dblclick()
    assert focused(page) == "photo 4" and marks_in_file(page) == {"photo 2": "keep", "photo 3": "fix"}


def test_the_focused_card_is_never_under_the_bar_and_new_cards_get_the_focus(visit):
    page = visit(audit_page())
    page.locator("article").first.focus()
    for key in ["Tab"] * 20 + ["Shift+Tab"] * 15:
        page.keyboard.press(key)
        assert is_wholly_in_view(page)
    page.press("#more", "Enter")
    assert focused(page) == "photo 30" and is_wholly_in_view(page)


def test_a_picture_is_enlarged_and_links_to_its_original(visit):
    page = visit(audit_page())
    picture = page.locator("article img").first
    picture.click()
    assert page.locator("#zoom img").bounding_box()["height"] > 2 * picture.bounding_box()["height"]
    page.keyboard.press("Escape")
    with page.expect_popup() as original:
        page.get_by_role("link", name="original photo").first.click()
    original.value.wait_for_function("document.images[0]?.naturalWidth === 32")


def test_ranks_search_and_worst_first_by_every_measure(visit):
    page = visit(audit_page())
    page.select_option("#sort", "softmin")
    assert page.locator("h3").first.inner_text() == NAMES[0]
    page.fill("#search", " PHOTO 7")
    page.select_option("#order", label="best first")
    assert page.locator("h3").first.inner_text() == "photo 79" and page.locator(".rank").first.inner_text() == "#80"


@pytest.mark.parametrize("by", ["keys", "scrolling"])
def test_a_reload_keeps_the_place_the_order_and_the_filters(visit, by):
    page = visit(audit_page(1000))
    page.select_option("#order", label="best first")
    page.select_option("#filter-fault", "kind 2")
    page.click("#more")
    if by == "keys":
        page.keyboard.press("n")
        page.keyboard.press("n")
    else:
        page.locator("article").nth(32).evaluate("card => card.scrollIntoView()")
    page.wait_for_url("**at=photo+902")
    page.reload()
    assert focused(page) == "photo 902" and is_wholly_in_view(page) and page.input_value("#filter-fault") == "kind 2"


def test_with_the_storage_denied_it_works_and_says_so(window, visit):
    window.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})")
    page = visit(audit_page())
    button(page, 2, "drop").click()
    button(page, 3, "keep").click()
    assert marks_in_file(page) == {"photo 2": "drop", "photo 3": "keep"}
    assert "Download them before" in page.inner_text("#notices")


def test_marks_outlast_a_restart_of_firefox():
    if not (firefox := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("no Firefox on PATH")
    window = Marionette(bin=firefox, app="fxdesktop", headless=True, port=0, gecko_log=os.devnull)
    try:
        window.start_session()
        address, counts = Path(audit_page()).resolve().as_uri(), []
        for index in (0, 1):
            window.navigate(address)
            window.find_elements("css selector", "button[value=fix]")[index].click()
            counts.append(window.find_element("id", "count").text)
            window.restart(in_app=True)
    finally:
        window.cleanup()
    assert counts == ["100 of 100 photos, 1 marked", "100 of 100 photos, 2 marked"]
