"""The Compare tab: two models side by side on one clip."""

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.extras import is_installed
from cricshot.web.inputs import LIVE, ClipAndModel, ClipInput, Demo, upload_box
from cricshot.web.rendering import CARDS, result_area
from cricshot.web.replay import Replay, replay_area
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.page import Updates, Values
from cricshot.web.serving.storage import CLIP_CACHE

_SECOND_MODEL = "efficientnet-gru"
"""The strongest published model, which the second side starts on if it can be run."""


class _Side:
    """One model's menu and answer."""

    def __init__(self, demo: Demo, clip_input: ClipInput, name: str, start: str) -> None:
        self._catalog, self._clip_input = demo.catalog, clip_input
        welcome = CARDS.compare_welcome() if name == "A" else ""
        with gr.Column(min_width=320, elem_id=f"side-{name.lower()}"):
            model = demo.model_menu(start, label=f"Model {name}")
            # On a phone the sides are stacked, and only one can be scrolled to.
            self.card = result_area(welcome) if name == "A" else gr.HTML()
            self.evidence = replay_area()
            parts = [self.card, self.evidence]
            self._tracker = RequestTracker[ClipAndModel](demo.scheduler, parts, self._only, welcome)
        controls = [*clip_input.controls, model]
        self._tracker.follow(controls, clip_input.with_model(model), self._show)

    def _only(self, card: str) -> Values:
        return {self.card: card, self.evidence: ""}

    def _show(self, asked: ClipAndModel, _: Values) -> Updates:
        source, model = asked
        yield {self.card: CARDS.busy("Watching the clip")}
        try:
            video = CLIP_CACHE.open(self._clip_input.path(source))
            analysis = self._catalog[model].analyse(video, source.name)
        except CricShotError as error:
            yield self._only(self._clip_input.refusal(source, error, self._tracker.retry))
            return
        yield self._only(CARDS.verdict(analysis))
        if analysis.shot:
            span_s = (video.start_s, video.start_s + video.duration_s)
            yield {self.evidence: Replay(video, analysis).evidence(span_s)}


def add_compare_tab(demo: Demo) -> None:
    with gr.Row():
        upload = upload_box(elem_id="compare-upload")
        example = gr.Radio([*demo.examples], label="Or try an example", elem_id="compare-examples")
    clip_input = ClipInput(demo, upload, example)
    values = [value for _, value in demo.catalog.options()]
    second = _SECOND_MODEL if _SECOND_MODEL in values else values[-1]
    if not is_installed("train"):
        gr.Markdown("The papers' models need the `train` extra, so both sides start on ours.")
    with gr.Row():
        _Side(demo, clip_input, "A", LIVE)
        _Side(demo, clip_input, "B", second if is_installed("train") else LIVE)
