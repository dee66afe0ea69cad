"""Plotly figures of the angles through one or two strokes, aligned at contact."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from cricshot.arrays import Floats
from cricshot.technique.result import Curve, Technique
from cricshot.web.figures import GOLD, GREEN, styled

_COLOURS = {"A": GREEN, "B": "#8b5cf6"}


def angle_figure(name: str, strokes: Mapping[str, Technique]) -> go.Figure:
    figure = go.Figure()
    curves = {letter: t.curves[name] for letter, t in strokes.items() if name in t.curves}
    for letter, curve in curves.items():
        colour = _COLOURS[letter if len(strokes) > 1 else "A"]
        x, y = _band(curve)
        figure.add_scatter(
            x=x, y=y, mode="none", fill="toself", fillcolor=colour, opacity=0.2, hoverinfo="skip"
        )
        figure.add_scatter(
            x=curve.offsets_s.round(2).tolist(),
            y=_with_gaps(curve.degrees),
            mode="lines",
            line={
                "color": colour,
                "width": 3,
                "dash": "dash" if letter == "B" and len(strokes) > 1 else "solid",
            },
            hovertemplate=f"{f'{letter}: ' * (len(strokes) > 1)}%{{y:.0f}}°<extra></extra>",
        )
    if curves:
        figure.add_vline(0, line={"color": GOLD, "dash": "dot"}, layer="below")
    else:
        figure.add_annotation(
            text="The clip does not show it.", xref="paper", yref="paper", showarrow=False
        )
    figure.update_xaxes(
        tickvals=[-0.6, -0.3, 0, 0.3],
        ticktext=["-0.6 s", "-0.3 s", "contact", "0.3 s"],
        showgrid=False,
        visible=bool(curves),
    )
    figure.update_yaxes(ticksuffix="° ", rangemode="tozero", visible=bool(curves))
    heading = {"text": name, "x": 0.04, "font": {"size": 16}}
    return styled(figure, height=230).update_layout(title=heading, margin={"t": 40}, hovermode="x")


def _band(curve: Curve) -> tuple[list[float | None], list[float | None]]:
    """An outline round each unbroken stretch: out along one reading and back along the other."""
    known = np.flatnonzero(np.isfinite(curve.degrees))
    outline = [
        part
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        for part in (
            np.stack([curve.offsets_s, curve.readings.min(axis=0)])[:, run],
            np.stack([curve.offsets_s, curve.readings.max(axis=0)])[:, run[::-1]],
            np.full((2, 1), np.nan),
        )
    ]
    x, y = np.hstack(outline)
    return _with_gaps(x), _with_gaps(y)


def _with_gaps(values: Floats) -> list[float | None]:
    return [round(float(value), 2) if np.isfinite(value) else None for value in values]
