"""The job that trains an advisor."""

import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.customers import updated
from sizerun.advisor.flags import flags_of
from sizerun.errors import InputError
from sizerun.io import Orders, read_catalog, read_orders
from sizerun.io.writing import write_table
from sizerun.notes import Note
from sizerun.report import write_report
from sizerun.settings.advisor import AdvisorSettings
from sizerun.settings.reading import ReadOptions
from sizerun.shop.database import ORDERS
from sizerun.shop.erasing import SENT
from sizerun.shop.jobs import Job
from sizerun.shop.models import advisor_folder
from sizerun.shop.orders import sent_frame


def train(job: Job) -> list[Note]:
    shop, options = job.shop, ReadOptions(**job.reading)
    old = Advisor.load(advisor_folder(shop, version)) if (version := shop.settings.advisor) else None
    catalog = (
        read_catalog(sheet, options, facts=True) if (sheet := job.table("catalog")) else old.catalog if old else None
    )
    history, notes = old.memory.lines.frame if old else None, list[Note]()
    if sheet := job.table("orders"):
        read = read_orders(sheet, catalog, options, returns=job.table("returns"))
        history, notes = read.frame, read.notes
    elif "returns" in job.files:
        raise InputError("A returns report is joined to a file of orders. Upload that too, or remove the report")
    with shop.engine.connect() as connection:
        sent = connection.execute(ORDERS.select()).all()
    if sent:
        known = () if history is None else history["customer"].drop_nulls().unique().cast(pl.String)
        names = {row.owner: SENT + row.owner for row in sent if row.owner} | {
            shop.owner(one) or "": one for one in known
        }
        traits = None if history is None else [name for name in history.columns if ":" in name]
        history = updated(history, sent_frame(sent, names, traits), catalog, traits)
    if history is None:
        raise InputError("There are no orders to learn from. Upload some, or send them to the service")
    orders, settings = (
        Orders(history, sheet.name if sheet else "The orders", notes),
        old.settings if old else AdvisorSettings(),
    )
    advisor = Advisor.from_orders(
        orders, catalog, settings, options, job.progress, old.secret if old else shop.derived("advisor")
    )
    advisor.save(job.folder / "advisor")
    job.progress("Finding the styles that run small or large")
    flags = flags_of(orders, catalog, settings.return_window, options)
    write_table(flags.table, job.folder / "flags.csv")
    write_report(flags, job.folder / "report.html")
    return advisor.notes
