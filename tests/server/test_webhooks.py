"""Payloads have the fields that Shopify and WooCommerce publish, and a few of those that sizerun must not keep."""

import base64
import datetime as dt
import hmac
import json
import random
import re
import shutil
import subprocess
from html import unescape

import liquid
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizerun.advisor import Advisor
from sizerun.io import read_catalog, read_orders
from sizerun.io.orders.merging import mergeable
from sizerun.server.access import Access
from sizerun.server.db.tables import ALIASES, EVENTS, ORDERS
from sizerun.server.ledger.whole import whole_ledger
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.routes.pages import STATIC
from sizerun.server.shop import Shop
from sizerun.server.webhooks import shopify, woocommerce
from sizerun.server.webhooks.delivery import Delivery
from sizerun.settings.reading import ReadOptions

ANN, BO = "ann@example.com", "bo@example.com"
VARIANTS = {
    "Tee": [f"{colour} / {size}" for colour in ("Navy", "Sand") for size in ("S", "M", "L")],
    "Jean": [f"{waist} / {length}" for waist in (30, 32, 34) for length in (30, 32)],
}
TITLES = {f"{kind} {letter}": f"{kind}-no-{at}".lower() for kind in VARIANTS for at, letter in enumerate("ABC")}


def sku(title, variant):
    return re.sub(r"\W", "", title + variant)


def item(number, variant="Navy / M", title="Tee A", quantity=1, **more):
    names = {"title": title, "variant_title": variant, "name": f"{title} - {variant}", "sku": sku(title, variant)}
    counts = {"quantity": quantity, "current_quantity": quantity, "fulfillment_status": "fulfilled"}
    return {"id": number, "product_id": 7, "variant_id": None, "vendor": "Tide", **names, **counts, **more}


def order(number, items, email=ANN, day="2026-05-20", minute=0, **more):
    times = {"created_at": f"{day}T23:00:00-05:00", "updated_at": f"{day}T23:{minute:02}:00-05:00"}
    customer = {"id": sum(map(ord, email or "")), "email": email, "first_name": "Annabel"}
    about = {"email": email, "customer": customer, "shipping_address": {"name": "Annabel", "country_code": "GB"}}
    state = {"cancelled_at": None, "test": False, "refunds": []}
    return {"id": 5_000_000 + number, "name": f"#{number}", "line_items": items, **times, **about, **state, **more}


def refund(number, line, quantity=1, note=None, restock="return", day="2026-05-28"):
    lines = [{"id": 3, "line_item_id": line["id"], "quantity": quantity, "restock_type": restock, "line_item": line}]
    about = {"id": int(day[-2:]) * 10**6 + line["id"], "order_id": 5_000_000 + number, "note": note}
    return {**about, "created_at": f"{day}T10:00:00-05:00", "return": None, "refund_line_items": lines}


def returning(number, line, **reason):
    lines = [{"id": 60, "fulfillment_line_item": {"id": 4, "line_item": {"id": line["id"]}}, "quantity": 1, **reason}]
    return {"id": line["id"], "status": "open", "order": {"id": 5_000_000 + number}, "return_line_items": lines}


def woo_item(number, size="M", title="Tee A", price=40, **more):
    meta = [
        {"id": 1, "key": "pa_size", "value": size.lower(), "display_key": "Size", "display_value": size},
        {"id": 2, "key": "Monogram", "value": "Annabel", "display_key": "Monogram", "display_value": "Annabel"},
    ]
    names = {"name": f"{title} - {size}", "parent_name": title, "sku": "", "meta_data": meta}
    return {"id": number, "quantity": 1, "total": f"{price}.00", "total_tax": "0.00", **names, **more}


def woo_order(number, items, status="processing", email=ANN, day="2026-05-20", changed=None, refunds=()):
    total = sum(float(one["total"]) for one in items) + 4
    modified = f"{changed or day}T10:00:00"
    return {
        **{"id": number, "number": str(number), "status": status, "customer_id": 0, "line_items": items},
        **{"date_created": f"{day}T10:00:00", "date_modified": modified, "date_modified_gmt": modified},
        **{"billing": {"first_name": "Annabel", "email": email, "country": "GB"}, "shipping": {"country": ""}},
        **{"total": f"{total:.2f}", "shipping_total": "4.00", "shipping_tax": "0.00"},
        "refunds": [{"id": 90 + at, "reason": why, "total": f"-{paid:.2f}"} for at, (paid, why) in enumerate(refunds)],
    }


def exported(orders):
    """Shopify's orders export, which gives an order's own fields on its first line only."""
    rows = []
    for one in orders:
        back = sum(40 * line["quantity"] for each in one["refunds"] for line in each["refund_line_items"])
        own = {"Email": one["email"], "Id": one["id"], "Cancelled at": one["cancelled_at"], "Billing Name": "Annabel"}
        own |= {"Total": 40 * len(one["line_items"]), "Refunded Amount": back, "Shipping Country": "GB"}
        for at, line in enumerate(one["line_items"]):
            cells = {f"Lineitem {name}": line[name] for name in ("quantity", "name", "sku")}
            shared = {"Name": one["name"], "Created at": one["created_at"].replace("T", " "), "Vendor": "Tide"}
            rows.append(shared | cells | (dict.fromkeys(own) if at else own))
    return pl.DataFrame(rows, infer_schema_length=None).cast(pl.String)


def products():
    """Shopify's product export."""
    rows = [
        {"Handle": handle, "Title": title, "Vendor": "Tide", "Type": title[:-2], "Variant SKU": sku(title, variant)}
        | dict(zip(["Option1 Name", "Option2 Name"], names, strict=True))
        | dict(zip(["Option1 Value", "Option2 Value"], variant.split(" / "), strict=True))
        for title, handle in TITLES.items()
        for variant in VARIANTS[title[:-2]]
        for names in [("Color", "Size") if "Tee" in title else ("Size", "Length")]
    ]
    return pl.DataFrame(rows)


def generated(count):
    """Orders of one to three lines, by customers who keep to one size."""
    chance, orders = random.Random(0), []
    for number in range(2_000, 2_000 + count):
        person, titles = chance.randrange(count // 6), chance.sample(list(TITLES), chance.randint(1, 3))
        fits = {"Tee": VARIANTS["Tee"][person % 3], "Jean": VARIANTS["Jean"][person % 6]}
        items = [item(number * 10 + at, fits[title[:-2]], title) for at, title in enumerate(titles)]
        day = dt.date(2026, 1, 1) + dt.timedelta((number - 2_000) * 135 // count)
        orders.append(order(number, items, f"p{person}@example.com", day.isoformat()))
    return orders


EXPORTED = [order(1, [item(11)]), order(2, [item(21), item(22, "Navy / L")], BO), order(3, [item(31)], None)]


@pytest.fixture(scope="module")
def from_export():
    return Advisor.fit(exported([*generated(400), *EXPORTED]), products(), members=1, width=8, epochs=6)


@pytest.fixture
def hooked(from_export, tmp_path, serve):
    """A server whose advisor a command has trained on the exports."""
    from_export.save(tmp_path / "advisor")
    client = serve()

    def signed(path, payload, secret, signature, **headers):
        body = json.dumps(payload).encode()
        headers[signature] = base64.b64encode(hmac.digest(secret, body, "sha256"))
        return client.post(f"/webhooks/{path}", content=body, headers={"Authorization": "", **headers})

    def hook(topic, payload, status=200, secret=None, **headers):
        if "." in topic:
            headers["X-WC-Webhook-Topic"] = topic
            response = signed("woocommerce", payload, secret or b"a & b", "X-WC-Webhook-Signature", **headers)
        else:
            headers["X-Shopify-Topic"] = topic
            response = signed("shopify", payload, secret or b"hook secret", "X-Shopify-Hmac-Sha256", **headers)
        assert response.status_code == status, response.text
        return response.json()

    client.hook = hook
    return client


def test_a_refund_or_a_return_finds_its_exported_order_and_training_keeps_it_one_line(hooked, from_export, tmp_path):
    query = {"customer": ANN, "style": "tee-no-0"}
    assert "too small" not in hooked.advice(**query)["reason"]
    hooked.hook("returns/approve", returning(1, item(11), return_reason="size_too_small"))
    hooked.hook("refunds/create", refund(2, item(22, "Navy / L"), note="Too big"))
    hooked.hook("orders/updated", order(3, [item(31)], None, customer={"id": 4242}))
    hooked.hook("orders/create", order(4, [item(41, title="Tee B")], BO, "2026-05-21"))
    assert "M was too small" in hooked.advice(**query)["reason"]
    expected = {
        ANN: [("tee-no-0", "M", "too_small")],
        BO: [("tee-no-0", "L", "too_large"), ("tee-no-0", "M", None), ("tee-no-1", "M", None)],
        "4242": [("tee-no-0", "M", None)],
    }
    assert {name: hooked.lines(name) for name in expected} == expected
    history = pl.read_parquet(tmp_path / "results" / hooked.work("advisor")["id"] / "advisor/history.parquet")
    assert {name: hooked.lines(name) for name in expected} == expected
    before = from_export.memory.lines.frame
    assert (history.height, history["customer"].n_unique()) == (before.height + 1, before["customer"].n_unique())


def test_a_corrected_address_moves_the_order_and_a_withheld_one_finds_its_customer(hooked):
    def reason(customer):
        return hooked.advice(customer=customer, style="tee-no-0")["reason"]

    hooked.hook("orders/updated", EXPORTED[0])
    assert "You ordered M" in reason(ANN)
    hooked.hook("orders/updated", order(1, [item(11)], "anne@example.com", minute=5, customer={"id": 8}))
    hooked.hook("orders/create", order(5, [item(51, title="Tee B")], None, customer={"id": 8}))
    assert ("know nothing" in reason(ANN), "You ordered M" in reason("anne@example.com")) == (True, True)
    both = [("tee-no-0", "M", None), ("tee-no-1", "M", None)]
    assert [hooked.lines(name) for name in (ANN, "Anne@example.com", "8")] == [[], both, both]


def test_what_is_not_signed_is_refused_and_what_is_not_acted_on_is_said(hooked):
    hooked.hook("orders/create", order(9, [item(91)]), 401, b"guess")
    hooked.hook("order.created", woo_order(9, [woo_item(91)]), 401, b"guess")
    hooked.hook("orders/create", {}, 422)
    hooked.hook("shop/redact", order(9, [item(91)], shop_id=1), 422)
    answers = [
        hooked.hook("carts/create", {}, secret=b"app secret"),
        hooked.hook("coupon.created", {}),
        hooked.hook("orders/create", order(9, [item(91)], test=True)),
        hooked.hook("shop/redact", {"shop_id": 1}, **{"X-Shopify-Test": "true"}),
    ]
    assert ([list(one) for one in answers], len(hooked.lines(ANN))) == ([["ignored"]] * 4, 1)
    pings = [b"webhook_id=12", b"webhook_id=12&id=1"]
    codes = [hooked.post("/webhooks/woocommerce", content=one, headers={"Authorization": ""}) for one in pings]
    assert [one.status_code for one in codes] == [200, 401]


def test_a_product_newer_than_the_catalog_is_one_style_by_handle_and_by_title(hooked):
    def reason(style):
        return hooked.advice(customer=ANN, style=style, sizes=["S", "M", "L"])["reason"]

    hooked.hook("orders/create", order(6, [item(61, title="Men's Café Shirt"), item(62, "L", "Cove", variant_id=77)]))
    hooked.hook("order.created", woo_order(7, [woo_item(71, "S", "Rock &amp; Roll Top")]))
    variant = {"id": 77, "title": "L", "sku": "CoveL", "inventory_item_id": 770, "inventory_quantity": 3}
    assert "in this style" not in reason("cove-2027")
    hooked.hook("products/create", {"id": 7, "handle": "cove-2027", "title": "Cove", "variants": [variant]})
    for style, size in (("mens-cafe-shirt", "M"), ("cove-2027", "L"), ("Rock & Roll Top", "S")):
        assert f"ou ordered {size} in this style" in reason(style)


def test_a_size_is_sold_out_only_once_every_colour_is_in_every_location(hooked):
    def level(stock_item, location, units, minute):
        sent = {"inventory_item_id": stock_item, "location_id": location, "available": units}
        answer = hooked.hook("inventory_levels/update", sent | {"updated_at": f"2026-05-20T10:{minute:02}:00Z"})
        return "waiting" in answer, "out of stock" in hooked.advice(customer=ANN, style="tee-no-0")["reason"]

    variants = [
        {"id": at, "title": one, "sku": sku("Tee A", one), "inventory_item_id": 100 + at, "inventory_quantity": 0}
        for at, one in enumerate(VARIANTS["Tee"])
    ]
    product = {"handle": "tee-no-0", "title": "Tee A", "updated_at": "2026-05-20T10:00:00Z", "variants": variants}
    assert level(101, 1, 0, 1) == (True, False)
    assert hooked.hook("products/update", product) == {"sizes": 3}
    steps = [(104, 1, 2, 2), (104, 2, 1, 2), (104, 1, 0, 3), (104, 2, 0, 5), (104, 2, 1, 4), (101, 1, None, 6)]
    assert [level(*step)[1] for step in steps] == [False, False, False, True, True, False]


def test_the_privacy_topics_give_erase_and_keep_out(hooked, tmp_path):
    recent = order(8, [item(81, title="Tee B")], BO)
    asking = {"shop_id": 1, "shop_domain": "a.myshopify.com", "customer": {"id": recent["customer"]["id"]}}
    hooked.hook("orders/create", recent)
    hooked.hook("order.created", woo_order(9, [woo_item(91)]))
    hooked.advice(customer=BO, style="tee-no-2")
    hooked.hook("customers/data_request", asking | {"orders_requested": [], "data_request": {"id": 33}})
    (request,) = hooked.ask("GET", "/v1/data-requests")
    assert (request["id"], len(request["orders"]), request["advice"][0]["style"]) == ("33", 3, "tee-no-2")
    assert not any(b"nnabel" in path.read_bytes() for path in tmp_path.glob("shop.db*"))

    assert hooked.hook("customers/redact", asking | {"orders_to_redact": [EXPORTED[2]["id"]]}) == {"erased": 1}
    late = [("orders/updated", recent), ("refunds/create", refund(2, item(21))), ("orders/updated", EXPORTED[2])]
    assert [hooked.hook(*one) for one in late] == [{"erased": 1}] * 3
    assert (hooked.lines(BO), hooked.ask("GET", "/v1/data-requests"), len(hooked.lines(ANN))) == ([], [], 2)
    assert not {"2", "3"} & set(pl.read_parquet(tmp_path / "advisor/history.parquet")["order"])
    hooked.hook("orders/create", order(10, [item(101)], BO, dt.datetime.now(dt.UTC).date().isoformat()))
    assert len(hooked.lines(BO)) == 1

    hooked.hook("shop/redact", {"shop_id": 1, "shop_domain": "a.myshopify.com"})
    assert [hooked.lines(one) for one in (ANN, BO, "p1@example.com")] == [[]] * 3
    assert "know nothing" in hooked.advice(customer="p1@example.com", style="tee-no-0")["reason"]


def test_an_erased_customer_does_not_come_back_in_an_advisor_with_a_new_key(hooked, serve, tmp_path):
    hooked.delete(f"/v1/customers/{ANN}")
    unseen = order(12, [item(121)], ANN, "2026-05-01")
    Advisor.fit(exported([*generated(200), *EXPORTED, unseen]), members=1, width=8, epochs=1).save(tmp_path / "advisor")
    assert [len(client.lines(name)) for client in [serve()] for name in (ANN, BO)] == [0, 2]


@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("Jean A", ["Waist", "Length"]),
        ("Tee A", ["Color", "Size"]),
        ("Tee A", ["Farbe", "Größe"]),
        ("Tee A", ["A", "B"]),
    ],
)
def test_the_theme_snippet_sends_the_sizes_in_stock_and_a_token_that_works(hooked, title, options):
    engine = liquid.Environment()
    engine.add_filter("hmac_sha256", lambda text, key: hmac.new(key.encode(), text.encode(), "sha256").hexdigest())
    source = (
        (STATIC / "size-advice.liquid").read_text(encoding="utf-8").replace("THE TEXT OF token.key", "token secret")
    )
    variants = [{"options": one.split(" / "), "available": not one.endswith("L")} for one in VARIANTS[title[:-2]]]
    named = [{"name": name, "position": at} for at, name in enumerate(options, 1)]
    product = {"handle": TITLES[title], "options_with_values": named, "variants": variants[:-1]}
    page = engine.from_string(source).render(product=product, customer={"id": 1, "email": "p1@example.com"})
    data = {name: unescape(value) for name, value in re.findall(r'data-(\w+)="(.*?)"', page)}
    sizes, usual = {"Jean A": ("30x30|30x32|32x30|32x32|34x30", "30x32"), "Tee A": ("S|M", "M")}[title]
    assert data["sizes"] == sizes
    for sent in (sizes, re.sub(r"x\d+", "", sizes)):  # a page of the shop's own may know only the waists
        asked = {"style": data["style"], "sizes": sent.split("|")}
        advice = hooked.ask("POST", "/shopper/advice", asked, headers={"Authorization": f"Bearer {data['token']}"})
        assert (advice["decision"], advice["size"]) == ("recommend", usual)


def deliver(advising, topic, payload, day="2026-05-25"):
    delivery = Delivery(topic, json.dumps(payload).encode(), advising, dt.datetime.fromisoformat(f"{day}T12:00:00Z"))
    return woocommerce.receive(delivery) if "." in topic else shopify.receive(delivery, is_test=False)


def story():
    """Webhooks as they might be sent, and what each line comes to."""
    two, edited, cut = item(2, quantity=2), item(4, fulfillment_status=None), item(9)
    gone = {"admin_graphql_api_id": "gid://shopify/ReturnLineItem/60", "delta": 1}
    shortened = {"admin_graphql_api_id": "gid://shopify/Return/9", "return_line_items": {"removals": [gone]}}
    taken_out, swapped = {"id": 4, "delta": 1}, [edited | {"current_quantity": 0}, item(5, "Navy / L")]
    first, second = refund(1, two, note="too big"), refund(1, two, day="2026-05-29")
    woo = [woo_item(1, price=40), woo_item(2, "L", price=40), woo_item(3, "8.5", "Boot", price=90)]
    hooks = [
        ("orders/create", order(1, [item(1), two, item(3, quantity=2)], "ann@exmaple.com")),
        ("returns/request", returning(1, item(1), return_reason_definition={"handle": "too-small", "name": "Klein"})),
        ("returns/close", {"id": 1, "order_id": 5_000_001, "status": "closed"}),
        *(("refunds/create", one) for one in (refund(1, item(1)), first, second, refund(1, item(3, quantity=2)))),
        ("orders/updated", order(1, [item(1), two, item(3, quantity=2)], minute=9, refunds=[first])),
        ("orders/create", order(2, [edited], None, customer={"id": sum(map(ord, ANN))})),
        ("orders/edited", {"order_edit": {"id": 1, "order_id": 5_000_002, "line_items": {"removals": [taken_out]}}}),
        ("orders/updated", order(2, swapped, None, minute=3, customer={"id": sum(map(ord, ANN))})),
        ("orders/create", order(3, [item(6)])),
        ("orders/cancelled", order(3, [item(6)], cancelled_at="2026-05-20T23:00:00-05:00")),
        ("refunds/create", refund(3, item(6), restock="no_restock")),
        ("orders/create", order(4, [item(7), item(8, fulfillment_status=None), cut, item(10, quantity=10)])),
        ("returns/request", returning(4, item(7), return_reason="size_too_large")),
        ("returns/decline", {"id": 7, "status": "declined"}),
        ("refunds/create", refund(4, item(8, fulfillment_status=None), restock="no_restock")),
        ("returns/approve", returning(4, cut, return_reason="other", customer_note="too tight")),
        ("returns/update", shortened),
        ("orders/updated", order(5, [item(11, current_quantity=0)])),
        ("order.created", woo_order(20, [*woo, woo_item(4)], "pending")),
        ("order.updated", woo_order(20, woo)),
        ("order.updated", woo_order(20, woo, changed="2026-05-27", refunds=[(90, "Too small")])),
        ("order.updated", woo_order(21, [woo_item(5), woo_item(6, "L")], refunds=[(40, "")])),
        ("order.updated", woo_order(22, [woo_item(7)], refunds=[(4, "Late")])),
        ("order.created", woo_order(23, [woo_item(8)])),
        ("order.deleted", {"id": 23}),
    ]  # fmt: skip
    ends = {1: ("too_small", "2026-05-25"), 2: ("too_large", "2026-05-29"), 11: ("returned", None)}
    ends |= dict.fromkeys([4, 6, 8], ("cancelled", None)) | dict.fromkeys([3, 5, 7, 9], (None, None))
    woo_ends = {3: ("too_small", "2026-05-27")} | dict.fromkeys([4, 8], ("cancelled", None))
    woo_ends |= dict.fromkeys([5, 6], ("unknown", None)) | dict.fromkeys([1, 2, 7], (None, None))
    named = {"shopify": ends, "woocommerce": woo_ends}
    return hooks, {f"{source}:{number}": end for source, some in named.items() for number, end in some.items()}


def test_webhooks_in_any_order_and_with_repeats_end_in_one_ledger(tmp_path):
    advising, (hooks, ends), seen = LiveAdvisor(Shop(tmp_path)), story(), []

    @settings(max_examples=12)
    @given(st.lists(st.sampled_from(hooks), max_size=8).flatmap(lambda again: st.permutations(hooks + again)))
    def check(shuffled):
        with advising.shop.engine.begin() as connection:
            for table in (ORDERS, EVENTS, ALIASES):
                connection.execute(table.delete())
        for hook in shuffled:
            deliver(advising, *hook)
        with advising.shop.engine.connect() as connection:
            seen.append(advising.ledger.shown(connection, advising.ledger.customers(connection, [ANN]).values()))
        assert {one["id"]: (one.get("outcome"), one.get("outcome_date")) for one in seen[-1]} == ends
        assert seen[-1] == seen[0]

    check()


def test_one_shop_gives_one_ledger_by_export_webhooks_and_api_and_by_all_of_them(tmp_path, start):
    orders, catalog = generated(36), read_catalog(products(), ReadOptions(), facts=True)
    reasons = {"size_too_small": "too_small", "size_too_large": "too_large", "unwanted": "returned"}
    expected, report, routes = [], [], {"shopify": [], "woocommerce": [], "api": []}
    for number, one in enumerate(orders, 2_000):
        day, items = one["created_at"][:10], one["line_items"]
        is_cancelled, reason = number % 9 == 0, [*reasons, None, None][number % 5]
        back = None if is_cancelled or not reason else items[-1]
        one |= {"cancelled_at": day if is_cancelled else None, "refunds": [refund(number, back)] if back else []}
        routes["shopify"].append(("orders/updated", one))
        woo = []
        for at, line in enumerate(items):
            size = line["variant_title"].removeprefix("Navy / ").replace(" / ", "x")
            end = {"outcome": reasons[reason], "outcome_date": "2026-05-28"} if line is back else {}
            named = {"customer": one["email"], "style": TITLES[line["title"]], "size": size, "date": day}
            expected += [] if is_cancelled else [(*named.values(), end.get("outcome"), end.get("outcome_date"))]
            end |= {"outcome": "cancelled"} if is_cancelled else {}
            routes["api"].append({"id": f"line {line['id']}", "order": one["name"], **named, **end})
            woo.append(woo_item(line["id"], size, line["title"], 10 * 2**at))
        refunds = [(10 * 2 ** (len(items) - 1), reason)] if back else []
        status = "cancelled" if is_cancelled else "completed"
        routes["woocommerce"].append(
            ("order.updated", woo_order(number, woo, status, one["email"], day, "2026-05-28", refunds))
        )
        if back:
            routes["shopify"].append(("returns/approve", returning(number, back, return_reason=reason), "2026-05-28"))
            report.append({"order": one["name"], "sku": back["sku"], "reason": reason, "return date": "2026-05-28"})
    export = read_orders(exported(orders), catalog, ReadOptions(), returns=pl.DataFrame(report))
    client = start()
    shop, advising = client.shop, LiveAdvisor(client.shop)
    addresses = {shop.owner(one["email"]): one["email"] for one in orders}

    def ledger(*sources):
        with shop.engine.begin() as connection:
            for table in (ORDERS, EVENTS):
                connection.execute(table.delete())
        for hook in (hook for source in sources if source in ("shopify", "woocommerce") for hook in routes[source]):
            deliver(advising, *hook)
        client.ask("POST", "/v1/orders", routes["api"] if "api" in sources else [])
        lines, _ = whole_ledger(shop, None, export if "export" in sources else None, None, catalog, shop._secret)
        dates = pl.col("day", "outcome_day").cast(pl.Date).cast(pl.String)
        lines = mergeable(lines).with_columns(dates, pl.col("customer").str.slice(5).replace_strict(addresses))
        return sorted(lines.select("customer", "style", "size", "day", "outcome", "outcome_day").rows(), key=str)

    for sources in (["export"], ["shopify"], ["woocommerce"], ["api"], ["export", "shopify", "api"]):
        assert ledger(*sources) == sorted(expected, key=str), sources


def test_the_theme_snippet_sends_the_sizes_of_the_chosen_colour():
    stock = {("Red", "S"): True, ("Red", "M"): False, ("Sky Blue", "S"): False, ("Sky Blue", "M"): True}
    variants = [{"id": at, "options": list(one), "available": stock[one]} for at, one in enumerate(stock)]
    named = [{"name": "Colour", "position": 1}, {"name": "Size (UK)", "position": 2}]
    product = {"options_with_values": named, "variants": variants, "selected_or_first_available_variant": variants[3]}
    engine = liquid.Environment()
    page = engine.from_string((STATIC / "size-advice.liquid").read_text(encoding="utf-8")).render(product=product)
    data = dict(re.findall(r'data-(\w+)="(.*?)"', page))
    assert (data["sizes"], data["variants"]) == ("M", "0,Red,S,1|1,Red,M,0|2,Sky+Blue,S,0|3,Sky+Blue,M,1")


WORDPRESS = """<?php
define('ABSPATH', '/');
function add_action($hook, $callback) { $GLOBALS['show'] = $callback; }
function wc_attribute_label($name, $product) { return ucfirst(str_replace('pa_', '', $name)); }
function wc_variation_attribute_name($name) { return 'attribute_' . strtolower($name); }
function taxonomy_exists($name) { return str_starts_with($name, 'pa_'); }
function get_term_by($field, $slug, $taxonomy) { return (object) ['name' => str_replace('-', '.', $slug)]; }
function esc_attr($text) { return htmlspecialchars($text); }
function esc_url($text) { return htmlspecialchars($text); }
function is_user_logged_in() { return true; }
function wp_get_current_user() { return (object) ['user_email' => 'p1@example.com']; }
class Stub { function __construct(public $said) {} function __call($name, $_) { return $this->said[$name]; } }
$variation = fn($id, $colour, $size, $stocked) => new Stub(['get_id' => $id, 'is_in_stock' => $stocked,
    'get_variation_attributes' => ['attribute_colour' => $colour, 'attribute_pa_size' => $size]]);
$product = new Stub(['is_type' => true, 'get_sku' => '', 'get_name' => 'Tom "Clog"',
    'get_variation_attributes' => ['Colour' => ['Red', 'Ink'], 'pa_size' => ['8', '8-5']],
    'get_available_variations' => [$variation(1, 'Red', '8-5', true), $variation(2, 'Ink', '', false)]]);
require $argv[1];
$show();
"""


@pytest.mark.skipif(not shutil.which("php"), reason="The WooCommerce snippet: install php, as .ci/run does")
def test_the_woocommerce_snippet_sends_the_variants_and_a_token_that_works(tmp_path):
    (tmp_path / "site.php").write_text(WORDPRESS)
    command = ["php", tmp_path / "site.php", STATIC / "size-advice.php"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    data = {name: unescape(value) for name, value in re.findall(r'data-([\w-]+)="(.*?)"', page)}
    assert Access("key", "THE TEXT OF token.key").shopper(data.pop("token")) == "p1@example.com"
    variants = "1,Red,8.5,1|2,Ink,8,0|2,Ink,8.5,0"
    assert data == {"style": 'Tom "Clog"', "sizes": "8.5", "variants": variants, "colour-field": "attribute_colour"}
