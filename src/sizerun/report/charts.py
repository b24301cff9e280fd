"""The report's charts, as Vega-Lite specifications. The page supplies their `rows`."""

from typing import Any

import altair as alt

_BLUE, _ORANGE, _INK = "#3b7dc4", "#e07b28", "#1d2733"
_ROWS = alt.NamedData("rows")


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


def curve_chart() -> dict[str, Any]:
    """Bars for the curve, whiskers for its interval, and a mark for the plain share of sales."""
    shown = {"share": "Curve", "low": "Low", "high": "High", "sales_share": "Share of sales"}
    base = alt.Chart(_ROWS).encode(
        x=alt.X("size:N", sort=None, title=None, axis=alt.Axis(labelAngle=0, labelOverlap="parity", labelSeparation=4)),
        tooltip=["size:N", *(alt.Tooltip(f"{field}:Q", title=title, format=".1%") for field, title in shown.items())],
    )
    bars = base.mark_bar(color=_BLUE, opacity=0.55).encode(
        y=alt.Y("share:Q", title=None, axis=alt.Axis(format="%", tickCount=4))
    )
    whiskers = base.mark_rule(color=_INK, strokeWidth=1.5).encode(y="low:Q", y2="high:Q")
    plain = base.mark_point(
        shape="diamond", filled=True, size=70, color=_ORANGE, opacity=1, stroke="white", strokeWidth=0.7, xOffset=9
    )
    return _finished(bars + whiskers + plain.encode(y="sales_share:Q"), 190)


def lean_chart() -> dict[str, Any]:
    base = alt.Chart(_ROWS).encode(
        y=alt.Y("store:N", sort=None, title=None),
        color=alt.when(alt.datum.lean > 0).then(alt.value(_BLUE)).otherwise(alt.value(_ORANGE)),
        tooltip=["store:N", alt.Tooltip("lean:Q", format="+.2f"), alt.Tooltip("units:Q", format=",")],
    )
    scale = alt.X(
        "low:Q",
        title="← sells smaller  ·  sizes from the chain  ·  sells larger →",
        axis=alt.Axis(format="+.1f", tickCount=7),
    )
    zero = alt.Chart(_ROWS).mark_rule(color="#8793a1").encode(x=alt.datum(0))
    points = base.mark_circle(size=70, opacity=1).encode(x="lean:Q")
    return _finished(base.mark_rule(strokeWidth=2).encode(x=scale, x2="high:Q") + points + zero, alt.Step(19))


def lost_chart() -> dict[str, Any]:
    chart = alt.Chart(_ROWS).mark_bar(color=_ORANGE)
    bars = chart.encode(
        y=alt.Y("name:N", sort=None, title=None, axis=alt.Axis(labelLimit=220)),
        x=alt.X("lost_units:Q", title="Units lost", axis=alt.Axis(tickCount=5)),
        tooltip=["name:N", alt.Tooltip("lost_units:Q", title="Units lost", format=",.0f")],
    )
    return _finished(bars, alt.Step(24))
