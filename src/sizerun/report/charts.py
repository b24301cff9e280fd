"""The report's charts, as Vega-Lite specifications. The page supplies their `rows`."""

from typing import Any

import altair as alt

_BLUE, _ORANGE, _GREY, _INK = "#3b7dc4", "#e07b28", "#8793a1", "#1d2733"
_ROWS = alt.NamedData("rows")
_PERCENT = alt.Axis(format="%", tickCount=5)
_LETTER_WIDTH, _AXIS_WIDTH = 8, 48  # pixels: of a letter in a label, and of the figures left of a plot


def _finished(chart: Any, height: int | alt.Step) -> dict[str, Any]:
    styled = (
        chart.properties(width="container", height=height)
        .configure(font="system-ui, sans-serif", background="transparent")
        .configure_view(stroke=None)
        .configure_axis(
            labelFontSize=12,
            gridColor="#e8ebef",
            domainColor="#c5ccd4",
            tickSize=0,
            labelPadding=6,
            titleFontWeight="normal",
        )
    )
    return {key: value for key, value in styled.to_dict(validate=False).items() if key != "$schema"}


def _rivals(field: str) -> alt.Color:
    """Ours in blue, and then those that it is compared with."""
    legend = alt.Legend(title=None, orient="bottom", labelFontSize=12, labelLimit=220, columns=2)
    return alt.Color(f"{field}:N", sort=None, scale=alt.Scale(range=[_BLUE, _ORANGE, _GREY]), legend=legend)


def _sizes_across() -> alt.X:
    """Every size keeps its label. The labels stand on end once one is wider than its bar, and shrink if they must."""
    # `width` shrinks as the chart is fitted into its container. Labels that turned only then would be cut off.
    plot = f"(containerSize()[0] ? containerSize()[0] - {_AXIS_WIDTH} : width)"
    room = f"max(1, {plot} / max(1, length(domain('x'))))"
    too_long = f"regexp('.{{' + ceil({room} / {_LETTER_WIDTH}) + '}}')"
    crowded = f"test({too_long}, join(domain('x'), '\\n'))"
    axis = alt.Axis(
        labelAngle=alt.expr(f"{crowded} ? 270 : 0"),
        labelAlign=alt.expr(f"{crowded} ? 'right' : 'center'"),
        labelBaseline=alt.expr(f"{crowded} ? 'middle' : 'top'"),
        labelFontSize=alt.expr(f"clamp({room}, 7, 12)"),
        labelOverlap=False,
        labelLimit=110,
    )
    return alt.X("size:N", sort=None, title=None, axis=axis)


def curve_chart() -> dict[str, Any]:
    """Bars for the curve, whiskers for its interval, and a mark for the plain share of sales."""
    shown = {"share": "Curve", "low": "Low", "high": "High", "sales_share": "Share of sales"}
    base = alt.Chart(_ROWS).encode(
        x=_sizes_across(),
        tooltip=["size:N", *(alt.Tooltip(f"{field}:Q", title=title, format=".1%") for field, title in shown.items())],
    )
    bars = base.mark_bar(color=_BLUE, opacity=0.55).encode(
        y=alt.Y("share:Q", title=None, axis=alt.Axis(format="%", tickCount=4))
    )
    whiskers = base.mark_rule(color=_INK, strokeWidth=1.5).encode(y="low:Q", y2="high:Q")
    plain = base.mark_point(
        shape="diamond", filled=True, size=110, color=_ORANGE, opacity=1, stroke="white", strokeWidth=0.7
    )
    # The whisker comes last, as a short one would vanish behind the mark.
    return _finished(bars + plain.encode(y="sales_share:Q") + whiskers, 190)


def interval_chart(name: str, value: str, count: str, axis: str, form: str = "+.1f") -> dict[str, Any]:
    """Figures on either side of zero, each with its interval from the column `low` to the column `high`.

    Args:
        name: The column that names each row.
        value: The column of the figures.
        count: The column that says how much each rests on.
        axis: The title of the figures' axis.
        form: Its number format.
    """
    base = alt.Chart(_ROWS).encode(
        y=alt.Y(f"{name}:N", sort=None, title=None),
        color=alt.when(alt.datum[value] > 0).then(alt.value(_BLUE)).otherwise(alt.value(_ORANGE)),
        tooltip=[f"{name}:N", alt.Tooltip(f"{value}:Q", format="+.2f"), alt.Tooltip(f"{count}:Q", format=",")],
    )
    scale = alt.X("low:Q", title=axis, axis=alt.Axis(format=form, tickCount=7))
    zero = alt.Chart(_ROWS).mark_rule(color=_GREY).encode(x=alt.datum(0))
    points = base.mark_circle(size=70, opacity=1).encode(x=f"{value}:Q")
    return _finished(base.mark_rule(strokeWidth=2).encode(x=scale, x2="high:Q") + points + zero, alt.Step(19))


def bar_chart(figure: str, title: str) -> dict[str, Any]:
    """A bar for each `name`, as long as the column `figure`, which has a `title`."""
    chart = alt.Chart(_ROWS).mark_bar(color=_ORANGE)
    bars = chart.encode(
        y=alt.Y("name:N", sort=None, title=None, axis=alt.Axis(labelLimit=220)),
        x=alt.X(f"{figure}:Q", title=title, axis=alt.Axis(tickCount=5, tickMinStep=1)),
        tooltip=["name:N", alt.Tooltip(f"{figure}:Q", title=title, format=",.0f")],
    )
    return _finished(bars, alt.Step(24))


def coverage_chart() -> dict[str, Any]:
    lines = (
        alt.Chart(_ROWS)
        .mark_line(strokeWidth=2.5)
        .encode(
            x=alt.X("coverage:Q", title="Coverage", axis=_PERCENT),
            y=alt.Y("accuracy:Q", title="Accuracy", axis=_PERCENT, scale=alt.Scale(zero=False)),
            color=_rivals("method"),
            tooltip=["method:N", alt.Tooltip("coverage:Q", format=".0%"), alt.Tooltip("accuracy:Q", format=".1%")],
        )
    )
    return _finished(lines, 290)


def promise_chart() -> dict[str, Any]:
    """Accuracy against coverage, with a dot on the row that is `chosen`."""
    base = alt.Chart(_ROWS).encode(
        x=alt.X("coverage:Q", title="Shoppers who get a size", axis=_PERCENT, scale=alt.Scale(domain=[0, 1])),
        y=alt.Y("accuracy:Q", title="Advice that is right", axis=_PERCENT, scale=alt.Scale(zero=False)),
        tooltip=[alt.Tooltip("coverage:Q", format=".0%"), alt.Tooltip("accuracy:Q", format=".1%")],
    )
    dot = base.mark_circle(size=220, color=_ORANGE, opacity=1).transform_filter(alt.datum.chosen)
    return _finished(base.mark_line(strokeWidth=2.5, color=_BLUE).transform_filter(~alt.datum.chosen) + dot, 260)


def calibration_chart() -> dict[str, Any]:
    diagonal = alt.Chart(alt.InlineData([{"at": 0}, {"at": 1}])).mark_line(color=_GREY, strokeDash=[4, 4])
    points = (
        alt.Chart(_ROWS)
        .mark_circle(color=_BLUE, opacity=0.85)
        .encode(
            x=alt.X("probability:Q", title="Stated probability", axis=_PERCENT),
            y=alt.Y("accuracy:Q", title="Accuracy", axis=_PERCENT),
            size=alt.Size("purchases:Q", legend=None, scale=alt.Scale(range=[15, 300])),
            tooltip=[*(alt.Tooltip(f"{name}:Q", format=".1%") for name in ("probability", "accuracy")), "purchases:Q"],
        )
    )
    return _finished(diagonal.encode(x="at:Q", y="at:Q") + points, 230)


def search_chart() -> dict[str, Any]:
    base = alt.Chart(_ROWS).encode(
        x=alt.X("fit:Q", title="Fit", axis=alt.Axis(tickMinStep=1), scale=alt.Scale(nice=False))
    )
    dots = base.mark_circle(size=60, color=_BLUE, opacity=0.7).encode(
        y=alt.Y("metric:Q", title="Metric", scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=5)),
        tooltip=["fit:Q", alt.Tooltip("metric:Q", format=".4~g"), alt.Tooltip("effective_share:Q", format=".0%")],
    )
    best = base.mark_line(color=_ORANGE, interpolate="step-after").encode(y="best:Q")
    return _finished(base.mark_line(color=_GREY, strokeDash=[4, 4]).encode(y="uniform:Q") + best + dots, 260)


def kinds_chart() -> dict[str, Any]:
    bars = alt.Chart(_ROWS).mark_bar()
    chart = bars.encode(
        y=alt.Y("kind:N", sort=None, title=None, axis=alt.Axis(labelLimit=200)),
        x=alt.X("weight:Q", title="Weight", scale=alt.Scale(type="log", base=2), axis=alt.Axis(format="~g")),
        x2=alt.datum(1),
        color=alt.when(alt.datum.weight > 1).then(alt.value(_BLUE)).otherwise(alt.value(_ORANGE)),
        tooltip=["kind:N", alt.Tooltip("weight:Q", format=".2f"), alt.Tooltip("examples:Q", format=",")],
    )
    return _finished(chart, alt.Step(24))


def learning_chart(figure: str, form: str) -> dict[str, Any]:
    """The column `figure` against the number of dialogs. `form` is its number format."""
    lines = alt.Chart(_ROWS).mark_line(point=True)
    chart = lines.encode(
        x=alt.X("dialogs:Q", title="Dialogs", axis=alt.Axis(tickCount=5)),
        y=alt.Y(f"{figure}:Q", title=None, axis=alt.Axis(format=form, tickCount=5), scale=alt.Scale(zero=False)),
        color=_rivals("method"),
        tooltip=["method:N", "dialogs:Q", alt.Tooltip(f"{figure}:Q", format=".3~f")],
    )
    return _finished(chart, 190)


def buy_chart() -> dict[str, Any]:
    chart = alt.Chart(_ROWS).mark_bar()
    bars = chart.encode(
        x=_sizes_across(),
        xOffset=alt.XOffset("buy:N", sort=None),
        y=alt.Y("units:Q", title=None, axis=alt.Axis(tickCount=4)),
        color=_rivals("buy"),
        tooltip=["buy:N", "size:N", alt.Tooltip("units:Q", format=",")],
    )
    return _finished(bars, 180)
