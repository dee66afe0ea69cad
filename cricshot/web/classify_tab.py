"""The layout of the demo, and which control does what."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.pipeline import Pipeline
from cricshot.shots import percent, title
from cricshot.video.reader import MAX_DURATION_S
from cricshot.vision.survey import Pointer
from cricshot.web import cards, figures
from cricshot.web.examples import Examples
from cricshot.web.suggest import SuggestionBox
from cricshot.web.visit import Visit, classify_upload, open_clip, still_here

Updates = Iterator[dict[Any, Any]]
Live = Callable[[], Pipeline]
"""Asked for each clip, since a new model may have gone live."""

# One clip at a time has the cores; the rest wait in Gradio's queue.
_HEAVY: dict[str, Any] = {"concurrency_id": "model", "show_progress": "hidden"}
_PRIVATE: dict[str, Any] = {"api_visibility": "private"}


class _Results:
    """The right-hand side of the page, and the steps that fill it."""

    def __init__(self, live: Live, kept_s: int, suggestions: bool) -> None:
        self._live = live
        self.visit = gr.State(time_to_live=kept_s)
        self.card = gr.HTML(cards.WELCOME, elem_id="verdict")
        with gr.Column(visible=False) as self.evidence:
            with gr.Row():
                with gr.Column(scale=3, min_width=320):
                    self.replay = gr.Video(
                        label="Replay",
                        show_label=False,
                        elem_id="replay",
                        autoplay=True,
                        loop=True,
                        interactive=False,
                        buttons=["download"],
                    )
                    with gr.Row():
                        self.why = gr.Dropdown(
                            label="Grad-CAM for", elem_id="why", filterable=False, interactive=True
                        )
                        layers = [layer.value for layer in overlay.Layer]
                        self.layers = gr.CheckboxGroup(
                            layers, value=list(layers), label="Overlays", scale=2, min_width=300
                        )
                with gr.Column(scale=2, min_width=300):
                    self.bars = gr.Plot(show_label=False, elem_id="probabilities")
            gr.HTML('<h3 class="section">When it looked</h3>')
            self.strip = gr.HTML(elem_id="key-frames")
            self.timeline = gr.Plot(show_label=False, elem_id="attention")
        with gr.Accordion(
            "Wrong batter? Point at the striker", open=False, visible=False, elem_id="correct"
        ) as self.correct:
            self.moment = gr.Slider(0, 1, step=0.04, label="Go to a moment (s), then click on them")
            self.frame = gr.Image(
                show_label=False, interactive=False, buttons=[], format="jpeg", elem_id="frame"
            )
        self._suggestions = SuggestionBox(self.visit) if suggestions else None
        self.repertoire = gr.HTML(cards.repertoire(live().labels), render=False)
        self.outputs = [part for part in vars(self).values() if isinstance(part, gr.blocks.Block)]
        self.outputs += self._suggestions.outputs if self._suggestions else []

    def show(self, path: str | None, name: str | None, layers: list[str]) -> Updates:
        yield self._only(cards.working(0) if path else cards.WELCOME)
        if path is None:
            return
        try:
            clip = open_clip(path)
        except CricShotError as error:
            yield self.failure(name or path, error)
            return
        yield {self.card: cards.working(1)}
        pipeline = self._live()
        survey = pipeline.survey(clip)
        yield {self.card: cards.working(2)}
        spot = pipeline.spot(clip, survey)
        yield {self.card: cards.working(3)}
        analysis = pipeline.judge(clip, spot, name or path)
        yield from self._answer(Visit(path, survey, analysis), layers)

    def point(
        self, visit: Visit | None, time_s: float, layers: list[str], at: gr.SelectData
    ) -> Updates:
        visit = still_here(visit)
        clip = open_clip(visit.path)
        zoom = overlay.zoom_for(clip)
        pointer = Pointer(time_s, at.index[0] / zoom, at.index[1] / zoom)
        pipeline = self._live()
        spot = pipeline.spot(clip, visit.survey, pointer)
        if spot is None:
            gr.Warning("Nobody was found there. Click on the middle of the batter.")
            yield {self.visit: visit}
            return
        yield {self.card: cards.working(3)}
        analysis = pipeline.judge(clip, spot, visit.analysis.file)
        yield from self._answer(Visit(visit.path, visit.survey, analysis), layers)

    def explain(self, visit: Visit | None, shot: str, layers: list[str]) -> Updates:
        visit = still_here(visit)
        clip, analysis = open_clip(visit.path), visit.analysis
        drawn = [overlay.Layer(layer) for layer in layers]
        frames = overlay.key_frames(clip, analysis, shot, drawn)
        yield {
            self.bars: figures.probability_figure(analysis, shot),
            self.strip: cards.film_strip(analysis, frames, overlay.replay_moments(clip, analysis)),
        }
        # Gradio has copied the file to its own cache by the time that it asks for more.
        with TemporaryDirectory() as folder:
            path = f"{folder}/overlay.mp4"
            overlay.write_replay(path, clip, analysis, shot, drawn)
            yield {self.replay: path}

    def seek(self, visit: Visit | None, time_s: float) -> Any:
        visit = still_here(visit)
        return overlay.marked_frame(open_clip(visit.path), visit.analysis, time_s)

    def failure(self, name: str, error: CricShotError) -> dict[Any, Any]:
        return self._only(cards.verdict(self._live().failure(name, error)))

    def _only(self, card: str) -> dict[Any, Any]:
        parts = [
            self.evidence,
            self.correct,
            *([self._suggestions.box] if self._suggestions else []),
        ]
        hidden = {part: gr.update(visible=False) for part in parts}
        return hidden | {self.card: card, self.visit: None, self.replay: None, self.strip: ""}

    def _answer(self, visit: Visit, layers: list[str]) -> Updates:
        """The verdict and the charts at once; the overlays follow."""
        analysis, last_s = visit.analysis, float(visit.survey.times[-1])
        time_s = round(analysis.stroke.contact_s if analysis.stroke else last_s / 2, 2)
        update: dict[Any, Any] = {
            self.visit: visit,
            self.card: cards.verdict(analysis),
            self.evidence: gr.update(visible=bool(analysis.shot)),
            self.correct: gr.update(visible=True),
            self.moment: gr.update(maximum=round(last_s + 0.01, 2), value=time_s),
            self.frame: self.seek(visit, time_s),
        }
        labels = self._live().labels
        update[self.repertoire] = cards.repertoire(labels)
        update |= self._suggestions.opened(labels) if self._suggestions else {}
        if analysis.shot is None:
            yield update | {self.replay: None}
            return
        yield update | {
            self.why: gr.update(choices=_questions(analysis), value=analysis.shot),
            self.bars: figures.probability_figure(analysis, analysis.shot),
            self.timeline: figures.attention_figure(analysis),
        }
        yield from self.explain(visit, analysis.shot, layers)


def add_classify_tab(
    page: gr.Blocks, live: Live, examples: Examples, kept_s: int, suggestions: bool
) -> None:
    gr.HTML(cards.HEADER)
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            with gr.Tab("Upload"):
                # A File takes any container, where a Video would need an ffmpeg program for some.
                upload = gr.File(
                    label=f"A clip of up to {MAX_DURATION_S} s", height=170, elem_id="upload"
                )
            with gr.Tab("Webcam"):
                # Mirroring would swap the batter's hand.
                webcam = gr.Video(
                    sources=["webcam"],
                    show_label=False,
                    include_audio=True,
                    webcam_options=gr.WebcamOptions(mirror=False),
                    elem_id="webcam",
                )
            example = gr.Radio(list(examples), label="Or try an example", elem_id="examples")
        with gr.Column(scale=4, min_width=320):
            results = _Results(live, kept_s, suggestions)
    results.repertoire.render()

    def from_upload(path: str | None, layers: list[str]) -> Updates:
        yield {example: None}
        yield from results.show(path, None, layers)

    def from_webcam(path: str | None, layers: list[str]) -> Updates:
        if path is None:
            yield {example: gr.skip()}
            return
        yield {example: None, upload: None}
        yield from results.show(path, "Webcam recording", layers)

    def from_example(name: str | None, layers: list[str]) -> Updates:
        if name is None:
            yield {example: gr.skip()}
            return
        yield {upload: None, results.card: cards.working(0, "Fetching the example")}
        try:
            path = examples[name]()
        except CricShotError as error:
            yield results.failure(name, error) | {example: None}
        else:
            yield from results.show(str(path), f"Example: {name}", layers)

    outputs = [*results.outputs, upload, example]
    visit, layers = results.visit, results.layers
    for triggers, handler, inputs in (
        ([upload.upload, upload.clear], from_upload, [upload, layers]),
        ([webcam.change], from_webcam, [webcam, layers]),
        ([example.input], from_example, [example, layers]),
        ([results.frame.select], results.point, [visit, results.moment, layers]),
        ([results.why.input, layers.input], results.explain, [visit, results.why, layers]),
    ):
        gr.on(triggers, handler, inputs, outputs, trigger_mode="always_last", **_HEAVY, **_PRIVATE)
    # A closed accordion drops the picture that it is sent, so opening it asks again.
    gr.on(
        [results.moment.input, results.correct.expand],
        results.seek,
        [visit, results.moment],
        results.frame,
        trigger_mode="always_last",
        show_progress="hidden",
        **_PRIVATE,
    )
    page.load(lambda: cards.repertoire(live().labels), None, results.repertoire, **_PRIVATE)
    _add_endpoint(live)


def _add_endpoint(live: Live) -> None:
    def classify(video: str | None) -> dict[str, Any]:
        """Name the shot in a video. Returns what `cricshot classify --json` prints."""
        return classify_upload(live(), video).to_dict()

    video, answer = gr.File(label="video", visible=False), gr.JSON(visible=False)
    gr.Button(visible=False).click(classify, video, answer, api_name="classify", **_HEAVY)


def _questions(analysis: Analysis) -> list[tuple[str, str]]:
    return [
        (f"Why {'' if name == analysis.shot else 'not '}{title(name).lower()}? {percent(p)}", name)
        for name, p in analysis.probabilities.items()
    ]
