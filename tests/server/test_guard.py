import re
from contextlib import suppress

import httpx
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sizerun.server import guard
from sizerun.server.access import Access

STRANGER = {"Authorization": "Bearer guess"}


def test_all_but_the_shoppers_routes_need_the_key(start):
    client = start()
    paths = client.ask("GET", "/openapi.json", headers=STRANGER)["paths"]
    codes = {
        (path, method): client.request(method, re.sub("{.*?}", "x", path), headers=STRANGER).status_code
        for path, methods in (paths | {"/v1/reports/curves": ["get"]}).items()
        for method in methods
        if not path.startswith(("/shopper/", "/healthz"))
    }
    assert (len(codes) > 25, set(codes.values())) == (True, {401})
    assert not re.search(r'(src|href)="(https?:)?//', client.get("/docs", headers=STRANGER).text)


def test_a_sign_in_serves_only_our_own_pages(start):
    client, policy = start(), {"hold_out": 0.1}
    del client.headers["Authorization"]
    client.get("/sign-in", params={"token": Access("key", "token secret").shopper_token("planner")})
    assert client.get("/v1/jobs").status_code == 401
    cookie = client.get("/sign-in", params={"token": Access("key", "token secret").planner_token()}).headers[
        "set-cookie"
    ]
    assert ("HttpOnly" in cookie, client.get("/v1/jobs").status_code) == (True, 200)
    origins = {
        str(client.base_url): 200,
        None: 401,
        "https://other.example": 403,
        "https://shop.example": 403,
        "null": 403,
    }
    for origin, code in origins.items():
        assert client.put("/v1/advisor/policy", json=policy, headers=origin and {"Origin": origin}).status_code == code


def test_only_listed_origins_reach_the_shoppers_routes(start):
    client = start()
    listed, other = (
        client.post("/shopper/advice", json={"style": "a"}, headers={"Origin": f"https://{name}.example"})
        for name in ("shop", "other")
    )
    assert (listed.status_code, listed.headers["access-control-allow-origin"]) == (409, "https://shop.example")
    assert (other.status_code, "access-control-allow-origin" in other.headers) == (403, False)


def test_the_rate_and_the_size_are_limited(start, monkeypatch, tmp_path):
    client = start()
    assert (
        client.post("/v1/orders", content=b"[" * 100_000, headers={"Content-Type": "application/json"}).status_code
        == 400
    )
    assert client.post("/shopper/advice", content=b" " * 70_000, headers=STRANGER).status_code == 413
    for name, method, path in (
        ("MOST_BYTES", "POST", "/v1/orders"),
        ("MOST_UPLOADED", "PUT", "/v1/files/sales?name=a.csv"),
    ):
        monkeypatch.setattr(guard, name, 100)
        for body in (b" " * 200, iter([b" " * 80] * 3)):
            assert client.request(method, path, content=body).status_code == 413
    with suppress(httpx.TransportError):  # it may hang up before all is sent
        assert client.get("/healthz", headers={"Long": "a" * 2**21}).status_code == 400
    assert not list(tmp_path.glob("uploads/*"))
    monkeypatch.setattr(guard, "MOST_A_MINUTE", 0)
    assert [client.get("/healthz", headers=one).status_code for one in (STRANGER, {})] == [429, 200]


def test_schemathesis_finds_no_server_error(indexed, client, fitted, tmp_path):
    fitted.table.write_csv(tmp_path / "curves.csv")
    schema = schemathesis.openapi.from_dict(client.ask("GET", "/openapi.json"))
    operations = [one.ok() for one in schema.get_all_operations()]
    cases = [one.as_strategy(mode) for one in operations for mode in schemathesis.GenerationMode]

    @settings(max_examples=250, suppress_health_check=list(HealthCheck))
    @given(st.one_of(cases))
    def check(case):
        assert case.call(str(client.base_url), headers={"Authorization": "Bearer key"}).status_code < 500

    check()
