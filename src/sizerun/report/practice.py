"""The report's part on the assistant's dialogs with simulated shoppers."""

from typing import TYPE_CHECKING, Any

from sizerun.report import charts

if TYPE_CHECKING:
    from sizerun.assistant.simulation.practice import Practice

_FIGURES = {"success": "Success", "average_precision": "Average precision, new values", "reward": "Reward"}


def contents(practice: "Practice") -> dict[str, Any]:
    """What the template shows of some `practice`."""
    phases = {phase: rows for (phase,), rows in practice.curves.partition_by("phase", as_dict=True).items()}
    return {
        "methods": practice.methods.to_dicts(),
        "phases": list(phases),
        "figures": {name: title for name, title in _FIGURES.items() if practice.curves[name].count()},
        "notes": practice.notes,
        "data": {
            "charts": {name: charts.learning_chart(name, ".1f" if name == "reward" else "%") for name in _FIGURES},
            "rows": {phase: rows.to_dicts() for phase, rows in phases.items()},
        },
    }
