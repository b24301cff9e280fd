"""What each kind of job does, in the process that the runner starts for it. Only those that need torch import it."""

from dataclasses import replace

from sizerun.curves import fit_curves
from sizerun.errors import SizerunError
from sizerun.notes import Note
from sizerun.planning import buy
from sizerun.report import write_report
from sizerun.server.folder.buys import save_buy
from sizerun.server.folder.curves import fitted_curves, save_curves
from sizerun.server.folder.overrides import overridden
from sizerun.server.jobs.queue import update_running
from sizerun.server.jobs.running import RunningJob
from sizerun.server.settings import for_workbench, in_workbench
from sizerun.server.shop import Shop


def run(shop: Shop, name: str) -> None:
    """Run the job of a `shop` whose id is `name`, and record how it ended."""
    job = RunningJob.load(shop, name)
    task = {"curves": _curves, "buy": _buy, "advisor": _advisor, "assistant": _assistant}[job.kind]
    try:
        job.folder.mkdir(0o700, parents=True)
        job.progress("Reading the files")
        notes = task(job)
    except SizerunError as error:
        _fail(job, error.worded(in_workbench))
    except Exception:
        _fail(job, "The job failed. The server's log says why")
        raise
    else:
        _finish(job, notes)


def _fail(job: RunningJob, message: str) -> None:
    with job.shop.engine.begin() as connection:
        update_running(connection, job.name, state="failed", message=message)


def _finish(job: RunningJob, notes: list[Note]) -> None:
    """Nothing that a job wrote counts until this one transaction marks it done."""
    said = [note.to_dict(in_workbench) for note in notes]
    with job.shop.changing() as change:
        if not update_running(change.connection, job.name, state="done", message="Done", notes=said):
            return
        if job.kind == "advisor":
            from sizerun.server.live.erasing import erase_again

            erase_again(job.shop, change, job.folder / "advisor", job.queued)
            change.settings.advisor = job.name
        for kind, upload in job.uploads.items():
            if upload.personal and change.settings.files.get(kind) == upload:
                change.settings.files[kind] = None


def _curves(job: RunningJob) -> list[Note]:
    curves = fit_curves(**job.keywords(), progress=job.progress)
    curves = replace(curves, notes=for_workbench(curves.notes))
    job.progress("Drawing the report")
    save_curves(curves, job.folder)
    write_report(curves, job.folder / "report.html")
    return curves.notes


def _buy(job: RunningJob) -> list[Note]:
    curves = overridden(job.shop, replace(fitted_curves(job.shop), notes=[]))  # so the notes are the overrides' own
    job.progress("Buying")
    result = buy(curves, **job.keywords())
    result = replace(result, notes=for_workbench([*result.notes, *curves.notes]))
    job.progress("Drawing the report")
    save_buy(result, job.folder)
    write_report(result, job.folder / "report.html")
    return result.notes


def _advisor(job: RunningJob) -> list[Note]:
    from sizerun.server.jobs.training import train

    return train(job)


def _assistant(job: RunningJob) -> list[Note]:
    """An uploaded catalog may hold pictures, but may not name files on the server."""
    from sizerun.assistant import Assistant

    is_own = job.uploads["catalog"].id is None
    folder = job.folder / "assistant"
    return Assistant.index(folder=folder, encoder=None, links=is_own, progress=job.progress, **job.keywords()).notes
