"""The right-hand side of the Classify tab, and the steps that fill it."""

from dataclasses import replace

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.pipeline import Pipeline
from cricshot.shots import title
from cricshot.vision.survey import Pointer
from cricshot.web import cards, figures
from cricshot.web.choices import Choices
from cricshot.web.events import Updates, Values, replay_file
from cricshot.web.latest import LatestRequest
from cricshot.web.picker import Choice, Picker
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.turns import Turns
from cricshot.web.suggest import SuggestionBox
from cricshot.web.visit import NEWEST, Visit, still_here
from cricshot.wording import percent

_POINTED = "This is the batter that you pointed at."
_CANNOT_POINT = "This model cannot be told who the batter is, so it ignores whom you pointed at."
_POINT_INSTEAD = 'If a batter is in view, open "Wrong batter?" below and click on them.'


class AnswerPanel:
    """Answers the `picker`'s clip with the model that is chosen in the `model` menu."""

    def __init__(
        self, choices: Choices, picker: Picker, model: gr.Dropdown, turns: Turns, suggestions: bool
    ) -> None:
        self._choices, self._picker = choices, picker
        self.visit = gr.State(time_to_live=KEPT_S)
        self.pointers = gr.State({})
        """The correction of the batter, by its clip's path. It outlasts a change of model."""
        self.drawn = gr.State()
        self.card = cards.result_area(cards.WELCOME, elem_id="verdict")
        with gr.Column(elem_classes="evidence"):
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
                            label="Grad-CAM for",
                            elem_id="why",
                            filterable=False,
                            interactive=True,
                            min_width=240,
                        )
                        layers = [layer.value for layer in overlay.Layer]
                        self.layers = gr.CheckboxGroup(
                            layers, value=list(layers), label="Overlays", scale=2, min_width=300
                        )
                with gr.Column(scale=2, min_width=300):
                    self.bars = gr.Plot(show_label=False, elem_id="probabilities")
            self.caption = gr.HTML()
            self.strip = gr.HTML(elem_id="key-frames")
            self.timeline = gr.Plot(show_label=False, elem_id="attention")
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
        self._suggestions = SuggestionBox(self.visit) if suggestions else None
        self.repertoire = gr.HTML(cards.repertoire(choices.live().labels), render=False)
        outputs = [part for part in vars(self).values() if isinstance(part, gr.blocks.Block)]
        outputs += self._suggestions.outputs if self._suggestions else []
        self._latest = LatestRequest[tuple[Choice, str]](turns, outputs, self._only, cards.WELCOME)
        self._wire(model)

    def _wire(self, model: gr.Dropdown) -> None:
        def read(values: Values) -> tuple[Choice, str] | None:
            choice = self._picker.chosen(values)
            return (choice, values[model]) if choice else None

        latest, visit, layers = self._latest, self.visit, self.layers
        latest.follow([*self._picker.controls, model], read, self._show, [self.pointers, layers])
        asked = [visit, self.drawn, self.why, layers]
        latest.on([self.why.input, layers.input], self._explain_anew, asked)
        # A closed accordion drops the picture that it is sent, so opening it asks again.
        latest.on([self.moment.input, self.correct.expand], self._seek, [visit, self.moment])
        # No button could repeat a click on the picture.
        pointed = [visit, self.frame_time, layers]
        latest.on([self.frame.select], self._point, pointed, "multiple", repeatable=False)
        latest.on([self.unpoint.click], self._unpoint, [visit, layers], "once")
        if form := self._suggestions:
            latest.on([form.button.click], form.send, form.inputs, "once")

    def _show(self, asked: tuple[Choice, str], values: Values) -> Updates:
        choice, model = asked
        yield {
            self.card: cards.busy("Fetching the example") if choice.example else cards.working(0)
        }
        try:
            path = self._picker.path(choice)
            clip, classifier = NEWEST.open(path), self._choices[model]
        except CricShotError as error:
            yield self._only(self._picker.refusal(choice, error, self._latest.retry))
            return
        pointer, survey = values[self.pointers].get(path), None
        if isinstance(classifier, Pipeline):
            yield {self.card: cards.working(1)}
            survey = classifier.survey(clip)
            yield {self.card: cards.working(2)}
            spot = classifier.spot(clip, survey, pointer)
            yield {self.card: cards.working(3)}
            analysis = classifier.judge(clip, spot, choice.name)
        else:
            yield {self.card: cards.busy("Watching the clip")}
            analysis = classifier.analyse(clip, choice.name)
        yield from self._answer(Visit(path, model, analysis, survey), pointer, values[self.layers])

    def _point(self, values: Values, click: gr.EventData) -> Updates:
        zoom = overlay.zoom_for(NEWEST.open(still_here(values[self.visit]).path))
        x, y = click.index
        yield from self._answer_for(Pointer(values[self.frame_time], x / zoom, y / zoom), values)

    def _unpoint(self, values: Values, _: gr.EventData) -> Updates:
        yield from self._answer_for(None, values)

    def _answer_for(self, pointer: Pointer | None, values: Values) -> Updates:
        visit = still_here(values[self.visit])
        clip, pipeline = NEWEST.open(visit.path), self._choices[visit.model]
        if not (isinstance(pipeline, Pipeline) and visit.survey):
            raise CricShotError("This model does not look for the striker. Choose another.")
        spot = pipeline.spot(clip, visit.survey, pointer)
        if pointer and spot is None:
            gr.Warning("Nobody was found there. Click on the middle of the batter.")
            return
        yield {self.card: cards.working(3), self.replay: None}
        visit = replace(visit, analysis=pipeline.judge(clip, spot, visit.analysis.file))
        yield from self._answer(visit, pointer, values[self.layers])

    def _explain_anew(self, values: Values, _: gr.EventData) -> Updates:
        """A dropdown reports each pick twice, and each time that it loses the focus."""
        shot, layers = values[self.why], values[self.layers]
        if values[self.drawn] not in (None, (shot, layers)):
            yield from self._explain(still_here(values[self.visit]), shot, layers)

    def _explain(self, visit: Visit, shot: str, layers: list[str]) -> Updates:
        clip, analysis = NEWEST.open(visit.path), visit.analysis
        drawn = [overlay.Layer(layer) for layer in layers] if visit.survey else overlay.ALL_LAYERS
        frames = overlay.key_frames(clip, analysis, shot, drawn)
        yield {
            self.drawn: (shot, layers),
            self.bars: figures.probability_figure(analysis, shot),
            self.strip: cards.film_strip(analysis, frames, overlay.replay_moments(clip, analysis)),
        }
        yield {self.replay: replay_file(clip, analysis, shot, drawn)}

    def _seek(self, values: Values, _: gr.EventData) -> Updates:
        yield self._picture(still_here(values[self.visit]), values[self.moment])

    def _picture(self, visit: Visit, time_s: float) -> Values:
        frame = overlay.marked_frame(NEWEST.open(visit.path), visit.analysis, time_s)
        return {self.frame: frame, self.frame_time: time_s}

    def _only(self, card: str) -> Values:
        parts = [self.correct, *([self._suggestions.box] if self._suggestions else [])]
        hidden = {part: gr.update(visible=False) for part in parts}
        return hidden | self._no_evidence() | {self.visit: None, self.card: card}

    def _no_evidence(self) -> Values:
        return {self.drawn: None, self.replay: None, self.strip: "", self.caption: ""}

    def _answer(self, visit: Visit, pointer: Pointer | None, layers: list[str]) -> Updates:
        """The verdict and the charts at once; the overlays follow."""
        analysis, clip = visit.analysis, NEWEST.open(visit.path)
        first_s, last_s = clip.start_s, float(clip.player_times[-1])
        time_s = round(analysis.stroke.contact_s if analysis.stroke else (first_s + last_s) / 2, 2)
        remarks = [_POINTED if visit.survey else _CANNOT_POINT] if pointer else []
        remarks += [_POINT_INSTEAD] if visit.survey and analysis.shot is None else []
        update = self._picture(visit, time_s) | {
            self.visit: visit,
            self.pointers: {visit.path: pointer},
            self.card: cards.verdict(replace(analysis, notes=(*analysis.notes, *remarks))),
            self.correct: gr.update(visible=bool(visit.survey)),
            self.moment: gr.update(
                value=time_s, minimum=round(first_s, 2), maximum=round(last_s + 0.01, 2)
            ),
            self.unpoint: gr.update(interactive=bool(pointer)),
            self.repertoire: cards.repertoire(self._choices[visit.model].labels),
        }
        update |= self._suggestions.opened(self._choices.live().labels) if self._suggestions else {}
        if analysis.shot is None:
            yield update | self._no_evidence()
            return
        yield update | {
            self.why: gr.update(
                choices=_questions(analysis),
                value=analysis.shot,
                visible=bool(analysis.evidence and analysis.evidence.heatmaps),
            ),
            self.layers: gr.update(visible=bool(visit.survey)),
            self.bars: figures.probability_figure(analysis, analysis.shot),
            self.caption: cards.when_it_looked(analysis),
            self.timeline: figures.attention_figure(analysis),
        }
        yield from self._explain(visit, analysis.shot, layers)


def _questions(analysis: Analysis) -> list[tuple[str, str]]:
    return [
        (f"Why {'' if name == analysis.shot else 'not '}{title(name).lower()}? {percent(p)}", name)
        for name, p in analysis.probabilities.items()
    ]
