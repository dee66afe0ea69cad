"""The Models tab: the leaderboard and its charts. It reads recorded results, and runs no model."""

import math
from html import escape
from itertools import cycle
from typing import Any

import gradio as gr
import plotly.graph_objects as go

from cricshot.evaluation.results import SPLITS, Board, Result, recorded_boards
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.registry import find_architecture
from cricshot.reports.scores import label_rows, side_task_lines, source_rows
from cricshot.shots import title
from cricshot.templating import Template
from cricshot.web.rendering import GREEN, GREY, ROWS, menu, new_figure, plot
from cricshot.web.serving.page import LATEST, PAGE, TEMPLATES, Values

TABLES = Template(
    TEMPLATES / "models.html",
    find_architecture=find_architecture,
    label_rows=label_rows,
    side_task_lines=side_task_lines,
    source_rows=source_rows,
)
_COLOURS = ("#3b82f6", "#f59e0b", "#ec4899", "#8b5cf6", "#0ea5e9")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")
"""One more than the colours, so that thirty models each have a pair of their own."""


def add_models_tab(tab: gr.Tab, private: bool) -> None:
    """Lay the tab out and wire it. Only a `private` page shows this machine's own results."""
    data = menu(label="Clips", visible=False)
    table = gr.HTML(elem_id="leaderboard")
    gr.HTML(PAGE.heading("Accuracy against speed"))
    speed = plot(elem_id="speed")
    model = menu(label="A closer look at", elem_id="inspected")
    with gr.Row():
        with gr.Column(scale=3, min_width=320):
            gr.HTML(PAGE.heading("What it confuses"))
            confusion = plot(elem_id="confusion")
        with gr.Column(scale=2, min_width=300):
            gr.HTML(PAGE.heading("Is it as right as it is sure?"))
            reliability = plot(elem_id="reliability")
    details = gr.HTML(elem_id="details")
    methods = gr.HTML(elem_id="methods")

    def boards() -> dict[str, Board]:
        return {board.id: board for board in recorded_boards(shipped_only=not private)}

    def show(data_id: str | None, chosen: str | None) -> Values:
        found = boards()
        if not found:
            return {table: TABLES.no_results()}
        board = found.get(data_id or "") or next(iter(found.values()))
        options = {b.id: b.title for b in found.values()}
        return {
            data: _offer(options, data_id) | {"visible": len(found) > 1},
            table: TABLES.leaderboard(board),
            speed: speed_figure(board),
            model: _offer({title: title for title in _by_title(board)}, chosen),
            methods: TABLES.methods(board),
        }

    def inspect(data_id: str, title: str) -> Values:
        board = boards().get(data_id)
        result = _by_title(board).get(title) if board else None
        if result is None:
            return {details: gr.skip()}
        return {
            confusion: confusion_figure(result),
            reliability: reliability_figure(result),
            details: TABLES.details(result),
        }

    asked, inputs = [tab.select, data.change], [data, model]
    gr.on(asked, show, inputs, [data, table, speed, model, methods], **LATEST)
    gr.on([*asked, model.change], inspect, inputs, [confusion, reliability, details], **LATEST)


def _offer(names: dict[str, str], chosen: str | None) -> dict[str, Any]:
    """A menu's new choices. One that is still on offer is left alone, as it may be changing."""
    update = gr.update(choices=[(name, value) for value, name in names.items()])
    return update if chosen in names else update | {"value": next(iter(names))}


def _by_title(board: Board) -> dict[str, Result]:
    return {f"{result.title}, {SPLITS[result.split]}": result for result in board.results()}


def speed_figure(board: Board) -> go.Figure:
    """Accuracy against time, for one split only, since the others' accuracies do not compare."""
    results = board.results()
    split = results[0].split
    results = [result for result in results if result.split == split]
    seconds = [max(result.timing.seconds, 1e-3) for result in results]
    figure, looks = new_figure(height=520), zip(cycle(_COLOURS), cycle(_SYMBOLS), strict=False)
    for result, time_s in zip(results, seconds, strict=True):
        score, ours = result.scores.overall, result.architecture == DEFAULT_MODEL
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
    extent = [math.log10(min(seconds)) - 0.1, math.log10(max(seconds)) + 0.1]
    ticks = [step * 10.0**power for power in range(-3, 3) for step in (1, 2, 5)]
    figure.update_xaxes(type="log", range=extent, tickvals=ticks, title="seconds a clip")
    figure.update_yaxes(tickformat=".0%", title=f"accuracy, {SPLITS[split]}")
    # Names beside the points would overlap, and leave a phone's screen.
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "maxheight": 0.5}
    return figure.update_layout(showlegend=True, legend=legend, legend_font_size=12)


def confusion_figure(result: Result) -> go.Figure:
    """The confusion matrix's counts, shaded by their share of the true label's clips."""
    table = result.scores.confusion
    answers = [*table, *sorted({answer for row in table.values() for answer in row} - {*table})]
    counts = [[row.get(answer, 0) for answer in answers] for row in table.values()]
    figure = new_figure(height=460).add_heatmap(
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
    figure.update_xaxes(type="category", title="its answer", tickangle=-90)
    figure.update_yaxes(**ROWS)
    return figure.update_layout(font_size=13, margin={"l": 0, "r": 4})


def reliability_figure(result: Result) -> go.Figure:
    """Accuracy against confidence, with each bin's area by its number of clips."""
    bins = result.scores.reliability
    most = max((b.clips for b in bins), default=1)
    figure = new_figure(height=460).add_scatter(
        x=[b.confidence for b in bins],
        y=[b.accuracy for b in bins],
        customdata=[b.clips for b in bins],
        mode="markers",
        cliponaxis=False,
        marker={"color": GREEN, "size": [6 + 26 * (b.clips / most) ** 0.5 for b in bins]},
        hovertemplate="%{customdata} clips, %{x:.0%} sure, %{y:.0%} right<extra></extra>",
    )
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": GREY, "dash": "dot"})
    figure.update_xaxes(range=[0, 1.05], tickformat=".0%", title="how sure")
    return figure.update_yaxes(range=[0, 1.05], tickformat=".0%", title="how often right")
