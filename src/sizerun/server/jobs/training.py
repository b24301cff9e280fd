"""The job that trains an advisor."""

from dataclasses import replace

import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.customers import updated
from sizerun.advisor.flags import flags_of
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, read_catalog, read_orders
from sizerun.io.writing import write_table
from sizerun.notes import Note
from sizerun.report import write_report
from sizerun.server.db.tables import ORDERS
from sizerun.server.folder.advisors import advisor_folder
from sizerun.server.jobs.running import RunningJob
from sizerun.server.live.erasing import SENT
from sizerun.server.live.orders import sent_frame
from sizerun.server.settings import for_workbench
from sizerun.server.shop import Shop
from sizerun.settings.advisor import AdvisorSettings
from sizerun.settings.reading import ReadOptions


def train(job: RunningJob) -> list[Note]:
    """Train an advisor into the folder of a `job`, with the flags of its orders. Returns the notes on it.

    The advisor in use gives its settings, and its catalog and its history unless files take their place.
    """
    shop, options = job.shop, ReadOptions(files=job.file_options())
    version = shop.settings.advisor
    old = Advisor.load(advisor_folder(shop, version)) if version else None
    catalog = old.catalog if old else None
    if "catalog" in job.paths:
        catalog = read_catalog(job.paths["catalog"], options, facts=True)
    orders = _all_orders(job, old, catalog, options)
    settings = old.settings if old else AdvisorSettings()
    secret = old.secret if old else shop.hashed("advisor")
    advisor = Advisor.from_orders(orders, catalog, settings, options, job.progress, secret)
    advisor = replace(advisor, notes=for_workbench(advisor.notes))
    advisor.save(job.folder / "advisor")

    job.progress("Finding the styles that run small or large")
    flags = flags_of(orders, catalog, settings.return_window, options)
    write_table(flags.table, job.folder / "flags.csv")
    write_report(replace(flags, notes=for_workbench(flags.notes)), job.folder / "report.html")
    return advisor.notes


def _all_orders(job: RunningJob, old: Advisor | None, catalog: Catalog | None, options: ReadOptions) -> Orders:
    """The uploaded orders, or else the history of the `old` advisor; and then the lines that were sent."""
    history = old.memory.lines.frame if old else None
    name, notes = "The orders", list[Note]()
    if "orders" in job.paths:
        uploaded = read_orders(job.paths["orders"], catalog, options, returns=job.paths.get("returns"))
        history, name, notes = uploaded.frame, uploaded.name, uploaded.notes
    elif "returns" in job.paths:
        raise InputError("A returns report is joined to a file of orders. Upload that too, or remove the report")
    history = _with_sent_lines(job.shop, history, catalog)
    if history is None:
        raise InputError("There are no orders to learn from. Upload some, or send them to the service")
    return Orders(history, name, notes)


def _with_sent_lines(shop: Shop, history: pl.DataFrame | None, catalog: Catalog | None) -> pl.DataFrame | None:
    """The database has only a hash of each customer. One whom the history has too takes their name from there."""
    with shop.engine.connect() as connection:
        sent = connection.execute(ORDERS.select()).all()
    if not sent:
        return history
    names = {row.owner: SENT + row.owner for row in sent if row.owner}
    traits = None
    if history is not None:
        customers = history["customer"].drop_nulls().unique().cast(pl.String)
        names |= {shop.owner(customer) or "": customer for customer in customers}
        traits = [name for name in history.columns if ":" in name]
    return updated(history, sent_frame(sent, names, traits), catalog, traits)
