"""Two models side by side on one clip."""

from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.video.limits import MAX_DURATION_S
from cricshot.web import rendering
from cricshot.web.clip_input import ClipInput, ClipSource, Examples
from cricshot.web.model_catalog import LIVE, ModelCatalog
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import PRIVATE, Updates, Values
from cricshot.web.serving.storage import CLIP_CACHE

_SECOND_MODEL = "efficientnet-gru"
"""The strongest published model, which the second side starts on."""


class _Side:
    def __init__(
        self, catalog: ModelCatalog, clip_input: ClipInput, scheduler: Scheduler, name: str
    ) -> None:
        self._catalog, self._clip_input, self._first = catalog, clip_input, name == "A"
        welcome = rendering.COMPARE_WELCOME if self._first else ""
        with gr.Column(min_width=320, elem_id=f"side-{name.lower()}"):
            self.model = gr.Dropdown(
                label=f"Model {name}", filterable=False, interactive=True, **self._offer()
            )
            # On a phone the sides are stacked, and only one can be scrolled to.
            self.card = rendering.result_area(welcome) if self._first else gr.HTML()
            with gr.Column(elem_classes="evidence"):
                self.replay = gr.Video(
                    show_label=False, autoplay=True, loop=True, interactive=False, height=340
                )
                self.strip = gr.HTML()
                self.caption = gr.HTML()
                self.timeline = gr.Plot(show_label=False, elem_classes="timeline")
                self.bars = gr.Plot(show_label=False, elem_classes="probabilities")
            outputs = [self.card, self.replay, self.strip, self.caption, self.timeline, self.bars]
            self._tracker = RequestTracker[tuple[ClipSource, str]](
                scheduler, outputs, self._only, welcome
            )
        self._tracker.follow([*clip_input.controls, self.model], self._read, self._show)

    def _offer(self) -> dict[str, Any]:
        options = self._catalog.options()
        values = [value for _, value in options]
        second = _SECOND_MODEL if _SECOND_MODEL in values else values[-1]
        return {"choices": options, "value": LIVE if self._first else second}

    def _only(self, card: str) -> Values:
        return {self.card: card, self.caption: "", self.replay: None}

    def _read(self, values: Values) -> tuple[ClipSource, str] | None:
        source = self._clip_input.chosen(values)
        return (source, values[self.model]) if source else None

    def _show(self, asked: tuple[ClipSource, str], _: Values) -> Updates:
        source, model = asked
        yield {self.card: rendering.busy("Watching the clip")}
        try:
            video = CLIP_CACHE.open(self._clip_input.path(source))
            analysis = self._catalog[model].analyse(video, source.name)
        except CricShotError as error:
            yield self._only(self._clip_input.refusal(source, error, self._tracker.retry))
            return
        if analysis.shot is None:
            yield self._only(rendering.verdict(analysis))
            return
        span_s = (video.start_s, video.start_s + video.duration_s)
        frames = overlay.key_frames(video, analysis, analysis.shot)
        yield {
            self.card: rendering.verdict(analysis),
            self.strip: rendering.film_strip(
                analysis, frames, overlay.replay_moments(video, analysis)
            ),
            self.caption: rendering.when_it_looked(analysis),
            self.timeline: rendering.attention_figure(analysis, span_s),
            self.bars: rendering.probability_figure(analysis, analysis.shot),
        }
        yield {
            self.replay: rendering.replay_file(video, analysis, analysis.shot, overlay.ALL_LAYERS)
        }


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
