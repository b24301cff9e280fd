"""The report's part on the size advisor's test."""

from typing import TYPE_CHECKING, Any

from sizerun.report import charts

if TYPE_CHECKING:
    from sizerun.advisor import Evaluation

MOST_GROUPS = 25


def contents(evaluation: "Evaluation") -> dict[str, Any]:
    """What the template shows of an `evaluation`."""
    groups = evaluation.groups.partition_by("by", as_dict=True, include_key=False)
    return {
        "since": evaluation.since,
        "count": evaluation.purchases.height,
        "target": evaluation.target,
        "methods": evaluation.methods.to_dicts(),
        "metrics": evaluation.metrics.to_dicts(),
        "decisions": evaluation.decisions.to_dicts(),
        "sets": evaluation.sets,
        "calibration_error": evaluation.calibration_error,
        "groups": {by: table.rows() for (by,), table in groups.items()},
        "most_groups": MOST_GROUPS,
        "notes": evaluation.notes,
        "data": {
            "charts": {"coverage": charts.coverage_chart(), "calibration": charts.calibration_chart()},
            "rows": {"curve": evaluation.curve.to_dicts(), "calibration": evaluation.calibration.to_dicts()},
        },
    }
