import functools
import http.server
import os
import threading

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = os.environ.get("SIZERUN_TEST_BROWSER")
pytestmark = pytest.mark.skipif(not BROWSER, reason="Pages: set SIZERUN_TEST_BROWSER to the path of Chromium")
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, on a request to another host, and on a page wider than the window."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on(
            "request", lambda one: one.url.startswith(("http://127.0.0.1", "data:", "blob:")) or faults.append(one.url)
        )
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []


def drop(page, kind, table):
    file = {"name": f"{kind}.csv", "mimeType": "text/csv", "buffer": table.write_csv().encode()}
    page.get_by_role("group", name=kind).locator("input").set_input_files(file)
    expect(page.get_by_role("dialog")).to_contain_text(f"{kind}.csv")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.press("Enter")


def confirm(page):
    press(page, "Confirm")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_planner_goes_from_an_empty_shop_to_a_workbook_and_an_advisor(start, page, sales, webshop):
    client = start()
    page.goto(str(client.base_url))
    page.get_by_label("Key").fill("key")
    press(page, "Sign in")
    sales = sales.rename({"units": "Pairs out"}).with_columns(store="<img src=x onerror=null.x>" + pl.col("store"))
    drop(page, "sales", sales)
    page.get_by_label("Units", exact=True).select_option("Pairs out")
    confirm(page)
    press(page, "Find the curves")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_label("Store", exact=True).select_option(store := sales["store"].max())
    expect(page.locator("#curve-cards h3")).to_contain_text(store)
    page.locator("#curve-cards input").first.fill("50")
    press(page, "Override")
    expect(page.locator("#curve-cards td").nth(1)).to_have_text("50.0%")
    expect(page.locator("[data-report=curves] svg").first).to_be_visible()

    page.get_by_role("link", name="Buy").click()
    group = page.locator("select[name=group]").input_value()
    drop(page, "plan", pl.DataFrame({"style": ["new"], "group": group, "store": store, "units": 100}))
    confirm(page)
    press(page, "Make the buy")
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("link", name="Download the workbook").click(timeout=90_000)
    assert pl.read_excel(download.value.path().read_bytes(), sheet_name="Details")["units"][0] == pytest.approx(
        50, abs=3
    )

    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Size advice").click()
    drop(page, "orders", webshop.orders.tail(4_000))
    confirm(page)
    press(page, "Train the advisor")
    expect(page.get_by_role("heading", name="Styles that run small or large")).to_be_visible()
    page.get_by_role("slider").fill("65")
    press(page, "Use this threshold")
    expect(page.locator("#policy-saved")).to_contain_text("Saved")
    assert client.ask("GET", "/v1/advisor")["policy"]["accuracy"] == 0.65


def test_a_shopper_on_a_phone_chats_picks_and_gets_a_size(indexed, trained, start, page, line):
    client, wanted = start(), indexed.filter(style=line["style"]).row(0, named=True)
    client.ask("POST", "/v1/orders", [line | {"id": n, "outcome": "kept"} for n in "abcd"])
    page.set_viewport_size({"width": 375, "height": 700})
    token = client.ask("POST", "/v1/tokens", {"customer": line["customer"]})["token"]
    page.goto(f"{client.base_url}/fitting-room#token={token}")
    expect(page.locator("#products img")).to_have_count(12)
    page.keyboard.type(wanted["group"] + "\n")
    press(page, wanted["colour"])
    expect(page.locator("#products button").first).to_contain_text(wanted["colour"])
    page.get_by_role("button", name=wanted["style"]).press("Enter")
    expect(page.locator("#chosen h3")).to_have_text(f"We recommend size {line['size']}")
    expect(page.locator("#chosen .reason")).to_contain_text(f"You kept {line['size']} 4 times")

    page.context.request.post(f"{client.base_url}/sign-in", data={"key": "key"})
    page.goto(f"{client.base_url}/#tab-assistant")
    expect(page.locator("#learned")).to_contain_text(f"colour: {wanted['colour']}")
    press(page, "Undo")
    expect(page.locator("#learned")).to_contain_text("Nothing yet")


def test_the_widget_asks_a_guest_on_another_site(trained, start, page, line, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        client = start(origins=(origin := f"http://127.0.0.1:{site.server_port}",))
        (tmp_path / "index.html").write_text(
            f"<body><script src={client.base_url}/widget.js data-style='{line['style']}'></script>"
        )
        page.goto(origin)
        expect(page.get_by_text("What do you wear in")).to_be_visible()
        page.locator(".choices button").nth(2).press("Enter")
        expect(page.locator(".reason")).to_contain_text("You wear")
        press(page, "Change my answer")
        press(page, "Not sure")
        expect(page.get_by_role("heading")).to_have_text("We don't know your size")
        site.shutdown()
