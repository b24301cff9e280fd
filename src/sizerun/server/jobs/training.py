"""The job that trains an advisor."""

from dataclasses import replace

from sizerun.advisor import Advisor
from sizerun.advisor.charts.listing import ShopCharts, read_shop_charts
from sizerun.advisor.fitting import ShopTables
from sizerun.advisor.flags import FitFlags
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, read_catalog, read_orders
from sizerun.io.orders.lines import open_lines
from sizerun.io.orders.orders import RETURNS, no_orders
from sizerun.io.writing import write_table
from sizerun.notes import Note, discreet, discreet_errors
from sizerun.report import write_report
from sizerun.server.folder.advisors import advisor_folder, fullest
from sizerun.server.jobs.running import RunningJob
from sizerun.server.ledger.reading import secret_for
from sizerun.server.ledger.whole import whole_ledger
from sizerun.server.settings import for_workbench
from sizerun.settings.advisor import AdvisorSettings
from sizerun.settings.reading import ReadOptions


def train(job: RunningJob) -> list[Note]:
    """Train an advisor into the folder of a `job`, with the flags of its orders. Returns the notes on it.

    The one before it gives its settings, its history, and its catalog and charts unless files take their place.
    """
    shop, options = job.shop, ReadOptions(files=job.file_options())
    version = fullest(shop)
    old = Advisor.load(advisor_folder(shop, version)) if version else None
    catalog = old.catalog if old else None
    if "catalog" in job.paths:
        catalog = read_catalog(job.paths["catalog"], options, facts=True)
    charts = ShopCharts(old.charts) if old and "size_chart" not in shop.settings.files else ShopCharts()
    if "size_chart" in job.paths:
        charts = read_shop_charts(job.paths["size_chart"], catalog, options)
    orders = _all_orders(job, old, catalog, options)
    if orders.frame.is_empty() and not charts.charts:
        raise InputError("There are no orders to learn from. Upload some, or a size chart, or send them to the service")
    settings = old.settings if old else AdvisorSettings()
    advisor = Advisor.from_tables(
        ShopTables(orders, catalog, charts), settings, options, job.progress, secret_for(shop, old)
    )
    advisor = replace(advisor, notes=for_workbench(advisor.notes))
    advisor.save(job.folder / "advisor")

    if advisor.flags.height:
        flags = FitFlags(advisor.flags, advisor.notes)
        write_table(flags.all, job.folder / "flags.csv")
        write_report(flags, job.folder / "report.html")
    return advisor.notes


@discreet_errors()
def _all_orders(job: RunningJob, old: Advisor | None, catalog: Catalog | None, options: ReadOptions) -> Orders:
    """A report of returns may be about the uploaded orders and about earlier ones, so it is joined to them all."""
    paths, replacing = job.paths, job.settings.get("replace_history")
    if replacing and "orders" not in paths:
        raise InputError("There is no file of orders to replace the history with. Upload one")
    upload = read_orders(paths["orders"], catalog, options, returns=paths.get("returns")) if "orders" in paths else None
    report = open_lines(paths["returns"], RETURNS, options) if "returns" in paths else None
    if upload and report:
        upload = replace(upload, notes=[note for note in upload.notes if not note.text.startswith(f"{report.name}:")])
    history = old.memory.lines.frame if old and not replacing else None
    lines, notes = whole_ledger(job.shop, history, upload, report, catalog, secret_for(job.shop, old))
    if lines.is_empty():
        return no_orders(catalog)
    return Orders(lines, upload.name if upload else "The orders", discreet(notes))
