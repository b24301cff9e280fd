import polars as pl


def token_of(client, customer):
    return {"Authorization": f"Bearer {client.ask('POST', '/v1/tokens', {'customer': customer})['token']}"}


def test_an_unsure_advisor_asks_what_helps_and_at_most_four_times(client, webshop, line):
    guest, asked = {"Authorization": ""}, {"style": line["style"]}
    topics = []
    while question := client.ask("POST", "/shopper/advice", asked | {"asked": topics}, headers=guest)["question"]:
        topics.append(question["topic"])
    assert topics == ["wears", "build"]
    tired = asked | {"asked": ["wearer", "gender", "tape", "fit"]}
    assert client.ask("POST", "/shopper/advice", tired, headers=guest)["question"] is None
    first = client.ask("POST", "/shopper/advice", asked, headers=guest)
    brand = first["question"]["brands"][0]
    assert (first["size"], first["question"]["text"]) == (None, f"What do you wear in {brand['brand']}?")
    answers = [
        client.ask(
            "POST", "/shopper/advice", asked | {"wears_brand": brand["brand"], "wears_size": size}, headers=guest
        )
        for size in brand["sizes"]
    ]
    assert all(one["chances"][0]["size"] == one["size"] for one in answers if one["size"])
    ladder = webshop.catalog.filter(style=line["style"])["size"].to_list()
    places = [ladder.index(one["size"]) for one in answers if one["size"]]
    assert (places == sorted(places), len(set(places)) > 2) == (True, True)


def test_a_dialog_goes_on_at_any_server_offers_only_stock_and_teaches(indexed, client, serve, webshop):
    servers, token = [client, serve()], token_of(client, "ann")
    wanted = indexed.row(1, named=True)  # its occasion is not in the catalog
    rival = indexed.filter(pl.col("style") != wanted["style"], group=wanted["group"])["style"][0]
    client.ask("POST", "/v1/stock", webshop.catalog.filter(style=rival).select("style", "size", units=0).to_dicts())
    view = client.ask("POST", "/shopper/dialogs", {"text": wanted["group"]}, headers=token)
    path, turns = f"/shopper/dialogs/{view['id']}", 0
    assert client.get(path, headers=token_of(client, "bob")).status_code == 404
    while question := view["question"]:
        assert rival not in [one["style"] for one in view["products"]]
        truth, turns = wanted[question["attribute"]], turns + 1
        answer = {"choose": truth in question["options"] and truth, "example": None}.get(
            question["kind"], truth == question["value"]
        )
        view = servers[turns % 2].ask("POST", path, {"answer": answer}, headers=token)
    assert wanted["style"] in [one["style"] for one in view["products"][:3]]
    assert client.get("/shopper/picture", params={"style": wanted["style"]}).content[:2] == b"\xff\xd8"

    client.ask("POST", path, {"accept": wanted["style"]}, headers=token)
    learned = servers[1].ask("GET", "/v1/assistant/learned")
    assert any(one["style"] == wanted["style"] and one["yes"] for one in learned)
    assert client.ask(
        "POST", "/v1/assistant/undo", {name: learned[0][name] for name in ("style", "attribute", "value")}
    )["undone"]
    assert len(servers[1].ask("GET", "/v1/assistant/learned")) == len(learned) - 1 > 0
    assert client.delete("/v1/customers/ann").status_code == 204
    assert (servers[1].ask("GET", "/v1/assistant/learned"), client.get(path, headers=token).status_code) == ([], 404)


def test_a_token_serves_one_customer_for_a_while(client, line, monkeypatch):
    from sizerun.server import access

    client.ask("POST", "/v1/orders", [line | {"id": n, "outcome": "kept"} for n in "abcd"])
    token, asked = token_of(client, line["customer"]), {"style": line["style"]}
    assert client.ask("POST", "/shopper/advice", asked, headers=token)["size"] == line["size"]
    assert client.post("/shopper/advice", json=asked | {"customer": "bob"}, headers=token).status_code == 422
    forged = {"Authorization": token["Authorization"].replace("Ann", "Bob")}
    assert client.post("/shopper/advice", json=asked, headers=forged).status_code == 401
    assert client.get(f"/v1/customers/{line['customer']}", headers=token).status_code == 401
    for seconds in (-1, 86_400):  # expired, and made to last too long
        made = {"Authorization": f"Bearer {access._signed('token secret', 'ann', seconds)}"}
        assert client.post("/shopper/advice", json=asked, headers=made).status_code == 401


def test_remembered_answers_count_in_their_own_category_and_department(client, webshop, line):
    category = webshop.catalog.filter(style=line["style"])["category"][0]

    def reason(department, category, **more):
        remembered = {department: {"wears": [{"size": line["size"], "category": category}]}}
        return client.ask("POST", "/shopper/advice", {"style": line["style"], "remembered": remembered, **more})[
            "reason"
        ]

    assert f"ou wear {line['size']}" in reason("adults", category)
    others = reason("children", category), reason("adults", "Hats"), reason("adults", category, wearer="someone else")
    assert all("know nothing" in one for one in others)


def test_a_shared_account_is_asked_for_whom(client, webshop, line):
    style = webshop.catalog.filter(style=line["style"])
    small, large = style["size"][1], style["size"][-2]
    lines = [line | {"id": n, "size": (small, large)[n % 2], "outcome": "kept"} for n in range(6)]
    client.ask("POST", "/v1/orders", lines)
    asked, token = {"style": line["style"]}, token_of(client, line["customer"])
    options = client.ask("POST", "/shopper/advice", asked, headers=token)["question"]["options"]
    answers = [client.ask("POST", "/shopper/advice", asked | one["answer"], headers=token) for one in options]
    assert [one["size"] for one in answers] == [small, large, None]


def test_a_shop_with_only_a_size_chart_advises_and_then_learns_from_what_is_sent(serve):
    client = serve()
    client.upload("size_chart", "Size,Bust (cm)\nS,84-91\nM,92-99\nL,100-107\n")
    client.work("advisor")
    first = client.ask("POST", "/shopper/advice", {"style": "tee", "skipped": ["wears", "build"]})
    assert (first["question"]["fields"][0]["name"], first["chart"]["sizes"][1]["ranges"]) == ("chest_cm", [[92, 99]])
    assert [client.advice(style="tee", **one)["size"] for one in ({"chest_cm": 87}, {"Bust (in)": 41})] == ["S", "L"]
    sent = {"id": 1, "customer": "ann", "style": "tee", "size": "S", "date": "2026-05-01", "outcome": "too_small"}
    client.ask("POST", "/v1/orders", [sent])
    for _ in range(2):
        assert client.advice(customer="ann", style="tee", chest_cm=90)["size"] == "M"
        client.work("advisor")
