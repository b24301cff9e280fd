"""What each kind of job does, in the process that `jobs` starts for it. Only those that need torch import it."""

import re

from sizerun.curves import fit_curves
from sizerun.errors import SizerunError
from sizerun.notes import Note
from sizerun.planning import buy
from sizerun.report import write_report
from sizerun.shop import jobs
from sizerun.shop.database import JOBS
from sizerun.shop.jobs import Job
from sizerun.shop.planning import current_curves, save_buy, save_curves
from sizerun.shop.records import Upload
from sizerun.shop.state import Shop
from sizerun.shop.uploads import path_of


def run(shop: Shop, name: str) -> None:
    """Nothing that the job wrote counts until the one transaction that marks it done."""
    with shop.engine.connect() as connection:
        request = connection.execute(JOBS.select().where(JOBS.c.id == name)).one().request
    job = Job(shop, name, request, {kind: Upload(**one) for kind, one in request["files"].items()})
    try:
        job.folder.mkdir(0o700, parents=True)
        job.progress("Reading the files")
        notes = {"curves": _curves, "buy": _buy, "advisor": _advisor, "assistant": _assistant}[request["kind"]](job)
    except Exception as error:
        ours = isinstance(error, SizerunError)
        with shop.engine.begin() as connection:
            jobs.update(
                connection,
                name,
                state="failed",
                message=_for_planners(str(error)) if ours else "The job failed. The server's log says why",
            )
        if ours:
            return
        raise
    with shop.changing() as change:
        if not jobs.update(
            change.connection, name, state="done", message="Done", notes=[note.to_dict() for note in notes]
        ):
            return
        if request["kind"] == "advisor":
            from sizerun.shop.erasing import erase_again

            erase_again(shop, change, job.folder / "advisor")
            change.settings.advisor = name
        for kind, upload in job.files.items():
            if upload.personal and change.settings.files.get(kind) == upload:
                change.settings.files[kind] = None


def _for_planners(message: str) -> str:
    """The workbench has a button for what the command line's options do.

    >>> _for_planners("Name it with --column customer=HEADER. Or with --date-order dmy")
    'Name it with "customer" under Columns. Or with "date order dmy" under Columns'
    """
    message = re.sub(r'--column (?:"(\w+)=[^"]*"|(\w+)=HEADER)', r'"\1\2" under Columns', message)
    return re.sub(r"--date-order (\w+)", r'"date order \1" under Columns', message)


def _curves(job: Job) -> list[Note]:
    sales, stock, catalog = job.needed("sales"), job.table("stock"), job.table("catalog")
    curves = fit_curves(
        sales, stock, job.request["by"], job.request["method"], catalog=catalog, progress=job.progress, **job.reading
    )
    job.progress("Drawing the report")
    save_curves(curves, job.folder)
    write_report(curves, job.folder / "report.html")
    return curves.notes


def _buy(job: Job) -> list[Note]:
    options = {name: job.request[name] for name in ("design_packs", "display_minimum", "top_up")}
    curves, plan = current_curves(job.shop).table, job.needed("plan")
    job.progress("Buying")
    result = buy(curves, plan, job.table("packs"), catalog=job.table("catalog"), **options, **job.reading)
    job.progress("Drawing the report")
    save_buy(result, job.folder)
    write_report(result, job.folder / "report.html")
    return result.notes


def _advisor(job: Job) -> list[Note]:
    from sizerun.shop.training import train

    return train(job)


def _assistant(job: Job) -> list[Note]:
    """An uploaded catalog may hold pictures, but may not name files on the server."""
    from sizerun.assistant import Assistant

    upload, sheet = job.files["catalog"], job.needed("catalog")
    source = sheet if upload.id else path_of(job.shop, upload)
    return Assistant.index(
        source, job.folder / "assistant", encoder=None, links=not upload.id, progress=job.progress
    ).notes
