"""Where a shop's charts are wrong, in words."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sizerun.advisor.charts.correction import STEPS, Errors, Fitting
from sizerun.advisor.charts.matching import Charts
from sizerun.advisor.history.keys import keys_of, slots
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.runtime.arrays import Floats
from sizerun.sizes.bodies import MEASURES, WEIGHT
from sizerun.sizes.charts import SizeChart
from sizerun.sizes.garments import Garment, garment_of

FAULTS = pl.Schema(
    {
        "chart": pl.String,
        "style": pl.String,
        "size": pl.String,
        "shift": pl.Float64,
        "lines": pl.Int64,
        "sentence": pl.String,
    }
)

_WORTH_SAYING = 0.3  # sizes
_BY_ESTIMATE = 0.2  # sizes more, where the measurements were estimated from heights and weights
_MOST_NOTED = 5

_Fault = tuple[str, str | None, str | None, float, int, str]


def find_faults(charts: Charts, errors: Errors, lines: Fitting | None, expected: pl.DataFrame) -> pl.DataFrame:
    """A row for each chart, size or style that is clearly off, with the `shift` that people need and a `sentence`.

    The `errors` of the `charts` were fitted to the `lines` and the `expected` shifts.
    """
    counts = [
        np.bincount(member, minlength=len(mean)) for member, mean in zip(errors.members, errors.mean, strict=True)
    ]
    taped = np.bincount(errors.members[0], lines.is_taped if lines else None, len(charts.all))
    least = _WORTH_SAYING + _BY_ESTIMATE * (2 * taped < counts[0])
    slot = slots(errors.styles, keys_of(expected["style"]))
    of_size, of_style = errors.correction.of_size, errors.mean[2][slot]
    chart_of = expected["chart"].to_numpy()
    # What a chart's styles have in common is the chart's own error.
    weight = counts[2][slot] + 1e-9
    common = np.bincount(chart_of, weight * of_style, len(least)) / np.bincount(chart_of, weight, len(least)).clip(
        1e-12
    )
    rows: list[_Fault] = []
    for at, chart in enumerate(charts.all):
        own = slice(at * STEPS, (at + 1) * STEPS)
        shifts = of_size[at] + common[at]
        rows += _of_chart(chart, shifts, errors.precision[1][own], counts[1][own], least[at])
    error = 1 / np.sqrt(errors.precision[2][slot] + 1e-9)
    for (style, at, verdict, _), shift, off, count in zip(
        expected.rows(), of_style, error, counts[2][slot], strict=True
    ):
        shift -= common[at] * (counts[0][at] > 0)
        if abs(shift) >= _WORTH_SAYING and (abs(shift) > 2.5 * off or (verdict or "").startswith("runs")):
            said = f"{style}: people need {_sizes(shift)} than in the other styles of {charts.all[at].name}."
            said = (
                said if not charts.all[at].scope.style else f"{style}: people need {_sizes(shift)} than its chart says."
            )
            rows.append((charts.all[at].name, style, None, shift, count, said))
    table = pl.DataFrame(rows, FAULTS, orient="row").with_columns(pl.col("shift").round(2))
    return table.sort(pl.col("style").is_null(), "lines", pl.col("shift").abs(), descending=True, maintain_order=True)


def notes_on(faults: pl.DataFrame) -> list[Note]:
    """Warnings of the first of some `faults`."""
    notes = [Note(f"{one} The advice allows for it.", warning=True) for one in faults["sentence"].head(_MOST_NOTED)]
    more = faults.height - len(notes)
    return notes + [Note(f"The size charts have {counted(more, 'more such fault')}.")] * bool(more)


def _of_chart(chart: SizeChart, shifts: Floats, precision: Floats, counts: Floats, least: float) -> Iterator[_Fault]:
    if not counts.any():
        return
    whole = float(np.average(shifts, weights=precision + 1e-12))
    is_off = abs(whole) > max(least, 2.5 / np.sqrt(precision.sum() + 1e-9))
    name = chart.name[0].upper() + chart.name[1:]
    if is_off:
        example = _fits(chart, int(counts.argmax()), shifts)
        yield (
            chart.name,
            chart.scope.style,
            None,
            whole,
            counts.sum(),
            f"{name}: people need {_sizes(whole)} than it says. {example}",
        )
    for step in np.flatnonzero(
        np.abs(shifts - whole * is_off) > np.maximum(least, 3 / np.sqrt(precision + 1e-9))
    ).tolist():
        if step > chart.steps[-1]:
            break
        label = _label(chart, step)
        said = f"{name}: people whom it puts in {label} need {_sizes(shifts[step])}. {_fits(chart, step, shifts)}"
        yield chart.name, chart.scope.style, label, shifts[step], counts[step], said


def _label(chart: SizeChart, step: int) -> str:
    return chart.labels[int(np.abs(chart.steps - step).argmin())]


def _fits(chart: SizeChart, step: int, shifts: Floats) -> str:
    garment = garment_of(chart.scope.category, chart.scope.style)
    measure = (*chart.deciding(garment), *chart.of_build, *chart.deciding(Garment()))[0]
    steps = np.arange(-1.0, STEPS + 1)
    edges = np.array([-0.5, 0.5]) + min(step, chart.steps[-1])
    true = np.interp(edges, np.maximum.accumulate(steps + np.pad(shifts, 1, "edge")), steps)
    said, found = (chart.lines[measure].value_at(one) - chart.ease(measure, garment) for one in (edges, true))
    unit = "kg" if measure == WEIGHT else "cm"
    return (
        f"For the {MEASURES[measure]}, {_label(chart, step)} fits about {found[0]:.0f}-{found[1]:.0f} {unit}, "
        f"and not {said[0]:.0f}-{said[1]:.0f}."
    )


def _sizes(shift: float) -> str:
    return f"{abs(shift):.1f} {'sizes' if abs(shift) >= 0.95 else 'of a size'} {'more' if shift > 0 else 'less'}"
