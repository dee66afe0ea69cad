"""Two models side by side on one clip."""

from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.video.limits import MAX_DURATION_S
from cricshot.web import cards, figures
from cricshot.web.choices import LIVE, Choices
from cricshot.web.events import PRIVATE, Updates, replay_file
from cricshot.web.examples import Examples
from cricshot.web.picker import Picker
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.turns import Turns
from cricshot.web.troubles import failure
from cricshot.web.visit import NEWEST

_RIVAL = "efficientnet-gru"
"""The strongest published model, which the second side starts on."""


class _Side:
    def __init__(self, choices: Choices, name: str, first: bool) -> None:
        self._choices, self._first = choices, first
        with gr.Column(min_width=320, elem_id=f"side-{name.lower()}"):
            self.model = gr.Dropdown(
                label=f"Model {name}", filterable=False, interactive=True, **self.offer()
            )
            self.card = gr.HTML(cards.COMPARE_WELCOME if first else "")
            with gr.Column(elem_classes="evidence"):
                self.replay = gr.Video(
                    show_label=False, autoplay=True, loop=True, interactive=False, height=340
                )
                self.strip = gr.HTML()
                self.caption = gr.HTML()
                self.timeline = gr.Plot(show_label=False, elem_classes="timeline")
                self.bars = gr.Plot(show_label=False, elem_classes="probabilities")
        self.outputs = [self.card, self.replay, self.strip, self.caption]
        self.outputs += [self.timeline, self.bars]

    def offer(self) -> dict[str, Any]:
        options = self._choices.options()
        values = [value for _, value in options]
        rival = _RIVAL if _RIVAL in values else values[-1]
        return {"choices": options, "value": LIVE if self._first else rival}

    def only(self, card: str) -> dict[Any, Any]:
        return {self.card: card, self.caption: "", self.replay: None}

    def show(self, clip: tuple[str, str] | None, model: str | None) -> Updates:
        """`clip` is its path and its name."""
        if clip is None:
            yield self.only(cards.COMPARE_WELCOME if self._first else "")
            return
        yield self.only(cards.busy("Watching the clip"))
        path, name = clip
        try:
            video = NEWEST.open(path)
            analysis = self._choices[model].analyse(video, name)
        except CricShotError as error:
            yield self.only(cards.verdict(failure(name, error)))
            return
        if analysis.shot is None:
            yield self.only(cards.verdict(analysis))
            return
        frames = overlay.key_frames(video, analysis, analysis.shot)
        yield {
            self.card: cards.verdict(analysis),
            self.strip: cards.film_strip(analysis, frames, overlay.replay_moments(video, analysis)),
            self.caption: cards.when_it_looked(analysis),
            self.timeline: figures.attention_figure(analysis, video.duration_s),
            self.bars: figures.probability_figure(analysis, analysis.shot),
        }
        yield {self.replay: replay_file(video, analysis, analysis.shot, overlay.ALL_LAYERS)}


def add_compare_tab(page: gr.Blocks, choices: Choices, examples: Examples, turns: Turns) -> None:
    clip = gr.State(time_to_live=KEPT_S)
    with gr.Row():
        upload = gr.File(
            label=f"A clip of up to {MAX_DURATION_S} s", height=130, elem_id="compare-upload"
        )
        example = gr.Radio(list(examples), label="Or try an example", elem_id="compare-examples")
    with gr.Row():
        left, right = _Side(choices, "A", first=True), _Side(choices, "B", first=False)

    def only(card: str) -> dict[Any, Any]:
        return {clip: None} | left.only(card) | right.only("")

    def both(path: str | None, name: str, first: str, second: str) -> Updates:
        chosen = (path, name) if path else None
        yield {clip: chosen} | right.only(cards.busy("Waiting its turn") if chosen else "")
        yield from left.show(chosen, first)
        yield from right.show(chosen, second)

    models, results = [left.model, right.model], [*left.outputs, *right.outputs, clip]
    Picker(upload, example, examples, only, both).wire(turns, models, results)
    for side in (left, right):
        turns.on([side.model.change], side.show, [clip, side.model], side.outputs)
    page.load(
        lambda: [gr.update(**side.offer()) for side in (left, right)], None, models, **PRIVATE
    )
