"""Charts beside the catalog: which styles they name, and which sizes those come in."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, get_args

import polars as pl

from sizerun.advisor.charts.matching import Charts, products_in
from sizerun.advisor.history.assortment import Assortment
from sizerun.advisor.history.keys import keys_of, slots
from sizerun.data.catalog import Catalog
from sizerun.io import Source, read_charts, read_queries
from sizerun.io.cells.lists import SIZES
from sizerun.messages import Setting, counted, listed
from sizerun.notes import Note
from sizerun.settings.advisor import Country
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import parse_size

_MOST_COMPARED = 200  # charts


class ShopCharts(NamedTuple):
    """A shop's charts, with notes on how they were read."""

    charts: Charts = Charts()
    notes: tuple[Note, ...] = ()


def read_shop_charts(source: Source | None, catalog: Catalog | None, options: ReadOptions) -> ShopCharts:
    """The charts in a `source`, if there is one, read by some `options`. They name styles as the `catalog` does."""
    if source is None:
        return ShopCharts()
    charts, notes = read_charts(source, options)
    if catalog and (names := list(filter(None, {chart.scope.style for chart in charts}))):
        found = read_queries(pl.DataFrame({"style": names}), catalog, ReadOptions(), traits=()).frame
        known_as = dict(found.select(pl.col("asked_style", "style").cast(pl.String)).rows())
        charts = [
            replace(one, scope=one.scope._replace(style=known_as.get(one.scope.style, one.scope.style)))
            for one in charts
        ]
    return ShopCharts(Charts(charts), tuple(notes))


def country_by_labels(charts: Charts, labels: Iterable[str]) -> Country | None:
    """The one country in whose columns of the `charts` most of a shop's bare numbers among its `labels` are."""
    bare = {size for size in map(parse_size, labels) if size.family == "number" and not size.scale}
    counts = Counter(
        country for chart in charts.all[:_MOST_COMPARED] for size in bare for country in chart.countries_of(size)
    )
    (best, most), (_, second) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
    return next((one for one in get_args(Country) if one == best and most > second > 0), None)


def with_charted_styles(catalog: Catalog | None, charts: Charts) -> Catalog | None:
    """A `catalog` in which a style that lists no sizes has those of its chart, among some `charts`.

    Where no style has any, each chart stands for one, so that the advisor has a scale for its sizes.
    """
    if not charts:
        return catalog
    schema = dict.fromkeys(["style", "brand", "category", "size"], pl.String)
    products = catalog.products if catalog else pl.DataFrame(schema=schema)
    own = pl.DataFrame([(*chart.scope[:3], None) for chart in charts.all if chart.scope.style], schema, orient="row")
    products = pl.concat([products, own.join(products, "style", "anti")], how="diagonal")
    unsized = products.filter(pl.col("size").count().over("style") == 0).unique(
        "style", keep="first", maintain_order=True
    )
    sizes = pl.Series([charts.sizes_of(one) for one in products_in(unsized)], dtype=SIZES)
    products = pl.concat([products, unsized.with_columns(size=sizes).explode("size").drop_nulls("size")])
    if not products["size"].count():
        rows = [(f"({chart.name})", *chart.scope[1:3], label) for chart in charts.all for label in chart.labels]
        products = pl.concat([products, pl.DataFrame(rows, schema, orient="row")], how="diagonal")
    return Catalog(products)


def with_charted_sizes(queries: pl.DataFrame, charts: Charts, assortment: Assortment) -> pl.DataFrame:
    """Some `queries` in which a style that the `assortment` lacks comes in the sizes of its one among the `charts`."""
    given = queries["sizes"] if "sizes" in queries else pl.Series(dtype=SIZES).clear(queries.height)
    rows = (given.is_null() & pl.Series(slots(assortment.index, keys_of(queries["style"])) == 0)).arg_true()
    if rows.is_empty():
        return queries
    sizes = given.to_list()
    for row, product in zip(rows, products_in(queries[rows]), strict=True):
        sizes[row] = charts.sizes_of(product)
    return queries.with_columns(sizes=pl.Series(sizes, dtype=SIZES))


def coverage_notes(charts: Charts, assortment: Assortment) -> list[Note]:
    """Which styles of an `assortment` have none of the `charts`, and which charts no style."""
    used, bare, labels = set[int](), [], assortment.labels.to_list()
    for run, product in enumerate(products_in(assortment.styles) if charts else ()):
        sizes = tuple(labels[slice(*assortment.start[run : run + 2])])
        if len(sizes) > 1 and not (product.style or "").startswith("(the size chart"):
            wearers = [product.garment.wearer] if product.garment.wearer else [None, "women", "men"]
            runs = (
                charts.run_of(product._replace(garment=product.garment._replace(wearer=one)), sizes) for one in wearers
            )
            found = {run.chart for run in runs if run}
            used |= found
            bare += [product.style] * (not found)
    spare = [chart.name for at, chart in enumerate(charts.all) if at not in used and (used or bare)]
    is_open = not charts.home and any(any(chart.other_names) for chart in charts.all)
    cure = (" If their sizes could be those of two countries, give ", Setting("size_system"), ".") * is_open
    said = f"No size chart has the sizes of {counted(len(bare), 'style')}: {listed(bare)}."
    notes = [Note(said, *cure, warning=is_open or not used)]
    return notes * bool(bare) + [Note(f"No style was found for {listed(spare, 3)}.", warning=True)] * bool(spare)
