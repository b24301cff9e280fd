import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import numpy as np
import polars as pl
import pytest
from PIL import Image

from sizerun.assistant import Assistant
from sizerun.assistant.index.encoder import Encoder
from sizerun.errors import InputError, OutputError
from sizerun.sample.pictures import draw


@pytest.fixture
def seen(monkeypatch):
    """The photos that reach the encoder, which here takes their mean colour."""
    seen = []

    def images(_, photos):
        seen.extend(photos)
        return np.array([np.asarray(photo).mean(axis=(0, 1)) / 400 for photo in photos])

    monkeypatch.setattr(Encoder, "images", images)
    monkeypatch.setattr(Encoder, "texts", lambda _, texts: np.ones((len(texts), 3), np.float32))
    return seen


def png(shade, size=(8, 8), mode="RGB"):
    Image.new(mode, size, shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_a_real_encoder_knows_drawings_by_name_alone(tmp_path):
    rows = list(product(["Dresses", "Jeans", "Trainers"], ["Red", "Blue", "Yellow"]))
    catalog = pl.DataFrame({"style": [" ".join(row) for row in rows], "image": [draw(*row, "Plain") for row in rows]})
    try:
        Assistant.index(catalog, tmp_path / "index", attributes={"colour": ["red", "blue", "yellow"]})
    except InputError as error:
        pytest.skip(f"The encoder could not be downloaded: {error}")
    assistant = Assistant.load(tmp_path / "index")
    assert assistant.tag()["value"].to_list() == [colour.lower() for _, colour in rows]
    assert assistant.start("yellow sneakers").best(1) == ["Trainers Yellow"]


def test_a_cut_off_run_resumes_and_a_second_embeds_only_what_changed(seen, tmp_path):
    catalog = pl.DataFrame({"style": range(100), "image": [png((n, 0, 0)) for n in range(100)]})

    def cut_off(stage):
        if stage.startswith("Photos: 64"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Assistant.index(catalog, tmp_path / "index", progress=cut_off)
    Assistant.index(catalog, tmp_path / "index")
    assert (len(seen), [path.name for path in tmp_path.iterdir()]) == (100, ["index"])
    changed = catalog.with_columns(catalog["image"].clone().scatter(5, [png("blue")]))
    assert Assistant.index(changed, tmp_path / "index").products.vectors[5] == pytest.approx(
        [0, 0, 255 / 400], abs=1e-3
    )
    assert len(seen) == 101


def test_bad_photos_are_named_and_skipped(seen, said, write, tmp_path):
    (tmp_path / "good.png").write_bytes(png((0, 0, 0, 0), mode="RGBA"))
    (tmp_path / "cut.png").write_bytes(draw("Jeans", "Blue", "Plain")[:300])
    (tmp_path / "huge.png").write_bytes(png(0, (8_000, 8_000), "1"))
    path = write(
        "style,image\n" + "".join(f"{name},{name}.png\n" for name in ("good", "cut", "huge", "gone")), "catalog.csv"
    )
    assistant = Assistant.index(path, tmp_path / "index")
    assert all(
        words in said(assistant) for words in ("3 photos skipped", "cut (", "huge (over 50 mega", "gone (No such")
    )
    assert (len(assistant.start("").best(9)), seen[0].getpixel((0, 0))) == (4, (255, 255, 255))


def test_urls_are_fetched_only_when_asked_and_only_over_http(seen, said, tmp_path):
    (tmp_path / "a.png").write_bytes(png("red"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        links = [f"http://127.0.0.1:{server.server_port}/a.png", (tmp_path / "a.png").as_uri()]
        catalog = pl.DataFrame({"style": ["web", "file"], "title": ["A", "B"], "image": links})
        assert ("`fetch=True`" in said(Assistant.index(catalog, tmp_path / "index")), seen) == (True, [])
        assert "1 photo skipped: file" in said(Assistant.index(catalog, tmp_path / "index", fetch=True)).replace(
            '"', ""
        )
        server.shutdown()
    assert len(seen) == 1


def test_shopifys_export_is_read_as_it_comes(write, tmp_path):
    text = (
        "Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Option2 Name,"
        "Option2 Value,Variant Price\n"
        'tee,Harbour Tee,<p>Soft</p>,Acme,Shirts,"Organic, Summer",true,Color,Red,Size,S,20\n'
        "tee,,,,,,,,Blue,,M,20\n"
        "cap,Trail Cap,<p>Light</p>,Borel,Hats,summer,true,Color,Red,,,10\n"
    )
    tags = Assistant.index(write(text), tmp_path / "index").tag().filter(style="tee")
    found = {(attribute, value.lower()) for attribute, value in tags.select("attribute", "value").rows()}
    assert found == {
        ("brand", "acme"),
        ("type", "shirts"),
        ("colour", "red"),
        ("colour", "blue"),
        ("tags", "organic"),
        ("tags", "summer"),
    }


def test_titles_and_examples_label_the_rest_and_learning_outlives_a_new_catalog(catalog, tmp_path):
    folder, bare = tmp_path / "index", catalog[:100].select("style", "title")
    assistant = Assistant.index(bare[:50], folder, examples=catalog[100:], attributes={"sleeveless": []})
    assistant.teach([assistant.learning.label(0, assistant.products.vocabulary.find("sleeveless", "yes"), True, "me")])
    assistant.save_learned(folder)
    Assistant.index(bare, folder, examples=catalog[100:])
    again = Assistant.load(folder)
    assert again.learned().equals(assistant.learned())
    assert again.tag().filter(attribute="colour")["value"].equals(catalog["colour"][:100])
    assert set(again.start("").best(500)) == set(bare["style"])


def test_other_folders_and_damaged_indexes_are_refused(assistant, catalog, tmp_path):
    with pytest.raises(OutputError, match="would be lost"):
        Assistant.index(catalog, tmp_path)
    (tmp_path / "index" / "labels.parquet").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        Assistant.load(tmp_path / "index")
