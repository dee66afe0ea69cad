"""The leaderboard and its charts. It reads recorded results, and runs no model."""

from typing import Any

import gradio as gr

from cricshot.reports.leaderboard import SPLITS, Board, recorded_boards
from cricshot.reports.results import Result
from cricshot.web import board_cards, board_figures
from cricshot.web.events import PRIVATE


def add_models_tab(tab: gr.Tab) -> None:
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

    def closer(result: Result) -> dict[Any, Any]:
        return {
            confusion: board_figures.confusion_figure(result),
            reliability: board_figures.reliability_figure(result),
            details: board_cards.details(result),
        }

    def show(data_id: str | None, inspected: str | None) -> dict[Any, Any]:
        boards = {board.id: board for board in recorded_boards()}
        if not boards:
            return {table: board_cards.NOTHING}
        board = boards.get(data_id or "") or next(iter(boards.values()))
        results = _by_title(board)
        title = inspected if inspected in results else next(iter(results))
        options = [(b.title, b.id) for b in boards.values()]
        return closer(results[title]) | {
            data: gr.update(choices=options, value=board.id, visible=len(boards) > 1),
            table: board_cards.leaderboard(board),
            speed: board_figures.speed_figure(board),
            model: gr.update(choices=list(results), value=title),
            methods: board_cards.methods(board),
        }

    outputs = [data, table, speed, model, confusion, reliability, details, methods]
    triggers = [tab.select, data.input, model.input]
    gr.on(
        triggers,
        show,
        [data, model],
        outputs,
        trigger_mode="always_last",
        show_progress="hidden",
        **PRIVATE,
    )


def _by_title(board: Board) -> dict[str, Result]:
    return {f"{result.title}, {SPLITS[result.split]}": result for result in board.results()}
