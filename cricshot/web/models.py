"""The Models tab: the leaderboard and its charts. It reads recorded results, and runs no model."""

import math
from collections.abc import Iterable, Sequence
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
from cricshot.web.rendering import GREEN, GREY, styled
from cricshot.web.serving.page import PRIVATE


def add_models_tab(tab: gr.Tab, private: bool) -> None:
    """This machine's own results are shown only on a `private` page."""
    data = gr.Dropdown(label="Clips", filterable=False, interactive=True, visible=False)
    table = gr.HTML(elem_id="leaderboard")
    gr.HTML('<h3 class="section">Accuracy against speed</h3>')
    speed = gr.Plot(show_label=False, elem_id="speed")
    model = gr.Dropdown(
        label="A closer look at", filterable=False, interactive=True, elem_id="inspected"
    )
    with gr.Row():
        with gr.Column(scale=3, min_width=320):
            gr.HTML('<h3 class="section">What it confuses</h3>')
            confusion = gr.Plot(show_label=False, elem_id="confusion")
        with gr.Column(scale=2, min_width=300):
            gr.HTML('<h3 class="section">Is it as right as it is sure?</h3>')
            reliability = gr.Plot(show_label=False, elem_id="reliability")
    details = gr.HTML(elem_id="details")
    methods = gr.HTML(elem_id="methods")

    def boards() -> dict[str, Board]:
        return {board.id: board for board in recorded_boards(shipped_only=not private)}

    def show(data_id: str | None, chosen: str | None) -> dict[Any, Any]:
        found = boards()
        if not found:
            return {table: NOTHING}
        board = found.get(data_id or "") or next(iter(found.values()))
        options = {b.id: b.title for b in found.values()}
        titles = {title: title for title in _by_title(board)}
        return {
            data: _offer(options, data_id) | {"visible": len(found) > 1},
            table: leaderboard(board),
            speed: speed_figure(board),
            model: _offer(titles, chosen),
            methods: methods_card(board),
        }

    def inspect(data_id: str, title: str) -> dict[Any, Any]:
        board = boards().get(data_id)
        result = _by_title(board).get(title) if board else None
        if result is None:
            return {details: gr.skip()}
        return {
            confusion: confusion_figure(result),
            reliability: reliability_figure(result),
            details: details_card(result),
        }

    close = [confusion, reliability, details]
    quiet: dict[str, Any] = {"trigger_mode": "always_last", "show_progress": "hidden"} | PRIVATE
    asked, inputs = [tab.select, data.change], [data, model]
    gr.on(asked, show, inputs, [data, table, speed, model, methods], **quiet)
    gr.on([*asked, model.change], inspect, inputs, close, **quiet)


def _offer(names: dict[str, str], chosen: str | None) -> dict[str, Any]:
    """A menu's new choices. One that is still on offer is left alone, as it may be changing."""
    update = gr.update(choices=[(name, value) for value, name in names.items()])
    return update if chosen in names else update | {"value": next(iter(names))}


def _by_title(board: Board) -> dict[str, Result]:
    return {f"{result.title}, {SPLITS[result.split]}": result for result in board.results()}


NOTHING = "<p>No results are recorded. <code>cricshot evaluate</code> records them.</p>"


def leaderboard(board: Board) -> str:
    header, lines = board.figures()
    rows = []
    for row, (name, first, *rest) in zip(board.rows, lines, strict=True):
        main = row.main
        bar = f'<meter value="{main.scores.overall.accuracy}"></meter>' if main and first else ""
        rows.append(f"""
        <tr class="{"" if main else "untrained"}">
          <th scope="row">{escape(name)}<small>{escape(row.architecture.summary)}</small></th>
          <td>{escape(first)}{bar}</td>{_cells(rest)}
        </tr>""")
    return f"""
    <h2>{escape(board.title)}</h2>
    <p class="quiet">Every model is scored on clips that it never saw. Grouped folds try to keep
    each match on one side, and some leak; random folds do not try, so a model can pass by knowing
    the ground. Brackets hold 95% intervals. ECE is how far confidence is from accuracy, and lower
    is better. Times run from the file to the answer and its evidence.
    <b>{escape(" ".join(board.notes))}</b></p>
    {_table(header, rows, "board")}"""


def methods_card(board: Board) -> str:
    return f'<h3 class="section">How each was trained</h3>{_plain(*board.methods(), "prose-cells")}'


def details_card(result: Result) -> str:
    model, timing = find_architecture(result.architecture), result.timing
    lines = [
        f"Design: {model.paper or 'our own'}. Timed from file to evidence on "
        f"{timing.clips} clips ({timing.hardware}).",
        *side_task_lines(result),
    ]
    header, by_label = label_rows(result.scores)
    return f"""
    <div class="pair">
      {_plain(header, [(title(str(label)), *rest) for label, *rest in by_label])}
      <div>{_plain(*source_rows(result.scores))}<p class="quiet">{escape(" ".join(lines))}</p></div>
    </div>"""


def _plain(header: Sequence[str], lines: Iterable[Sequence[object]], kind: str = "") -> str:
    rows = [f'<tr><th scope="row">{escape(str(a))}</th>{_cells(rest)}</tr>' for a, *rest in lines]
    return _table(header, rows, kind)


def _table(header: Sequence[str], rows: Iterable[str], kind: str) -> str:
    titles = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    return f"""
    <div class="scores {kind}" tabindex="0">
      <table><thead><tr>{titles}</tr></thead><tbody>{"".join(rows)}</tbody></table>
    </div>"""


def _cells(values: Iterable[object]) -> str:
    return "".join(f"<td>{escape(str(value))}</td>" for value in values)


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
    figure.update_xaxes(
        type="log", range=extent, tickvals=ticks, title="seconds a clip", showgrid=False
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
