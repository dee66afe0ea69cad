"""Plotly figures of recorded results."""

import math
from html import escape

import plotly.graph_objects as go

from cricshot.models.registry import OURS
from cricshot.reports.leaderboard import SPLITS, Board
from cricshot.reports.results import Result
from cricshot.shots import title
from cricshot.web.figures import GREEN, GREY, styled

_BLUE = "#3b82f6"
_SIDES = ("middle right", "middle left", "top center", "bottom center")


def speed_figure(board: Board) -> go.Figure:
    """One split only, since the others' accuracies do not compare with it."""
    results = board.results()
    split = results[0].split
    results = [result for result in results if result.split == split]
    seconds = [max(result.timing.seconds, 1e-3) for result in results]
    scores = [result.scores.overall for result in results]
    accuracies = [score.accuracy for score in scores]
    figure = go.Figure(
        go.Scatter(
            x=seconds,
            y=accuracies,
            mode="markers+text",
            text=[escape(result.title) for result in results],
            textposition=_clear_sides(seconds, accuracies),
            textfont={"size": 13},
            customdata=[escape(result.timing.hardware) for result in results],
            cliponaxis=False,
            marker={
                "size": 13,
                "color": [GREEN if r.architecture == OURS.name else _BLUE for r in results],
            },
            error_y={
                "array": [score.interval[1] - score.accuracy for score in scores],
                "arrayminus": [score.accuracy - score.interval[0] for score in scores],
                "color": "rgba(148, 163, 184, 0.45)",
                "thickness": 1,
                "width": 0,
            },
            hovertemplate="%{text}: %{y:.1%} in %{x:.2f} s (%{customdata})<extra></extra>",
        )
    )
    reach = [math.log10(min(seconds)) - 0.25, math.log10(max(seconds)) + 0.35]
    ticks = [step * 10.0**power for power in range(-3, 3) for step in (1, 2, 5)]
    figure.update_xaxes(
        type="log", range=reach, tickvals=ticks, title="seconds a clip", showgrid=False
    )
    figure.update_yaxes(tickformat=".0%", ticksuffix=" ", title=f"accuracy, {SPLITS[split]}")
    return styled(figure, height=440)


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
            colorscale=[[0, "#f1f5f9"], [0.5, "#34d399"], [1, "#065f46"]],
            zmin=0,
            zmax=1,
            xgap=2,
            ygap=2,
            showscale=False,
            hovertemplate="%{y}, answered %{x}: %{z:.0%}<extra></extra>",
        )
    )
    figure.update_xaxes(type="category", title="its answer", tickangle=-40, showgrid=False)
    figure.update_yaxes(type="category", autorange="reversed", ticksuffix=" ", showgrid=False)
    return styled(figure, height=460)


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


def _clear_sides(seconds: list[float], accuracies: list[float]) -> list[str]:
    """For each point, the side on which its name is furthest from the other points and names."""
    # In names' widths and heights, roughly.
    across = max(math.log10(max(seconds) / min(seconds)) + 0.6, 1) / 8
    down = max(max(accuracies) - min(accuracies), 0.2) / 16
    points = [(math.log10(s) / across, a / down) for s, a in zip(seconds, accuracies, strict=True)]
    shifts = dict(zip(_SIDES, ((0.6, 0), (-0.6, 0), (0, 1), (0, -1)), strict=True))
    names: list[tuple[float, float]] = []
    sides = []
    for x, y in points:

        def room(side: str, x: float = x, y: float = y) -> float:
            a, b = x + shifts[side][0], y + shifts[side][1]
            gaps = [max(abs(a - c), abs(b - d)) for c, d in names]
            gaps += [max(2 * abs(a - c), abs(b - d)) for c, d in points if (c, d) != (x, y)]
            return min([1.0, *gaps])

        sides.append(max(_SIDES, key=room))
        names.append((x + shifts[sides[-1]][0], y + shifts[sides[-1]][1]))
    return sides
