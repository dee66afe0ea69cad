"""The Technique tab: one stroke measured, or two side by side, called A and B."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gradio as gr
import numpy as np
import plotly.graph_objects as go

from cricshot.arrays import Floats
from cricshot.errors import CricShotError
from cricshot.pipeline import stroke_finder
from cricshot.reports.technique import CUES_CAVEAT, VIEWS
from cricshot.shots import SHOTS, title
from cricshot.technique.drawing import picture
from cricshot.technique.measures import KEY_PHASES, METRICS, Measure
from cricshot.technique.pipeline import CURVES, Overrides, measure_technique
from cricshot.technique.result import Comparison, Curve, PoseFrame, Technique
from cricshot.templating import Template
from cricshot.video.limits import MAX_DURATION_S
from cricshot.vision.pixels import data_address, jpeg
from cricshot.vision.stroke import Hand
from cricshot.web.clip_input import ClipInput, ClipSource, Examples
from cricshot.web.model_catalog import ModelCatalog
from cricshot.web.rendering import CARDS, GOLD, GREEN, menu, plot, result_area, styled
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import TEMPLATES, Updates, Values
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import CLIP_CACHE

_FIND = ("Work it out", "")
_SLOWDOWNS = (1, 2, 3, 4, 5, 6, 8, 10, 16)
_COLOURS = {"A": GREEN, "B": "#8b5cf6"}


def _box_plot_style(measure: Measure, measures: Sequence[Measure]) -> str:
    """CSS variables that place a measure and its percentiles on a scale that fits `measures`."""
    assert measure.rank and measure.value is not None
    ends = [m.value for m in measures if m.value is not None]
    ends += [m.rank.distribution.at(p) for m in measures if m.rank for p in (5, 95)]
    low, high = min(ends) - measure.metric.tolerance / 2, max(ends) + measure.metric.tolerance / 2
    places = {f"p{p}": measure.rank.distribution.at(p) for p in (5, 25, 50, 75, 95)}
    places["here"] = measure.value
    return ";".join(f"--{name}:{(at - low) / (high - low):.1%}" for name, at in places.items())


_PANELS = Template(
    TEMPLATES / "technique.html",
    CUES_CAVEAT=CUES_CAVEAT,
    KEY_PHASES=KEY_PHASES,
    METRICS=METRICS,
    box_plot_style=_box_plot_style,
    data_address=data_address,
)


@dataclass(frozen=True)
class _MeasuredStroke:
    technique: Technique
    pictures: list[tuple[PoseFrame, bytes]]
    """Each of its frames, with a JPEG of it."""

    def verdict(self) -> str:
        technique = self.technique
        seen = [f"{VIEWS[technique.view].capitalize()}."] if technique.view else []
        return CARDS.verdict(replace(technique.analysis, notes=(*seen, *technique.notes)))


@dataclass(frozen=True)
class _StrokeRequest:
    """What one side's controls hold."""

    source: ClipSource
    overrides: Overrides


class _Side:
    """The controls of one stroke."""

    def __init__(self, letter: str, heading: str, examples: Examples, scheduler: Scheduler) -> None:
        self.letter = letter
        self.cached = gr.State(time_to_live=KEPT_S)
        """What was last asked and measured, so that a change on the other side costs nothing."""
        with gr.Column(min_width=300, elem_id=f"stroke-{letter.lower()}"):
            self.upload = gr.File(label=heading, height=130)
            with gr.Row():
                self.example = _menu("Or an example", [("None", ""), *((n, n) for n in examples)])
                self.hand = _menu(
                    "Bats", [_FIND, ("Right-handed", "right"), ("Left-handed", "left")]
                )
                paces = (
                    (f"{n} times slower" if n > 1 else "Life speed", str(n)) for n in _SLOWDOWNS
                )
                self.slowdown = _menu("Pace", [_FIND, *paces])
                self.view = _menu(
                    "Filmed", [_FIND, ("From the front", "front"), ("Side-on", "side")]
                )
            self.clip_input = ClipInput(self.upload, self.example, examples, scheduler)
        self.controls = (*self.clip_input.controls, self.hand, self.slowdown, self.view)

    def request(self, values: Values, shot: str) -> _StrokeRequest | None:
        hand: Hand | None = values[self.hand] or None
        slowdown = float(values[self.slowdown]) if values[self.slowdown] else None
        overrides = Overrides(shot or None, hand, slowdown, values[self.view] or None)
        source = self.clip_input.chosen(values)
        return _StrokeRequest(source, overrides) if source else None

    def measure(self, catalog: ModelCatalog, request: _StrokeRequest) -> _MeasuredStroke:
        pipeline = stroke_finder(catalog.live())
        clip = CLIP_CACHE.open(self.clip_input.path(request.source))
        technique = measure_technique(pipeline, clip, request.source.name, request.overrides)
        pictures = [(frame, jpeg(picture(clip, frame))) for frame in technique.frames]
        return _MeasuredStroke(technique, pictures)


def _menu(label: str, options: Iterable[tuple[str, str]], **more: Any) -> gr.Dropdown:
    return menu(list(options), value="", label=label, min_width=135, **more)


def add_technique_tab(
    catalog: ModelCatalog, examples: Examples, scheduler: Scheduler
) -> list[ClipInput]:
    with gr.Row():
        sides = (
            _Side("A", f"A stroke, in a clip of up to {MAX_DURATION_S} s", examples, scheduler),
            _Side("B", "Another, to compare with it", examples, scheduler),
        )
    shots = [("The shot that it is taken for", ""), *((title(s.name), s.name) for s in SHOTS)]
    shot = _menu("Set it among training strokes of", shots, elem_id="technique-shot")
    welcome = _PANELS.welcome()
    verdicts = result_area(welcome, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: plot(min_width=270) for name in CURVES}
        findings = gr.HTML()

    def read(values: Values) -> dict[_Side, _StrokeRequest] | None:
        return {
            side: request for side in sides if (request := side.request(values, values[shot]))
        } or None

    def only(card: str) -> Values:
        return {verdicts: card, frames: "", findings: ""}

    def show(requests: dict[_Side, _StrokeRequest], values: Values) -> Updates:
        cards: dict[str, str] = {}
        measured: dict[str, _MeasuredStroke] = {}
        for side, request in requests.items():
            if (cached := values[side.cached]) and cached[0] == request:
                stroke: _MeasuredStroke = cached[1]
            else:
                yield only(CARDS.busy(f"Measuring stroke {side.letter}"))
                try:
                    stroke = side.measure(catalog, request)
                except CricShotError as error:
                    cards[side.letter] = side.clip_input.refusal(
                        request.source, error, tracker.retry
                    )
                    continue
            yield {side.cached: (request, stroke)}
            cards[side.letter] = stroke.verdict()
            measured |= {side.letter: stroke} if stroke.pictures else {}
        techniques = {letter: stroke.technique for letter, stroke in measured.items()}
        pair = Comparison(*techniques.values()) if len(techniques) > 1 else None
        yield {
            verdicts: _PANELS.verdicts(cards),
            frames: _PANELS.frames(measured, pair) if measured else "",
            findings: _PANELS.findings(techniques, pair) if measured else "",
        } | {part: angle_figure(name, techniques) for name, part in plots.items()}

    kept = [side.cached for side in sides]
    outputs = [verdicts, frames, findings, *plots.values(), *kept]
    tracker = RequestTracker[dict[_Side, _StrokeRequest]](scheduler, outputs, only, welcome)
    tracker.follow([shot, *(part for side in sides for part in side.controls)], read, show, kept)
    return [side.clip_input for side in sides]


def angle_figure(name: str, strokes: Mapping[str, Technique]) -> go.Figure:
    """One angle through each stroke, aligned at contact."""
    figure = go.Figure()
    curves = {letter: t.curves[name] for letter, t in strokes.items() if name in t.curves}
    for letter, curve in curves.items():
        colour = _COLOURS[letter if len(strokes) > 1 else "A"]
        x, y = _band(curve)
        figure.add_scatter(
            x=x, y=y, mode="none", fill="toself", fillcolor=colour, opacity=0.2, hoverinfo="skip"
        )
        figure.add_scatter(
            x=curve.offsets_s.round(2).tolist(),
            y=_with_gaps(curve.degrees),
            mode="lines",
            line={
                "color": colour,
                "width": 3,
                "dash": "dash" if letter == "B" and len(strokes) > 1 else "solid",
            },
            hovertemplate=f"{f'{letter}: ' * (len(strokes) > 1)}%{{y:.0f}}°<extra></extra>",
        )
    if curves:
        figure.add_vline(0, line={"color": GOLD, "dash": "dot"}, layer="below")
    else:
        figure.add_annotation(
            text="The clip does not show it.", xref="paper", yref="paper", showarrow=False
        )
    figure.update_xaxes(
        tickvals=[-0.6, -0.3, 0, 0.3],
        ticktext=["-0.6 s", "-0.3 s", "contact", "0.3 s"],
        showgrid=False,
        visible=bool(curves),
    )
    figure.update_yaxes(ticksuffix="° ", rangemode="tozero", visible=bool(curves))
    heading = {"text": name, "x": 0.04, "font": {"size": 16}}
    return styled(figure, height=230).update_layout(title=heading, margin={"t": 40}, hovermode="x")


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
