"""The time that webhooks, batches of orders and an erasure take over HTTP, as the ledger grows."""

import argparse
import base64
import hmac
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from baselines import show
from serving import finish, served

from sizerun.advisor import Advisor
from sizerun.sample import WebshopSettings, simulate_webshop

SECRET, BATCH, TRIES = "benchmark", 20_000, 30


def hook(client, topic, payload):
    body = json.dumps(payload).encode()
    signature = base64.b64encode(hmac.digest(SECRET.encode(), body, "sha256"))
    headers = {"X-Shopify-Topic": topic, "X-Shopify-Hmac-Sha256": signature}
    return client.post("/webhooks/shopify", content=body, headers=headers)


def timed(send, bodies):
    """The median and the longest time, in milliseconds."""
    times = []
    for body in bodies:
        start = time.perf_counter()
        send(body).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return f"{np.median(times):,.0f} / {max(times):,.0f}"


def measure(client, filed):
    """Each request is about lines of the advisor's history that no earlier one was about."""
    lines, back = filed.head(TRIES).to_dicts(), filed.slice(TRIES, 3_000).select("order", outcome=pl.lit("too_small"))
    items = [{"id": one["order"], "title": one["style"], "variant_title": one["size"]} for one in lines]
    orders = [
        {"id": one["Id"], "name": one["order"], "email": one["customer"], "created_at": f"{one['date']}T10:00:00Z"}
        | {"line_items": [item]}
        for one, item in zip(lines, items, strict=True)
    ]
    refunds = [
        {"order_id": one["Id"], "created_at": "2026-06-08T10:00:00Z", "refund_line_items": [{"line_item": item}]}
        for one, item in zip(lines, items, strict=True)
    ]
    queries = [{"customer": one["customer"], "style": one["style"]} for one in lines]
    return {
        "refund": timed(lambda body: hook(client, "refunds/create", body), refunds),
        "order": timed(lambda body: hook(client, "orders/updated", body), orders),
        "next advice": timed(lambda body: client.post("/v1/advice", json=body), queries),
        "1,000 returns": timed(lambda some: client.post("/v1/orders", json=some.to_dicts()), back.iter_slices(1_000)),
        "erasure": timed(
            lambda one: hook(client, "customers/redact", {"customer": {"email": one["customer"]}}), lines[:3]
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=400_000, help="In the history, and as many again are sent")
    parser.add_argument("options", nargs="*", help="For sizerun serve, after --")
    given = parser.parse_args()
    shop = simulate_webshop(WebshopSettings(customers=given.lines // 10, orders=given.lines, styles=2_000, seed=11))
    orders = shop.orders.cast(pl.String).filter(pl.col("outcome").ne_missing("cancelled")).drop_nulls("customer")
    orders = orders.with_columns(pl.col("customer") + "@example.com", order="id", Id="9" + pl.col("id"))
    sent = orders.select(pl.exclude("Id")).with_columns(pl.col("id", "order", "customer").str.replace("^", "new"))
    os.environ["SIZERUN_SHOPIFY_SECRET"] = SECRET
    rows, batches = [], list(sent.iter_slices(BATCH))
    with TemporaryDirectory() as folder:
        filed = orders.rename({"id": "line id"})
        Advisor.fit(filed, shop.catalog, epochs=1, members=1).save(Path(folder, "advisor"))
        with served(folder, *given.options) as (client, _):
            for at, batch in enumerate(batches):
                took = timed(lambda lines: client.post("/v1/orders", json=lines), [batch.to_dicts()])
                if at in (0, len(batches) // 2, len(batches) - 2):
                    figures = measure(client, orders.slice(len(rows) * 10_000))
                    rows.append({"lines sent": (at + 1) * BATCH, f"{BATCH:,} new lines": took, **figures})
            start = time.perf_counter()
            finish(client, client.post("/v1/jobs", json={"kind": "advisor"}).json())
            print(f"Training on both took {time.perf_counter() - start:.0f} s")
    show(f"Milliseconds, median / longest; {orders.height:,} lines in the advisor's history", pl.DataFrame(rows), 1)


if __name__ == "__main__":
    main()
