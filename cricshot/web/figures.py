"""Plotly figures of an analysis, readable on light and dark pages."""

from html import escape

import numpy as np
import plotly.graph_objects as go

from cricshot.analysis import Analysis
from cricshot.explain.overlay import contact_index, key_indices
from cricshot.shots import title
from cricshot.wording import percent

GREEN, GOLD, GREY = "#10b981", "#f59e0b", "#94a3b8"
_TEXT, _GRID = "#7b8799", "rgba(148, 163, 184, 0.2)"


def probability_figure(analysis: Analysis, explained: str) -> go.Figure:
    """Every shot's probability. The shot whose Grad-CAM is on show is picked out."""
    names, values = list(analysis.probabilities), list(analysis.probabilities.values())
    colours = [GREEN if n == analysis.shot else GOLD if n == explained else GREY for n in names]
    figure = go.Figure(
        go.Bar(
            x=values,
            y=[escape(title(name)) for name in names],
            orientation="h",
            marker={"color": colours, "cornerradius": 4},
            text=[percent(value) for value in values],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="%{y}: %{x:.1%}<extra></extra>",
        )
    )
    figure.update_xaxes(range=[0, 1.2], visible=False)
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False, ticksuffix="  ")
    return styled(figure, height=28 * len(names) + 24)


def attention_figure(analysis: Analysis, span_s: tuple[float, float] | None = None) -> go.Figure:
    """Each frame's share, at its time, with key frames numbered and any stroke marked.

    Given the whole clip as `span_s`, two models' charts line up.
    """
    evidence, stroke = analysis.evidence, analysis.stroke
    assert evidence
    frames, contact, keys = (
        range(len(evidence.times)),
        contact_index(analysis),
        key_indices(analysis),
    )
    figure = go.Figure(
        go.Bar(
            x=evidence.times.tolist(),
            y=evidence.attention.tolist(),
            width=0.7 * float(np.diff(np.unique(evidence.times)).min(initial=0.1)),
            marker={
                "color": [GOLD if i == contact else GREEN if i in keys else GREY for i in frames],
                "cornerradius": 4,
            },
            text=[str(i + 1) if i in keys else "" for i in frames],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="At %{x:.2f} s: %{y:.0%}<extra></extra>",
        )
    )
    if stroke:
        figure.add_vrect(stroke.start_s, stroke.end_s, fillcolor=GREEN, opacity=0.09, line_width=0)
        figure.add_vline(stroke.contact_s, line={"color": GOLD, "dash": "dot"}, layer="below")
        figure.add_annotation(
            x=stroke.contact_s, y=1, yref="paper", yanchor="bottom", text="contact", showarrow=False
        )
    reach = None if span_s is None else [span_s[0] - 0.05, span_s[1] + 0.02]
    figure.update_xaxes(ticksuffix=" s", tickformat=".1f", showgrid=False, range=reach)
    figure.update_yaxes(
        tickformat=".0%", ticksuffix=" ", range=[0, float(evidence.attention.max()) * 1.3]
    )
    # Plotly would shrink each number to its bar's width.
    figure.update_layout(uniformtext={"minsize": 11, "mode": "show"})
    return styled(figure, height=230).update_layout(margin={"t": 26})


def styled(figure: go.Figure, height: int) -> go.Figure:
    """The pages' common look. On a page, style.css gives the text the theme's own colour."""
    figure.update_xaxes(fixedrange=True, automargin=True, zeroline=False, ticklabelstandoff=5)
    figure.update_yaxes(fixedrange=True, automargin=True, zeroline=False, gridcolor=_GRID)
    return figure.update_layout(
        template="none",
        height=height,
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 15, "color": _TEXT},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        showlegend=False,
    )
