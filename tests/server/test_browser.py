import functools
import http.server
import itertools
import os
import threading

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from sizerun.advisor import Advisor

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


@pytest.fixture
def visit(start, page, tmp_path):
    """Opens a page of another site, which has the widget with some attributes after some HTML."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin, clients, numbers = f"http://127.0.0.1:{site.server_port}", [], itertools.count()

        def visit(attributes, html=""):
            clients[:] = clients or [start(origins=(origin,))]
            name = f"{next(numbers)}.html"
            (tmp_path / name).write_text(
                f"<body>{html}<script src={clients[0].base_url}/widget.js {attributes} async></script>"
            )
            page.goto(f"{origin}/{name}")

        yield visit
        site.shutdown()


def test_the_widget_asks_a_guest_and_outlasts_a_failed_request(trained, visit, page, line):
    visit(f"data-style='{line['style']}'")
    expect(page.get_by_text("What do you wear in")).to_be_visible()
    page.route("**/shopper/advice", lambda route: route.abort(), times=1)
    page.locator(".choices button").nth(2).press("Enter")
    press(page, "Try again")
    expect(page.locator(".reason")).to_contain_text("You wear")
    expect(page.locator(".chances")).to_contain_text("%")
    press(page, "Change my answers")
    expect(page.get_by_text("What do you wear in")).to_be_visible()
    press(page, "Not sure")
    expect(page.get_by_text("What are your height and weight?")).to_be_visible()
    press(page, "Not sure")
    expect(page.get_by_role("heading")).to_have_text("We don't know your size")


def test_the_widget_remembers_a_measurement_and_follows_the_colour(visit, page, tmp_path):
    chart = pl.DataFrame({"size": ["S", "M", "L"], "chest_cm": ["84-91", "92-99", "100-107"]})
    Advisor.fit(size_chart=chart).save(tmp_path / "advisor")
    page.set_viewport_size({"width": 375, "height": 700})
    visit("data-style=tee")
    for question in ("What size do you usually wear?", "What are your height and weight?"):
        expect(page.get_by_text(question)).to_be_visible()
        press(page, "Not sure")
    page.get_by_label("Chest or bust (in)").fill("37.5")
    press(page, "Next")
    expect(page.get_by_role("heading")).to_have_text("We recommend size M")

    form = "<form action=/cart/add><select name=id><option value=1>Red<option value=3>Ink</select></form>"
    visit("data-style=shirt data-sizes='S|M|L' data-variants='1,Red,S,1|2,Red,M,1|5,Red,L,1|3,Ink,S,1|4,Ink,M,0'", form)
    expect(page.get_by_role("heading")).to_have_text("We recommend size M")
    page.get_by_text("Size chart").last.click()
    expect(page.locator(".advised")).to_have_text("M36\N{EN DASH}39")
    page.locator("[name=id]").select_option("3")
    expect(page.get_by_role("heading")).to_have_text("Your size is probably sold out")
