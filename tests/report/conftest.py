import html
import os
import re

import pytest

from sizerun import write_report


@pytest.fixture
def text_of(tmp_path):
    """A result's page as its words, with a bar before each cell of a table."""

    def text_of(result):
        write_report(result, tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        body = page[page.index("<main>") : page.index("<script")].replace("<td>", " | ")
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    return text_of


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := os.environ.get("SIZERUN_TEST_BROWSER")):
        pytest.skip("Pages: set SIZERUN_TEST_BROWSER to the path of Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """A result's page in a browser."""
    page, errors = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))

    def show(result):
        write_report(result, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('[data-chart]')].every((one) => one.firstChild)")
        return page

    yield show
    page.close()
    assert not errors
