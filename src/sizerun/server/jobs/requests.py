"""The kinds of job, with the files that each reads and the settings that it takes."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sizerun.server.records import Closed
from sizerun.server.settings import JOB_OPTIONS, FileKind, job_field, with_fields
from sizerun.settings.curves import CurveSettings
from sizerun.settings.fields import Settings
from sizerun.settings.planning import BuySettings
from sizerun.settings.reading import ReadOptions


class _Request(Closed):
    needs: ClassVar[tuple[FileKind, ...]] = ()
    may_read: ClassVar[tuple[FileKind, ...]] = ()
    settings: ClassVar[tuple[type[Settings], ...]] = ()

    def check(self) -> None:
        """Refuse at once what the task's own settings would refuse when it runs."""
        for kind in self.settings:
            kind.among(self.model_dump())


@with_fields(map(job_field, [*CurveSettings.declared(), *JOB_OPTIONS]))
class CurvesJob(_Request):
    """Size curves from the sales, and any stock, catalog and stores."""

    kind: Literal["curves"]
    needs = ("sales",)
    may_read = ("stock", "catalog", "stores")
    settings = (CurveSettings, ReadOptions)


@with_fields(map(job_field, [*BuySettings.declared(), *JOB_OPTIONS]))
class BuyJob(_Request):
    """A buy from the curves, their overrides, the plan, and any packs, catalog and stores."""

    kind: Literal["buy"]
    needs = ("plan",)
    may_read = ("packs", "catalog", "stores")
    settings = (BuySettings, ReadOptions)


class AdvisorJob(_Request):
    """An advisor from the history of the one in use, any uploaded orders and returns, and the orders that were sent."""

    kind: Literal["advisor"]
    replace_history: Annotated[
        bool, Field(title="Replace history", description="Forget the earlier files, and learn from the uploaded one.")
    ] = False
    may_read = ("orders", "returns", "catalog", "size_chart")


class AssistantJob(_Request):
    """An index of the catalog's titles and attributes."""

    kind: Literal["assistant"]
    needs = ("catalog",)


JobRequest = Annotated[CurvesJob | BuyJob | AdvisorJob | AssistantJob, Field(discriminator="kind")]
