"""The leaderboard and its charts. It reads recorded results, and runs no model."""

from typing import Any

import gradio as gr

from cricshot.reports.leaderboard import SPLITS, Board, recorded_boards
from cricshot.reports.results import Result
from cricshot.web import board_cards, board_figures
from cricshot.web.events import PRIVATE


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
            return {table: board_cards.NOTHING}
        board = found.get(data_id or "") or next(iter(found.values()))
        options = {b.id: b.title for b in found.values()}
        titles = {title: title for title in _by_title(board)}
        return {
            data: _offer(options, data_id) | {"visible": len(found) > 1},
            table: board_cards.leaderboard(board),
            speed: board_figures.speed_figure(board),
            model: _offer(titles, chosen),
            methods: board_cards.methods(board),
        }

    def closer(data_id: str, title: str) -> dict[Any, Any]:
        board = boards().get(data_id)
        result = _by_title(board).get(title) if board else None
        if result is None:
            return {details: gr.skip()}
        return {
            confusion: board_figures.confusion_figure(result),
            reliability: board_figures.reliability_figure(result),
            details: board_cards.details(result),
        }

    close = [confusion, reliability, details]
    quiet: dict[str, Any] = {"trigger_mode": "always_last", "show_progress": "hidden"} | PRIVATE
    asked, inputs = [tab.select, data.change], [data, model]
    gr.on(asked, show, inputs, [data, table, speed, model, methods], **quiet)
    gr.on([*asked, model.change], closer, inputs, close, **quiet)


def _offer(names: dict[str, str], chosen: str | None) -> dict[str, Any]:
    """A menu's new choices. One that is still on offer is left alone, as it may be changing."""
    update = gr.update(choices=[(name, value) for value, name in names.items()])
    return update if chosen in names else update | {"value": next(iter(names))}


def _by_title(board: Board) -> dict[str, Result]:
    return {f"{result.title}, {SPLITS[result.split]}": result for result in board.results()}
