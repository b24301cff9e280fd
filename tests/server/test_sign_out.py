"""Signing out ends the link and every copy of the cookie."""

from contextlib import ExitStack

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from sizerun.server.access import COOKIE, Access
from sizerun.server.app import create_app
from sizerun.server.shop import Shop
from sizerun.server.sign_ins import SignIns

ACCESS = Access("key", "token secret")


@pytest.fixture
def worker(tmp_path):
    """Starts a server of the one shop, and gives a browser on it that has a `cookie`, or none."""

    def worker(cookie=None):
        shop = Shop(tmp_path)
        stack.callback(shop.engine.dispose)
        browser = TestClient(create_app(shop, ACCESS), cookies=cookie and {COOKIE: cookie})
        browser.shop = shop
        return browser

    with ExitStack() as stack:
        yield worker


def is_in(browser):
    return browser.get("/v1/jobs").status_code == 200


def test_signing_out_ends_the_link_and_a_copied_cookie_on_every_worker_and_after_a_restart(worker):
    owner = worker()
    link = f"/sign-in?token={SignIns(owner.shop, ACCESS).begin()}"
    owner.get(link)
    cookie = owner.cookies[COOKIE]
    copy = worker(cookie)
    assert (is_in(owner), is_in(copy)) == (True, True)

    owner.delete("/sign-in")
    restarted = worker(cookie)
    for browser in (owner, copy, restarted):
        browser.get(link)
        browser.get(f"/sign-in?token={cookie}")
        assert not is_in(browser)

    owner.post("/sign-in", json={"key": "key"})
    restarted.cookies.clear()
    restarted.get(f"/sign-in?token={SignIns(restarted.shop, ACCESS).begin()}")
    copy.delete("/sign-in")  # which has no right to sign anybody out
    assert (is_in(owner), is_in(restarted), is_in(copy)) == (True, True, False)


def test_a_cookie_does_not_count_while_the_database_is_away(worker):
    browser = worker(ACCESS.planner_token())
    with browser.shop.engine.begin() as connection:
        connection.execute(sa.text("alter table state rename to away"))
    assert browser.get("/v1/jobs").status_code == 503
