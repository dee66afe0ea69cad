"""Plotly figures of recorded results."""

import math
from html import escape
from itertools import cycle

import plotly.graph_objects as go

from cricshot.models.registry import OURS
from cricshot.reports.leaderboard import SPLITS, Board
from cricshot.reports.results import Result
from cricshot.shots import title
from cricshot.web.figures import GREEN, GREY, styled

_COLOURS = ("#3b82f6", "#f59e0b", "#ec4899", "#8b5cf6", "#0ea5e9")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")
"""One more than the colours, so that thirty models each have a pair of their own."""


def speed_figure(board: Board) -> go.Figure:
    """One split only, since the others' accuracies do not compare with it."""
    results = board.results()
    split = results[0].split
    results = [result for result in results if result.split == split]
    seconds = [max(result.timing.seconds, 1e-3) for result in results]
    figure, looks = go.Figure(), zip(cycle(_COLOURS), cycle(_SYMBOLS), strict=False)
    for result, time_s in zip(results, seconds, strict=True):
        score, ours = result.scores.overall, result.architecture == OURS.name
        colour, symbol = (GREEN, "star") if ours else next(looks)
        figure.add_scatter(
            x=[time_s],
            y=[score.accuracy],
            name=escape(result.title),
            mode="markers",
            customdata=[[escape(result.title), escape(result.timing.hardware)]],
            marker={"size": 17 if ours else 11, "color": colour, "symbol": symbol},
            error_y={
                "array": [score.interval[1] - score.accuracy],
                "arrayminus": [score.accuracy - score.interval[0]],
                "color": "rgba(148, 163, 184, 0.6)",
                "thickness": 1,
                "width": 0,
            },
            hovertemplate=(
                "%{customdata[0]}: %{y:.1%} in %{x:.2f} s (%{customdata[1]})<extra></extra>"
            ),
        )
    reach = [math.log10(min(seconds)) - 0.1, math.log10(max(seconds)) + 0.1]
    ticks = [step * 10.0**power for power in range(-3, 3) for step in (1, 2, 5)]
    figure.update_xaxes(
        type="log", range=reach, tickvals=ticks, title="seconds a clip", showgrid=False
    )
    figure.update_yaxes(tickformat=".0%", ticksuffix=" ", title=f"accuracy, {SPLITS[split]}")
    # Names beside the points would overlap, and leave a phone's screen.
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    return styled(figure, height=520).update_layout(
        showlegend=True, legend=legend | {"font": {"size": 12}, "maxheight": 0.5}
    )


def confusion_figure(result: Result) -> go.Figure:
    """Counts, shaded by their share of the true label's clips."""
    table = result.scores.confusion
    answers = [*table, *sorted({answer for row in table.values() for answer in row} - {*table})]
    counts = [[row.get(answer, 0) for answer in answers] for row in table.values()]
    figure = go.Figure(
        go.Heatmap(
            z=[[count / sum(row) for count in row] for row in counts],
            x=[escape(title(name)) for name in answers],
            y=[escape(title(name)) for name in table],
            text=[[str(count or "") for count in row] for row in counts],
            texttemplate="%{text}",
            textfont={"size": 12},
            # See-through, so that the page's own colour of text reads on every cell.
            colorscale=[
                [0, "rgba(148, 163, 184, 0.1)"],
                [0.02, "rgba(16, 185, 129, 0.15)"],
                [1, "rgba(16, 185, 129, 0.62)"],
            ],
            zmin=0,
            zmax=1,
            xgap=2,
            ygap=2,
            showscale=False,
            hovertemplate="%{y}, answered %{x}: %{z:.0%}<extra></extra>",
        )
    )
    figure.update_xaxes(type="category", title="its answer", tickangle=-90, showgrid=False)
    figure.update_yaxes(type="category", autorange="reversed", ticksuffix=" ", showgrid=False)
    return styled(figure, height=460).update_layout(font_size=13, margin={"l": 0, "r": 4})


def reliability_figure(result: Result) -> go.Figure:
    bins = result.scores.reliability
    most = max((b.clips for b in bins), default=1)
    figure = go.Figure(
        go.Scatter(
            x=[b.confidence for b in bins],
            y=[b.accuracy for b in bins],
            customdata=[b.clips for b in bins],
            mode="markers",
            cliponaxis=False,
            marker={"color": GREEN, "size": [6 + 26 * (b.clips / most) ** 0.5 for b in bins]},
            hovertemplate="%{customdata} clips, %{x:.0%} sure, %{y:.0%} right<extra></extra>",
        )
    )
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": GREY, "dash": "dot"})
    figure.update_xaxes(range=[0, 1.05], tickformat=".0%", title="how sure", showgrid=False)
    figure.update_yaxes(range=[0, 1.05], tickformat=".0%", ticksuffix=" ", title="how often right")
    return styled(figure, height=460)
