"""The Classify tab, and the /classify endpoint."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.dataset.feedback import QueueFullError, suggest
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError, ModelError, VideoError
from cricshot.explain import overlay
from cricshot.pipeline import as_stroke_finder
from cricshot.shots import NO_SHOT, SHOTS, title
from cricshot.vision.stroke import Overrides
from cricshot.vision.tracking import ClipDetections, Pointer
from cricshot.web.inputs import NOT_HELD, ClipAndModel, ClipInput, Demo, ModelProvider, upload_box
from cricshot.web.rendering import CARDS, EvidencePanel, menu, player, plot, result_area
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.gradio_internals import forget_session, without_ffmpeg
from cricshot.web.serving.job_queue import UNLIMITED, BusyError
from cricshot.web.serving.page import LATEST, Updates, Values, error_message
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import CLIP_CACHE, temp_storage
from cricshot.wording import percent

_CONSENT = (
    "I may share this clip. Whoever runs this page may keep it, show it to annotators, and train "
    "and share models and data sets with it."
)
_NOT_KEPT = "The clip could not be kept. Try again, or tell whoever runs this page."
_THANKS = "Thank you. An annotator will look at it before the model learns from it."
_POINTED = "This is the batter that you pointed at."
_CANNOT_POINT = "This model cannot be told who the batter is, so it ignores whom you pointed at."
_POINT_INSTEAD = 'If a batter is in view, open "Wrong batter?" below and click on them.'


@dataclass(frozen=True)
class ClipState:
    """A visitor's answered clip. It holds no pixels, since those are large and visitors many."""

    path: str
    model: str
    """What stands for it in the page's menu."""
    analysis: Analysis
    detections: ClipDetections | None = None
    """Only our own models make one."""


def _require_clip(state: ClipState | None) -> ClipState:
    """Refuse an action on an answer whose state or clip has expired."""
    if state is None or not Path(state.path).is_file():
        raise CricShotError(NOT_HELD)
    return state


class SuggestionBox:
    """The form with which a visitor gives a clip and its shot to the annotators' queue."""

    def __init__(self, state: gr.State) -> None:
        with gr.Accordion(
            "Wrong? Suggest the shot", open=False, visible=False, elem_id="suggest"
        ) as self.box:
            self.shot = menu(label="It is", value=None)
            self.consent = gr.Checkbox(label=_CONSENT)
            self.button = gr.Button("Send for review")
        self._state, self.inputs = state, [state, self.shot, self.consent]
        self.outputs = [self.box, self.shot, self.consent]

    def reset(self, labels: tuple[str, ...]) -> Values:
        """Show the form empty, since consent is for one clip."""
        names = dict.fromkeys([*(shot.name for shot in SHOTS), *labels, NO_SHOT])
        options = gr.update(choices=[(title(name), name) for name in names], value=None)
        return {self.box: gr.update(visible=True), self.shot: options, self.consent: False}

    def send(self, values: Values, _: gr.EventData) -> Updates:
        path, shot = Path(_require_clip(values[self._state]).path), values[self.shot]
        if not shot or not values[self.consent]:
            gr.Warning("Nothing was sent. Choose a shot, and tick the box if you agree.")
            return
        # The store decodes the clip for itself.
        CLIP_CACHE.drop()
        try:
            suggest(Store(), path, shot)
        except (QueueFullError, OSError):
            raise
        except CricShotError as error:
            # The cause names folders on the server, so it goes only to the server's log.
            raise gr.Error(_NOT_KEPT) from error
        gr.Info(_THANKS)
        yield {self.consent: False}


class ResultPanel:
    """Answers the `clip_input`'s clip with the model that is chosen in the `model` menu."""

    def __init__(
        self, demo: Demo, clip_input: ClipInput, model: gr.Dropdown, suggestions: bool
    ) -> None:
        self._catalog, self._clip_input = demo.catalog, clip_input
        self.state = gr.State(time_to_live=KEPT_S)
        self.pointers = gr.State({})
        """The correction of the batter, by its clip's path. It outlasts a change of model."""
        self.drawn = gr.State()
        welcome = CARDS.classify_welcome()
        self.card = result_area(welcome, elem_id="verdict")
        with gr.Column(elem_classes="evidence"):
            with gr.Row():
                with gr.Column(scale=3, min_width=320):
                    replay = player(label="Replay", elem_id="replay", buttons=["download"])
                    with gr.Row():
                        self.why = menu(label="Grad-CAM for", elem_id="why", min_width=240)
                        layers = [layer.value for layer in overlay.Layer]
                        self.layers = gr.CheckboxGroup(
                            layers, value=list(layers), label="Overlays", scale=2, min_width=300
                        )
                with gr.Column(scale=2, min_width=300):
                    bars = plot(elem_id="probabilities")
            caption, strip = gr.HTML(), gr.HTML(elem_id="key-frames")
            self.evidence = EvidencePanel(replay, strip, caption, plot(elem_id="attention"), bars)
        with gr.Accordion(
            "Wrong batter? Point at the striker", open=False, visible=False, elem_id="correct"
        ) as self.correct:
            self.moment = gr.Slider(0, 1, step=0.04, label="Go to a moment (s), then click on them")
            self.frame = gr.Image(
                show_label=False, interactive=False, buttons=[], format="jpeg", elem_id="frame"
            )
            self.unpoint = gr.Button("Let the model find the striker", size="md", elem_id="unpoint")
        self.frame_time = gr.Number(visible=False)
        """The time of the picture on screen, which lags behind the slider's."""
        self._suggestions = SuggestionBox(self.state) if suggestions else None
        self.known_shots = gr.HTML(CARDS.known_shots(demo.catalog.live().labels), render=False)
        parts = [*vars(self).values(), *vars(self.evidence).values()]
        outputs = [p for p in parts if isinstance(p, gr.components.Component | gr.Accordion)]
        outputs += self._suggestions.outputs if self._suggestions else []
        self._tracker = RequestTracker[ClipAndModel](demo.scheduler, outputs, self._only, welcome)
        self._wire(model)

    def _wire(self, model: gr.Dropdown) -> None:
        tracker, state, layers = self._tracker, self.state, self.layers
        controls, read = [*self._clip_input.controls, model], self._clip_input.with_model(model)
        tracker.follow(controls, read, self._show, [self.pointers, layers])
        asked = [state, self.drawn, self.why, layers]
        tracker.on([self.why.input, layers.input], self._explain_if_changed, asked)
        # A closed accordion drops the picture that it is sent, so opening it asks again.
        tracker.on([self.moment.input, self.correct.expand], self._seek, [state, self.moment])
        # No button could repeat a click on the picture.
        pointed = [state, self.frame_time, layers]
        tracker.on([self.frame.select], self._point, pointed, "multiple", repeatable=False)
        tracker.on([self.unpoint.click], self._point, [state, layers], "once")
        if form := self._suggestions:
            tracker.on([form.button.click], form.send, form.inputs, "once")

    def _show(self, asked: ClipAndModel, values: Values) -> Updates:
        source, model = asked
        card = CARDS.busy("Fetching the example") if source.example else CARDS.working(0)
        yield {self.card: card}
        try:
            path = self._clip_input.path(source)
            clip, classifier = CLIP_CACHE.open(path), self._catalog[model]
        except CricShotError as error:
            yield self._only(self._clip_input.refusal(source, error, self._tracker.retry))
            return
        pointer, detections = values[self.pointers].get(path), None
        if pipeline := as_stroke_finder(classifier):
            yield {self.card: CARDS.working(1)}
            detections = pipeline.detect(clip)
            yield {self.card: CARDS.working(2)}
            proposals = pipeline.propose(clip, Overrides(pointer=pointer), detections)
            yield {self.card: CARDS.working(3)}
            analysis = pipeline.classify_all(clip, proposals, source.name)
        else:
            yield {self.card: CARDS.busy("Watching the clip")}
            analysis = classifier.analyse(clip, source.name)
        yield from self._answer(ClipState(path, model, analysis, detections), pointer, values)

    def _point(self, values: Values, click: gr.EventData) -> Updates:
        """Answer for the batter who was clicked on, or after the button, for the model's own."""
        state, pointer = _require_clip(values[self.state]), None
        clip, classifier = CLIP_CACHE.open(state.path), self._catalog[state.model]
        if not ((pipeline := as_stroke_finder(classifier)) and state.detections):
            raise CricShotError("This model does not look for the striker. Choose another.")
        # Only a click on the picture comes with the picture's time.
        if self.frame_time in values:
            (x, y), zoom = click.index, overlay.zoom_for(clip)
            pointer = Pointer(values[self.frame_time], x / zoom, y / zoom)
        proposals = pipeline.propose(clip, Overrides(pointer=pointer), state.detections)
        if pointer and not proposals:
            gr.Warning("Nobody was found there. Click on the middle of the batter.")
            return
        yield {self.card: CARDS.working(3), self.evidence.replay: None}
        state = replace(state, analysis=pipeline.classify_all(clip, proposals, state.analysis.file))
        yield from self._answer(state, pointer, values)

    def _explain_if_changed(self, values: Values, _: gr.EventData) -> Updates:
        """Redraw on a change. A dropdown reports each pick twice, and each loss of the focus."""
        shot, layers = values[self.why], values[self.layers]
        if values[self.drawn] not in (None, (shot, layers)):
            yield from self._explain(_require_clip(values[self.state]), shot, layers)

    def _explain(self, state: ClipState, shot: str, layers: list[str]) -> Updates:
        drawn = [*map(overlay.Layer, layers)] if state.detections else overlay.ALL_LAYERS
        yield {self.drawn: (shot, layers)}
        yield from self.evidence.overlays(CLIP_CACHE.open(state.path), state.analysis, shot, drawn)

    def _seek(self, values: Values, _: gr.EventData) -> Updates:
        yield self._picture(_require_clip(values[self.state]), values[self.moment])

    def _picture(self, state: ClipState, time_s: float) -> Values:
        frame = overlay.marked_frame(CLIP_CACHE.open(state.path), state.analysis, time_s)
        return {self.frame: frame, self.frame_time: time_s}

    def _only(self, card: str) -> Values:
        parts = [self.correct, *([self._suggestions.box] if self._suggestions else [])]
        hidden = {part: gr.update(visible=False) for part in parts}
        forgotten = {self.state: None, self.drawn: None}
        return hidden | forgotten | self.evidence.cleared() | {self.card: card}

    def _answer(self, state: ClipState, pointer: Pointer | None, values: Values) -> Updates:
        """Show the verdict and the charts at once, and then the overlays."""
        analysis, clip = state.analysis, CLIP_CACHE.open(state.path)
        first_s, last_s = clip.start_s, float(clip.player_times[-1])
        time_s = round(analysis.stroke.contact_s if analysis.stroke else (first_s + last_s) / 2, 2)
        remarks = [_POINTED if state.detections else _CANNOT_POINT] if pointer else []
        remarks += [_POINT_INSTEAD] if state.detections and analysis.shot is None else []
        update = self._picture(state, time_s) | {
            self.state: state,
            self.drawn: None,
            self.pointers: {state.path: pointer},
            self.card: CARDS.verdict(replace(analysis, notes=(*analysis.notes, *remarks))),
            self.correct: gr.update(visible=bool(state.detections)),
            self.moment: gr.update(
                value=time_s, minimum=round(first_s, 2), maximum=round(last_s + 0.01, 2)
            ),
            self.unpoint: gr.update(interactive=bool(pointer)),
            self.known_shots: CARDS.known_shots(self._catalog[state.model].labels),
        }
        update |= self._suggestions.reset(self._catalog.live().labels) if self._suggestions else {}
        if analysis.shot is None:
            yield update | self.evidence.cleared()
            return
        questions = [
            (f"Why {'not ' * (name != analysis.shot)}{title(name).lower()}? {percent(p)}", name)
            for name, p in analysis.probabilities.items()
        ]
        has_maps = bool(analysis.evidence and analysis.evidence.heatmaps)
        why = gr.update(choices=questions, value=analysis.shot, visible=has_maps)
        update |= {self.why: why, self.layers: gr.update(visible=bool(state.detections))}
        yield update | self.evidence.charts(analysis)
        yield from self._explain(state, analysis.shot, values[self.layers])


def add_classify_tab(demo: Demo, suggestions: bool) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            with gr.Tab("Upload"):
                upload = upload_box(height=170, elem_id="upload")
            with gr.Tab("Webcam"):
                # Mirroring would swap the batter's hand.
                webcam = gr.Video(
                    sources=["webcam"],
                    show_label=False,
                    include_audio=False,
                    webcam_options=gr.WebcamOptions(mirror=False),
                    elem_id="webcam",
                )
            example = gr.Radio([*demo.examples], label="Or try an example", elem_id="examples")
            model = demo.model_menu(label="Model", elem_id="model")
            clip_input = ClipInput(demo, upload, example, without_ffmpeg(webcam))
        with gr.Column(scale=4, min_width=320):
            results = ResultPanel(demo, clip_input, model, suggestions)
    results.known_shots.render()

    def known_shots(name: str) -> str:
        with suppress(ModelError):
            return CARDS.known_shots(demo.catalog.labels(name))
        return ""

    gr.on([demo.page.load, model.change], known_shots, model, results.known_shots, **LATEST)


def add_endpoint(demo: Demo) -> None:
    """Add /classify to the page's API."""
    live, queue = demo.catalog.live, demo.scheduler.clips

    async def classify(video: dict[str, Any] | None, request: gr.Request) -> dict[str, Any]:
        """Name the shot in a video. Returns what `cricshot classify --json` prints."""
        # The answer names the file, and not the folder in which the server keeps it.
        path = video["path"] if video else None
        name = Path(path or "").name
        try:
            return (await queue.run(lambda: _analyse_upload(live, path, name))).to_dict()
        except BusyError as error:
            return Analysis(name, "error", "", error=str(error)).to_dict()
        finally:
            # No question follows this answer, so nothing of the caller's need be kept.
            if path:
                temp_storage().discard(path)
            CLIP_CACHE.drop_if_deleted()
            forget_session(demo.page, request.session_hash or "")

    video, answer = gr.File(label="video", visible=False), gr.JSON(visible=False)
    # A File's preprocessing leaves an empty file behind each time.
    gr.Button(visible=False).click(
        classify, video, answer, api_name="classify", preprocess=False, **UNLIMITED
    )


def _analyse_upload(live: ModelProvider, path: str | None, name: str) -> Analysis:
    classifier = live()
    try:
        if path is None:
            raise VideoError("No video was sent.")
        return classifier.analyse(CLIP_CACHE.open(path), name)
    except (CricShotError, OSError) as error:
        return Analysis(name, "error", classifier.name, error=error_message(error))
