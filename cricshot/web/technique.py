"""The Technique tab: one stroke measured, or two side by side, called A and B."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
from cricshot.web.inputs import ClipInput, ClipSource, Demo, upload_box
from cricshot.web.rendering import CARDS, GOLD, GREEN, menu, new_figure, plot, result_area
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.page import TEMPLATES, Updates, Values
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import CLIP_CACHE

_FIND = ("Work it out", "")
_HANDS = [_FIND, ("Right-handed", "right"), ("Left-handed", "left")]
_SLOWED = [(f"{n} times slower", str(n)) for n in (2, 3, 4, 5, 6, 8, 10, 16)]
_VIEWS = [_FIND, ("From the front", "front"), ("Side-on", "side")]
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


_StrokeRequest = tuple[ClipSource, Overrides]
"""What one side's controls hold."""
_menu = partial(menu, value="", min_width=135)


class _Side:
    """The controls of one stroke."""

    def __init__(self, demo: Demo, letter: str, heading: str) -> None:
        self._catalog, self.letter = demo.catalog, letter
        self.cached = gr.State(time_to_live=KEPT_S)
        """What was last asked and measured, so that a change on the other side costs nothing."""
        with gr.Column(min_width=300, elem_id=f"stroke-{letter.lower()}"):
            upload = upload_box(label=heading)
            with gr.Row():
                example = _menu([("None", ""), *demo.examples], label="Or an example")
                self.hand = _menu(_HANDS, label="Bats")
                self.slowdown = _menu([_FIND, ("Life speed", "1"), *_SLOWED], label="Pace")
                self.view = _menu(_VIEWS, label="Filmed")
            self.clip_input = ClipInput(demo, upload, example)
        self.controls = (*self.clip_input.controls, self.hand, self.slowdown, self.view)

    def request(self, values: Values, shot: str) -> _StrokeRequest | None:
        slowdown = float(values[self.slowdown]) if values[self.slowdown] else None
        hand, view = values[self.hand] or None, values[self.view] or None
        overrides = Overrides(shot or None, hand, slowdown, view)
        return (source, overrides) if (source := self.clip_input.chosen(values)) else None

    def measure(self, source: ClipSource, overrides: Overrides) -> _MeasuredStroke:
        pipeline = stroke_finder(self._catalog.live())
        clip = CLIP_CACHE.open(self.clip_input.path(source))
        technique = measure_technique(pipeline, clip, source.name, overrides)
        pictures = [(frame, jpeg(picture(clip, frame))) for frame in technique.frames]
        return _MeasuredStroke(technique, pictures)


def add_technique_tab(demo: Demo) -> None:
    headings = f"A stroke, in a clip of up to {MAX_DURATION_S} s", "Another, to compare with it"
    with gr.Row():
        sides = [_Side(demo, *named) for named in zip("AB", headings, strict=True)]
    shots = [("The shot that it is taken for", ""), *((title(s.name), s.name) for s in SHOTS)]
    shot = _menu(shots, label="Set it among training strokes of", elem_id="technique-shot")
    welcome = _PANELS.welcome()
    verdicts = result_area(welcome, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: plot(min_width=270) for name in CURVES}
        findings = gr.HTML()

    def read(values: Values) -> dict[_Side, _StrokeRequest] | None:
        asked = {side: request for side in sides if (request := side.request(values, values[shot]))}
        return asked or None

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
                    stroke = side.measure(*request)
                except CricShotError as error:
                    cards[side.letter] = side.clip_input.refusal(request[0], error, tracker.retry)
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
            mode="lines",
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
