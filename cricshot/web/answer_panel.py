"""The right-hand side of the Classify tab, and the steps that fill it."""

from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError
from cricshot.explain import overlay
from cricshot.pipeline import Pipeline
from cricshot.shots import title
from cricshot.vision.survey import Pointer
from cricshot.web import cards, figures
from cricshot.web.choices import Choices
from cricshot.web.events import Updates, replay_file
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.turns import Turns
from cricshot.web.suggest import SuggestionBox
from cricshot.web.troubles import failure
from cricshot.web.visit import NEWEST, Visit, still_here
from cricshot.wording import percent


class AnswerPanel:
    def __init__(self, choices: Choices, turns: Turns, suggestions: bool) -> None:
        self._choices = choices
        self.visit = gr.State(time_to_live=KEPT_S)
        self.drawn = gr.State()
        self.card = gr.HTML(cards.WELCOME, elem_id="verdict")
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
        self._suggestions = SuggestionBox(self.visit, turns) if suggestions else None
        self.repertoire = gr.HTML(cards.repertoire(choices.live().labels), render=False)
        self.outputs = [part for part in vars(self).values() if isinstance(part, gr.blocks.Block)]
        self.outputs += self._suggestions.outputs if self._suggestions else []

    def show(self, path: str | None, name: str | None, model: str, layers: list[str]) -> Updates:
        yield self.only(cards.working(0) if path else cards.WELCOME)
        if path is None:
            return
        try:
            clip, classifier = NEWEST.open(path), self._choices[model]
        except CricShotError as error:
            yield self.only(cards.verdict(failure(name or path, error)))
            return
        if not isinstance(classifier, Pipeline):
            yield {self.card: cards.busy("Watching the clip")}
            yield from self._answer(
                Visit(path, classifier.analyse(clip, name or path)), model, layers
            )
            return
        yield {self.card: cards.working(1)}
        survey = classifier.survey(clip)
        yield {self.card: cards.working(2)}
        spot = classifier.spot(clip, survey)
        yield {self.card: cards.working(3)}
        analysis = classifier.judge(clip, spot, name or path)
        yield from self._answer(Visit(path, analysis, survey), model, layers)

    def ask_again(self, visit: Visit | None, model: str, layers: list[str]) -> Updates:
        """Another model has been chosen."""
        if visit:
            yield from self.show(still_here(visit).path, visit.analysis.file, model, layers)
        else:
            yield self.only(cards.WELCOME) | {
                self.repertoire: cards.repertoire(self._choices[model].labels)
            }

    def point(
        self, visit: Visit | None, time_s: float, model: str, layers: list[str], at: gr.SelectData
    ) -> Updates:
        visit = still_here(visit)
        clip = NEWEST.open(visit.path)
        zoom = overlay.zoom_for(clip)
        pointer = Pointer(time_s, at.index[0] / zoom, at.index[1] / zoom)
        pipeline = self._choices[model]
        if not (isinstance(pipeline, Pipeline) and visit.survey):
            raise gr.Error("This model does not look for the striker.", print_exception=False)
        spot = pipeline.spot(clip, visit.survey, pointer)
        if spot is None:
            gr.Warning("Nobody was found there. Click on the middle of the batter.")
            yield {self.visit: visit}
            return
        yield {self.card: cards.working(3)}
        analysis = pipeline.judge(clip, spot, visit.analysis.file)
        yield from self._answer(Visit(visit.path, analysis, visit.survey), model, layers)

    def explain_anew(
        self, visit: Visit | None, drawn: object, shot: str, layers: list[str]
    ) -> Updates:
        """A dropdown reports each pick twice, and each time that it loses the focus."""
        if drawn != (shot, layers):
            yield from self.explain(visit, shot, layers)

    def explain(self, visit: Visit | None, shot: str, layers: list[str]) -> Updates:
        visit = still_here(visit)
        clip, analysis = NEWEST.open(visit.path), visit.analysis
        drawn = [overlay.Layer(layer) for layer in layers] if visit.survey else overlay.ALL_LAYERS
        frames = overlay.key_frames(clip, analysis, shot, drawn)
        yield {
            self.drawn: (shot, layers),
            self.bars: figures.probability_figure(analysis, shot),
            self.strip: cards.film_strip(analysis, frames, overlay.replay_moments(clip, analysis)),
        }
        yield {self.replay: replay_file(clip, analysis, shot, drawn)}

    def seek(self, visit: Visit | None, time_s: float) -> Updates:
        visit = still_here(visit)
        yield {self.frame: overlay.marked_frame(NEWEST.open(visit.path), visit.analysis, time_s)}

    def only(self, card: str) -> dict[Any, Any]:
        parts = [self.correct, *([self._suggestions.box] if self._suggestions else [])]
        hidden = {part: gr.update(visible=False) for part in parts}
        emptied = {self.visit: None, self.replay: None, self.strip: "", self.caption: ""}
        return hidden | emptied | {self.card: card}

    def _answer(self, visit: Visit, model: str, layers: list[str]) -> Updates:
        """The verdict and the charts at once; the overlays follow."""
        analysis, clip = visit.analysis, NEWEST.open(visit.path)
        last_s = float(clip.times[-1])
        time_s = round(analysis.stroke.contact_s if analysis.stroke else last_s / 2, 2)
        update: dict[Any, Any] = {
            self.visit: visit,
            self.card: cards.verdict(analysis),
            self.correct: gr.update(visible=bool(visit.survey)),
            self.moment: gr.update(maximum=round(last_s + 0.01, 2), value=time_s),
            self.frame: overlay.marked_frame(clip, analysis, time_s),
        }
        labels = self._choices[model].labels
        update[self.repertoire] = cards.repertoire(labels)
        update |= self._suggestions.opened(self._choices.live().labels) if self._suggestions else {}
        if analysis.shot is None:
            yield update | {self.replay: None, self.caption: ""}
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
        yield from self.explain(visit, analysis.shot, layers)


def _questions(analysis: Analysis) -> list[tuple[str, str]]:
    return [
        (f"Why {'' if name == analysis.shot else 'not '}{title(name).lower()}? {percent(p)}", name)
        for name, p in analysis.probabilities.items()
    ]
