"""The Technique tab: one stroke measured, or two side by side, called A and B."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import gradio as gr
import numpy as np
import plotly.graph_objects as go
from markupsafe import Markup

from cricshot.analysis import Analysis
from cricshot.arrays import Floats
from cricshot.errors import CricShotError
from cricshot.pipeline import stroke_finder
from cricshot.reports.feedback_card import CAVEAT, LONGEST_NOTE, FeedbackCard
from cricshot.reports.technique import RULES_CAVEAT, not_measured
from cricshot.shots import SHOTS, title
from cricshot.technique.drawing import picture
from cricshot.technique.measures import KEY_PHASES, METRICS, Measure
from cricshot.technique.pipeline import CURVES, measure_stroke
from cricshot.technique.result import Comparison, Curve, PoseFrame, Technique
from cricshot.templating import Template
from cricshot.video.clip import Clip
from cricshot.video.limits import MAX_DURATION_S
from cricshot.vision.pixels import data_address, jpeg
from cricshot.vision.stroke import Overrides
from cricshot.web.corrections import CHOICES, read_choice
from cricshot.web.inputs import ClipInput, ClipSource, Demo, upload_box
from cricshot.web.rendering import (
    CARDS,
    GOLD,
    GREEN,
    menu,
    new_figure,
    plot,
    result_area,
    stroke_list,
)
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.page import PRIVATE, QUIET, TEMPLATES, Updates, Values
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import CLIP_CACHE
from cricshot.wording import NO_CLEAR_STROKE, read_clock

_COLOURS = {"A": GREEN, "B": "#8b5cf6"}


def _scale_style(measure: Measure, measures: Sequence[Measure]) -> str:
    """CSS variables that place a value, its error and its sound range on a scale for `measures`."""
    ends = [end for m in measures for end in (m.value, *(m.sound or ())) if end is not None]
    value, error, (start, end) = measure.value or 0, measure.error or 0, measure.sound or (0, 0)
    low, high = min(ends) - error, max(ends) + error
    places = {"start": start, "end": end, "least": value - error, "most": value + error}
    places["here"] = value
    return ";".join(f"--{name}:{(at - low) / (high - low):.1%}" for name, at in places.items())


_PANELS = Template(
    TEMPLATES / "technique.html",
    CAVEAT=CAVEAT,
    LONGEST_NOTE=LONGEST_NOTE,
    RULES_CAVEAT=RULES_CAVEAT,
    KEY_PHASES=KEY_PHASES,
    METRICS=METRICS,
    scale_style=_scale_style,
    data_address=data_address,
    jpeg=jpeg,
    not_measured=not_measured,
)


def feedback_card(clip: Clip, technique: Technique, note: str = "") -> Markup:
    """A stroke's feedback card. Raises CricShotError if it was not measured."""
    card = FeedbackCard.of(clip, technique)
    return _PANELS.feedback(card, np.asarray(card.draw()), note)


class _StrokeRequest(NamedTuple):
    """What one side's controls hold."""

    source: ClipSource
    given: Overrides
    """All but the contact."""
    contact: str
    """As it was typed."""
    shot: str | None


@dataclass(frozen=True)
class _MeasuredStroke:
    request: _StrokeRequest
    technique: Technique
    pictures: list[tuple[PoseFrame, bytes]]
    """Each of its frames, with a JPEG of it."""
    card: Markup
    """The list of the clip's strokes, its feedback card and its verdict."""

    def found(self, request: _StrokeRequest) -> Analysis | None:
        """The stroke that another request asks for, if it was found along with this one."""
        if (request.source, request.given) != (self.request.source, self.request.given):
            return None
        analysis = self.technique.analysis
        clear = (s.contact_s or 0 for s in analysis.strokes if NO_CLEAR_STROKE not in s.notes)
        listed = (analysis.nearest(time_s) for time_s in clear if _typed(time_s) == request.contact)
        return analysis if request.contact == self.request.contact else next(listed, None)


_typed = "{:.2f}".format
_menu = partial(menu, value="", min_width=160)


class _Side:
    """The controls of one stroke."""

    def __init__(self, demo: Demo, letter: str, heading: str) -> None:
        self._catalog, self.letter = demo.catalog, letter
        self.cached = gr.State(time_to_live=KEPT_S)
        """What was last measured, so that a change on the other side costs nothing."""
        with gr.Column(min_width=300, elem_id=f"stroke-{letter.lower()}"):
            with gr.Row(equal_height=True):
                upload = upload_box(label=heading, scale=2)
                example = _menu([("None", ""), *demo.examples], label="Or an example")
            with gr.Accordion("Contact, hand, view and pace", open=False), gr.Row():
                self.typed = gr.Textbox(
                    label="Contact (s)", placeholder="Work it out", max_lines=1, min_width=160
                )
                self._menus = {
                    name: _menu(choices, label=label) for name, (label, choices) in CHOICES.items()
                }
            self.clip_input = ClipInput(demo, upload, example)
            self.contact = gr.Textbox("", visible=False)
            """What was typed, once it is whole. A contact is forgotten with its clip."""
        whole = [self.typed.submit, self.typed.blur]
        gr.on(whole, None, self.typed, self.contact, js="text => text.trim()", **PRIVATE)
        changes = [control.change for control in self.clip_input.controls]
        # Gradio gives a folded box its update just after it appears, over anything typed by then.
        forget = 'typed => [typed ? "" : undefined, ""]'
        gr.on(changes, None, self.typed, [self.typed, self.contact], js=forget, **PRIVATE)
        self.controls = (*self.clip_input.controls, self.contact, *self._menus.values())

    def request(self, values: Values, shot: str) -> _StrokeRequest | None:
        if not (source := self.clip_input.chosen(values)):
            return None
        given = Overrides()
        for name, control in self._menus.items():
            given = replace(given, **read_choice(name, values[control]))
        return _StrokeRequest(source, given, values[self.contact] or "", shot or None)

    def measure(self, request: _StrokeRequest, last: _MeasuredStroke | None) -> _MeasuredStroke:
        source, given, contact, shot = request
        given = replace(given, contact_s=read_clock(contact) if contact else None)
        pipeline = stroke_finder(self._catalog.live())
        clip = CLIP_CACHE.open(self.clip_input.path(source))
        if not (analysis := last and last.found(request)):
            analysis = pipeline.analyse(clip, source.name, given).detached()
        technique = measure_stroke(pipeline, clip, analysis, given, shot)
        pictures = [(frame, jpeg(picture(clip, frame))) for frame in technique.frames]
        verdict = CARDS.verdict(replace(technique.analysis, notes=technique.notes))
        feedback = feedback_card(clip, technique) if technique.frames else ""
        card = stroke_list(clip, analysis, self.letter) + feedback + verdict
        return _MeasuredStroke(request, technique, pictures, card)


def add_technique_tab(demo: Demo) -> None:
    shots = [("Work it out", ""), *((title(s.name), s.name) for s in SHOTS)]
    with gr.Row():
        sides = [_Side(demo, "A", f"A clip of up to {MAX_DURATION_S} s")]
        with gr.Column(min_width=300):
            shot = _menu(shots, label="The shot that was meant")
            with gr.Accordion("Compare with another stroke", open=False):
                sides.append(_Side(demo, "B", "The other stroke"))
    welcome = _PANELS.welcome()
    verdicts = result_area(welcome, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        findings = gr.HTML()
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: plot(min_width=270) for name in CURVES}

    def read(values: Values) -> dict[_Side, _StrokeRequest] | None:
        asked = {side: request for side in sides if (request := side.request(values, values[shot]))}
        return asked or None

    def only(card: str) -> Values:
        return {verdicts: card, frames: "", findings: ""}

    def show(requests: dict[_Side, _StrokeRequest], values: Values) -> Updates:
        cards: dict[str, str] = {}
        measured: dict[str, _MeasuredStroke] = {}
        for side, request in requests.items():
            stroke: _MeasuredStroke | None = values[side.cached]
            if not (stroke and stroke.request == request):
                yield only(CARDS.busy(f"Measuring stroke {side.letter}"))
                try:
                    stroke = side.measure(request, stroke)
                except CricShotError as error:
                    refusal = side.clip_input.refusal(request.source, error, tracker.retry)
                    cards[side.letter] = refusal
                    continue
            yield {side.cached: stroke}
            cards[side.letter] = stroke.card
            measured |= {side.letter: stroke} if stroke.pictures else {}
        techniques = {letter: stroke.technique for letter, stroke in measured.items()}
        pair = Comparison(*techniques.values()) if len(techniques) > 1 else None
        yield {
            verdicts: _PANELS.verdicts(cards),
            frames: _PANELS.frames(measured, pair) if measured else "",
            findings: _PANELS.findings(techniques, pair) if measured else "",
        } | {part: angle_figure(name, techniques) for name, part in plots.items()}

    def choose_stroke(click: gr.EventData) -> Values:
        [side] = (side for side in sides if side.letter == click.side)
        return dict.fromkeys((side.typed, side.contact), _typed(click.contact_s))

    verdicts.click(choose_stroke, None, [p for s in sides for p in (s.typed, s.contact)], **QUIET)
    kept = [side.cached for side in sides]
    outputs = [verdicts, frames, findings, *plots.values(), *kept]
    tracker = RequestTracker[dict[_Side, _StrokeRequest]](demo.scheduler, outputs, only, welcome)
    tracker.follow([shot, *(part for side in sides for part in side.controls)], read, show, kept)


def angle_figure(name: str, strokes: Mapping[str, Technique]) -> go.Figure:
    """One angle through each stroke, aligned at contact."""
    figure, is_pair = new_figure(height=230), len(strokes) > 1
    curves = {letter: t.curves[name] for letter, t in strokes.items() if name in t.curves}
    for letter, curve in curves.items():
        colour = _COLOURS[letter if is_pair else "A"]
        x, y = _band(curve)
        figure.add_scatter(
            x=x, y=y, mode="none", fill="toself", fillcolor=colour, opacity=0.2, hoverinfo="skip"
        )
        figure.add_scatter(
            x=curve.offsets_s.round(2).tolist(),
            y=_with_gaps(curve.degrees),
            mode="lines+markers",
            line={"color": colour, "width": 3},
            line_dash="dash" if is_pair and letter == "B" else "solid",
            hovertemplate=f"{f'{letter}: ' * is_pair}%{{y:.0f}}°<extra></extra>",
        )
    if curves:
        figure.add_vline(0, line={"color": GOLD, "dash": "dot"}, layer="below")
    else:
        figure.add_annotation(
            text="The clip does not show it.", xref="paper", yref="paper", showarrow=False
        )
    ticks = {-0.6: "-0.6 s", -0.3: "-0.3 s", 0: "contact", 0.3: "0.3 s"}
    figure.update_xaxes(tickvals=[*ticks], ticktext=[*ticks.values()], visible=bool(curves))
    figure.update_yaxes(ticksuffix="° ", rangemode="tozero", visible=bool(curves))
    heading = {"text": name, "x": 0.04, "font": {"size": 16}}
    return figure.update_layout(title=heading, margin={"t": 40}, hovermode="x")


def _band(curve: Curve) -> tuple[list[float | None], list[float | None]]:
    """An outline round each unbroken stretch: out along one reading and back along the other."""
    known = np.flatnonzero(np.isfinite(curve.degrees))
    outline = [
        part
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        for part in (
            np.stack([curve.offsets_s, curve.estimates.min(axis=0)])[:, run],
            np.stack([curve.offsets_s, curve.estimates.max(axis=0)])[:, run[::-1]],
            np.full((2, 1), np.nan),
        )
    ]
    x, y = np.hstack(outline)
    return _with_gaps(x), _with_gaps(y)


def _with_gaps(values: Floats) -> list[float | None]:
    return [round(float(value), 2) if np.isfinite(value) else None for value in values]
