import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(playwright):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on PATH")
    return playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def window(browser):
    """A laptop's. Its tabs share their storage."""
    with browser.new_context(viewport=dict(width=1366, height=768)) as context:
        yield context


@pytest.fixture
def visit(window):
    """Opens a file in a new tab."""
    faults = []

    def visit(path):
        page = window.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        page.goto(Path(path).resolve().as_uri())
        return page

    yield visit
    assert faults == [] and all(page.title() != "ran" for page in window.pages)
