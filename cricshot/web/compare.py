"""The Compare tab: two models side by side on one clip."""

from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.explain.overlay import ALL_LAYERS
from cricshot.video.limits import MAX_DURATION_S
from cricshot.web.clip_input import ClipAndModel, ClipInput, Examples
from cricshot.web.model_catalog import LIVE, ModelCatalog
from cricshot.web.rendering import (
    CARDS,
    attention_figure,
    film_strip,
    menu,
    player,
    plot,
    probability_figure,
    replay_file,
    result_area,
)
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import PRIVATE, Updates, Values
from cricshot.web.serving.storage import CLIP_CACHE

_SECOND_MODEL = "efficientnet-gru"
"""The strongest published model, which the second side starts on."""


class _Side:
    """One model's menu and answer."""

    def __init__(
        self, catalog: ModelCatalog, clip_input: ClipInput, scheduler: Scheduler, name: str
    ) -> None:
        self._catalog, self._clip_input, self._first = catalog, clip_input, name == "A"
        welcome = CARDS.compare_welcome() if self._first else ""
        with gr.Column(min_width=320, elem_id=f"side-{name.lower()}"):
            self.model = menu(label=f"Model {name}", **self._offer())
            # On a phone the sides are stacked, and only one can be scrolled to.
            self.card = result_area(welcome) if self._first else gr.HTML()
            with gr.Column(elem_classes="evidence"):
                self.replay = player(height=340)
                self.strip = gr.HTML()
                self.caption = gr.HTML()
                self.timeline = plot(elem_classes="timeline")
                self.bars = plot(elem_classes="probabilities")
            outputs = [self.card, self.replay, self.strip, self.caption, self.timeline, self.bars]
            self._tracker = RequestTracker[ClipAndModel](scheduler, outputs, self._only, welcome)
        controls = [*clip_input.controls, self.model]
        self._tracker.follow(controls, clip_input.with_model(self.model), self._show)

    def _offer(self) -> dict[str, Any]:
        options = self._catalog.options()
        values = [value for _, value in options]
        second = _SECOND_MODEL if _SECOND_MODEL in values else values[-1]
        return {"choices": options, "value": LIVE if self._first else second}

    def _only(self, card: str) -> Values:
        return {self.card: card, self.caption: "", self.replay: None}

    def _show(self, asked: ClipAndModel, _: Values) -> Updates:
        source, model = asked
        yield {self.card: CARDS.busy("Watching the clip")}
        try:
            video = CLIP_CACHE.open(self._clip_input.path(source))
            analysis = self._catalog[model].analyse(video, source.name)
        except CricShotError as error:
            yield self._only(self._clip_input.refusal(source, error, self._tracker.retry))
            return
        if analysis.shot is None:
            yield self._only(CARDS.verdict(analysis))
            return
        span_s = (video.start_s, video.start_s + video.duration_s)
        yield {
            self.card: CARDS.verdict(analysis),
            self.strip: film_strip(video, analysis, analysis.shot, ALL_LAYERS),
            self.caption: CARDS.attention_heading(analysis),
            self.timeline: attention_figure(analysis, span_s),
            self.bars: probability_figure(analysis, analysis.shot),
        }
        yield {self.replay: replay_file(video, analysis, analysis.shot, ALL_LAYERS)}


def add_compare_tab(
    page: gr.Blocks, catalog: ModelCatalog, examples: Examples, scheduler: Scheduler
) -> list[ClipInput]:
    with gr.Row():
        upload = gr.File(
            label=f"A clip of up to {MAX_DURATION_S} s", height=130, elem_id="compare-upload"
        )
        example = gr.Radio(list(examples), label="Or try an example", elem_id="compare-examples")
    clip_input = ClipInput(upload, example, examples, scheduler)
    with gr.Row():
        sides = [_Side(catalog, clip_input, scheduler, name) for name in "AB"]
    models = [side.model for side in sides]
    page.load(
        lambda: [gr.update(choices=catalog.options()) for _ in sides], None, models, **PRIVATE
    )
    return [clip_input]
