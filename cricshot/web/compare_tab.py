"""Two models side by side on one clip."""

from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.video.limits import MAX_DURATION_S
from cricshot.web import cards, figures
from cricshot.web.choices import LIVE, Choices
from cricshot.web.events import PRIVATE, Updates, Values, replay_file
from cricshot.web.examples import Examples
from cricshot.web.latest import LatestRequest
from cricshot.web.picker import Choice, Picker
from cricshot.web.serving.turns import Turns
from cricshot.web.visit import NEWEST

_RIVAL = "efficientnet-gru"
"""The strongest published model, which the second side starts on."""


class _Side:
    def __init__(self, choices: Choices, picker: Picker, turns: Turns, name: str) -> None:
        self._choices, self._picker, self._first = choices, picker, name == "A"
        welcome = cards.COMPARE_WELCOME if self._first else ""
        with gr.Column(min_width=320, elem_id=f"side-{name.lower()}"):
            self.model = gr.Dropdown(
                label=f"Model {name}", filterable=False, interactive=True, **self._offer()
            )
            # On a phone the sides are stacked, and only one can be scrolled to.
            self.card = cards.result_area(welcome) if self._first else gr.HTML()
            with gr.Column(elem_classes="evidence"):
                self.replay = gr.Video(
                    show_label=False, autoplay=True, loop=True, interactive=False, height=340
                )
                self.strip = gr.HTML()
                self.caption = gr.HTML()
                self.timeline = gr.Plot(show_label=False, elem_classes="timeline")
                self.bars = gr.Plot(show_label=False, elem_classes="probabilities")
            outputs = [self.card, self.replay, self.strip, self.caption, self.timeline, self.bars]
            self._latest = LatestRequest[tuple[Choice, str]](turns, outputs, self._only, welcome)
        self._latest.follow([*picker.controls, self.model], self._read, self._show)

    def _offer(self) -> dict[str, Any]:
        options = self._choices.options()
        values = [value for _, value in options]
        rival = _RIVAL if _RIVAL in values else values[-1]
        return {"choices": options, "value": LIVE if self._first else rival}

    def _only(self, card: str) -> Values:
        return {self.card: card, self.caption: "", self.replay: None}

    def _read(self, values: Values) -> tuple[Choice, str] | None:
        choice = self._picker.chosen(values)
        return (choice, values[self.model]) if choice else None

    def _show(self, asked: tuple[Choice, str], _: Values) -> Updates:
        choice, model = asked
        yield {self.card: cards.busy("Watching the clip")}
        try:
            video = NEWEST.open(self._picker.path(choice))
            analysis = self._choices[model].analyse(video, choice.name)
        except CricShotError as error:
            yield self._only(self._picker.refusal(choice, error, self._latest.retry))
            return
        if analysis.shot is None:
            yield self._only(cards.verdict(analysis))
            return
        span_s = (video.start_s, video.start_s + video.duration_s)
        frames = overlay.key_frames(video, analysis, analysis.shot)
        yield {
            self.card: cards.verdict(analysis),
            self.strip: cards.film_strip(analysis, frames, overlay.replay_moments(video, analysis)),
            self.caption: cards.when_it_looked(analysis),
            self.timeline: figures.attention_figure(analysis, span_s),
            self.bars: figures.probability_figure(analysis, analysis.shot),
        }
        yield {self.replay: replay_file(video, analysis, analysis.shot, overlay.ALL_LAYERS)}


def add_compare_tab(
    page: gr.Blocks, choices: Choices, examples: Examples, turns: Turns
) -> list[Picker]:
    with gr.Row():
        upload = gr.File(
            label=f"A clip of up to {MAX_DURATION_S} s", height=130, elem_id="compare-upload"
        )
        example = gr.Radio(list(examples), label="Or try an example", elem_id="compare-examples")
    picker = Picker(upload, example, examples, turns)
    with gr.Row():
        sides = [_Side(choices, picker, turns, name) for name in "AB"]
    models = [side.model for side in sides]
    page.load(
        lambda: [gr.update(choices=choices.options()) for _ in sides], None, models, **PRIVATE
    )
    return [picker]
