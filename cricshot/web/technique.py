"""The Technique tab: one stroke measured, or two side by side, called A and B."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from typing import Any

import gradio as gr
import numpy as np
import plotly.graph_objects as go

from cricshot.analysis import Hand
from cricshot.arrays import Floats
from cricshot.classifier import stroke_finder
from cricshot.errors import CricShotError
from cricshot.reports.technique import CUES_CAVEAT, VIEWS
from cricshot.shots import SHOTS, title
from cricshot.technique import drawing
from cricshot.technique.drawing import KEY_PHASES
from cricshot.technique.measures import METRICS, Measure, Metric
from cricshot.technique.result import Comparison, Curve, Difference, Technique
from cricshot.technique.study import CURVES, Known, study
from cricshot.video.limits import MAX_DURATION_S
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web import rendering
from cricshot.web.clip_input import ClipInput, ClipSource, Examples
from cricshot.web.model_catalog import ModelCatalog
from cricshot.web.rendering import GOLD, GREEN, styled
from cricshot.web.request_tracker import RequestTracker
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import Updates, Values
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import CLIP_CACHE

WELCOME = """
<section class="card welcome">
  <h2>How was it played?</h2>
  <p>Give it a stroke, and it measures stance, balance, head, feet, bat and elbow. Give it two, and
     it lines them up at contact.</p>
  <p class="quiet">Film the whole batter from the bowler's end, from a second before the ball
     arrives. Film side-on to see the stride.</p>
</section>
"""


@dataclass(frozen=True)
class MeasuredStroke:
    technique: Technique
    pictures: tuple[bytes, ...]
    """A JPEG of each of its frames."""


def badge(letter: str, strokes: Mapping[str, object]) -> str:
    """A stroke needs its letter only beside another."""
    return f'<b class="letter {letter.lower()}">{letter}</b>' if len(strokes) > 1 else ""


def _verdict(technique: Technique) -> str:
    seen = [f"{VIEWS[technique.view].capitalize()}."] if technique.view else []
    return rendering.verdict(replace(technique.analysis, notes=(*seen, *technique.notes)))


def side_by_side(verdicts: Mapping[str, str]) -> str:
    parts = (f"<div>{badge(letter, verdicts)}{card}</div>" for letter, card in verdicts.items())
    return f'<div class="pair">{"".join(parts)}</div>'


def _frames(strokes: Mapping[str, MeasuredStroke]) -> str:
    """Every frame under one slider of time from contact, and each stroke's key frames."""
    if not strokes:
        return ""
    techniques = [stroke.technique for stroke in strokes.values()]
    turned = len(strokes) > 1 and Comparison(*techniques).mirrors_second
    reels, strips = [], []
    for letter, stroke in strokes.items():
        mirrored, mark = " mirrored" * (turned and letter == "B"), badge(letter, strokes)
        reels.append(f'<div class="reel{mirrored}">{mark}{_reel(stroke)}</div>')
        strips.append(f'<div class="phases{mirrored}">{mark}{_key_frames(stroke)}</div>')
    offsets = [frame.offset_s for technique in techniques for frame in technique.frames]
    return f"""
    <div class="motion strokes-{len(strokes)}">
      <div>
        <h3 class="section">Frame by frame</h3>
        <div class="reels">{"".join(reels)}</div>
        <label class="scrub">
          <input type="range" min="{min(offsets):.2f}" max="{max(offsets):.2f}" step="0.01"
                 value="0" aria-label="Seconds from contact"><output>contact</output>
        </label>
      </div>
      <div>
        <h3 class="section">Key frames</h3>{"".join(strips)}
        <p class="quiet">The front arm and leg are blue, and the bat is gold where it was found.
          {"B is shown in a mirror, so that both bat the same way round." * turned}</p>
      </div>
    </div>
    <h3 class="section">Angles through the stroke</h3>
    <p class="quiet">Each band lies between two readings of the pose. Bends rest on depth that is
      inferred, and not seen.</p>"""


def _reel(stroke: MeasuredStroke) -> str:
    return "".join(
        f'<img alt="{frame.time_s:.2f} s" data-offset="{frame.offset_s:.3f}"'
        f' src="{data_address(picture)}" class="{"shown" * (frame.phase == "contact")}">'
        for frame, picture in zip(stroke.technique.frames, stroke.pictures, strict=True)
    )


def _key_frames(stroke: MeasuredStroke) -> str:
    keys = dict.fromkeys(KEY_PHASES, "")
    for frame, picture in zip(stroke.technique.frames, stroke.pictures, strict=True):
        if frame.phase:
            keys[frame.phase] = f"""
            <button data-offset="{frame.offset_s:.3f}" class="{frame.phase}">
              <img alt="" src="{data_address(picture)}">{frame.phase.capitalize()}
            </button>"""
    return "".join(
        key or f'<div class="unseen"><span>Not in the clip</span>{phase.capitalize()}</div>'
        for phase, key in keys.items()
    )


def cues(strokes: Mapping[str, Technique]) -> str:
    items = "".join(
        f"<li>{badge(letter, strokes)}<b>{escape(cue.advice)}</b><br>{escape(cue.because)}</li>"
        for letter, technique in strokes.items()
        for cue in technique.cues
    )
    if not items:
        return ""
    return f"""
    <section class="card uncertain cues">
      <h3>Worth a look</h3><ul>{items}</ul><p class="quiet note">{CUES_CAVEAT}</p>
    </section>"""


_FIND = ("Work it out", "")
_SLOWDOWNS = (1, 2, 3, 4, 5, 6, 8, 10, 16)


@dataclass(frozen=True)
class _StrokeRequest:
    """What one side's controls hold."""

    source: ClipSource
    known: Known


class _Side:
    def __init__(self, letter: str, heading: str, examples: Examples, scheduler: Scheduler) -> None:
        self.letter = letter
        self.held = gr.State(time_to_live=KEPT_S)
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

    def ask(self, values: Values, shot: str) -> _StrokeRequest | None:
        hand: Hand | None = values[self.hand] or None
        slowdown = float(values[self.slowdown]) if values[self.slowdown] else None
        known = Known(shot or None, hand, slowdown, values[self.view] or None)
        source = self.clip_input.chosen(values)
        return _StrokeRequest(source, known) if source else None

    def measure(self, catalog: ModelCatalog, ask: _StrokeRequest) -> MeasuredStroke:
        pipeline = stroke_finder(catalog.live())
        clip = CLIP_CACHE.open(self.clip_input.path(ask.source))
        technique = study(pipeline, clip, ask.source.name, ask.known)
        return MeasuredStroke(
            technique, tuple(jpeg(drawing.picture(clip, frame)) for frame in technique.frames)
        )


def _menu(label: str, options: Iterable[tuple[str, str]], **more: Any) -> gr.Dropdown:
    return gr.Dropdown(
        list(options),
        value="",
        label=label,
        filterable=False,
        interactive=True,
        min_width=135,
        **more,
    )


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
    verdicts = rendering.result_area(WELCOME, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: gr.Plot(show_label=False, min_width=270) for name in CURVES}
        findings = gr.HTML()

    def read(values: Values) -> dict[_Side, _StrokeRequest] | None:
        return {side: ask for side in sides if (ask := side.ask(values, values[shot]))} or None

    def only(card: str) -> Values:
        return {verdicts: card, frames: "", findings: ""}

    def show(asks: dict[_Side, _StrokeRequest], values: Values) -> Updates:
        said: dict[str, str] = {}
        measured: dict[str, MeasuredStroke] = {}
        for side, ask in asks.items():
            if (held := values[side.held]) and held[0] == ask:
                stroke: MeasuredStroke = held[1]
            else:
                yield only(rendering.busy(f"Measuring stroke {side.letter}"))
                try:
                    stroke = side.measure(catalog, ask)
                except CricShotError as error:
                    said[side.letter] = side.clip_input.refusal(ask.source, error, tracker.retry)
                    continue
            yield {side.held: (ask, stroke)}
            said[side.letter] = _verdict(stroke.technique)
            measured |= {side.letter: stroke} if stroke.pictures else {}
        techniques = {letter: stroke.technique for letter, stroke in measured.items()}
        yield {
            verdicts: side_by_side(said),
            frames: _frames(measured),
            findings: cues(techniques) + table(techniques),
        } | {plot: angle_figure(name, techniques) for name, plot in plots.items()}

    kept = [side.held for side in sides]
    outputs = [verdicts, frames, findings, *plots.values(), *kept]
    tracker = RequestTracker[dict[_Side, _StrokeRequest]](scheduler, outputs, only, WELCOME)
    tracker.follow([shot, *(part for side in sides for part in side.controls)], read, show, kept)
    return [side.clip_input for side in sides]


_BASES = {"body": "", "bat": "from the bat", "hands": "hands stand in for the bat"}


def table(strokes: Mapping[str, Technique]) -> str:
    if not strokes:
        return ""
    pair = Comparison(*strokes.values()).differences if len(strokes) > 1 else ()
    differences = {difference.first.name: difference for difference in pair}
    sections = "".join(
        f"<section><h4>{aspect}</h4>"
        + "".join(_row(metric, strokes, differences.get(metric.name)) for metric in metrics)
        + "</section>"
        for aspect, metrics in groupby(METRICS, lambda metric: metric.aspect)
    )
    among = " and ".join(
        dict.fromkeys(
            f"the {title(t.reference_shot).lower()}" for t in strokes.values() if t.reference_shot
        )
    )
    key = f"""Each bar is the middle half of the training strokes of {escape(among)}, and its line
      their middle 90%. There is none where they are too few."""
    return f"""
    <h3 class="section">Measures</h3>
    <p class="quiet">% is of the batter's height. {key if among else ""}</p>
    <div class="measures">{sections}</div>"""


def _row(metric: Metric, strokes: Mapping[str, Technique], difference: Difference | None) -> str:
    measures = {letter: technique[metric.name] for letter, technique in strokes.items()}
    reasons = {measure.reason for measure in measures.values()}
    if len(reasons) == 1 and (reason := reasons.pop()):
        return f"""
        <div class="measure withheld" data-name="{metric.name}">
          <b>{metric.title}</b><span class="reason">{escape(reason)}</span>
        </div>"""
    basis = _BASES[metric.basis] or "depth is inferred" * metric.inferred
    ends = _ends(list(measures.values()))
    lines = "".join(
        f'<div class="finding {letter.lower()}">{_finding(m, badge(letter, strokes), ends)}</div>'
        for letter, m in measures.items()
    )
    return f"""
    <div class="measure" data-name="{metric.name}">
      <b>{metric.title}</b>{f'<span class="basis">{basis}</span>' if basis else ""}
      <small>{metric.meaning}</small>{lines}{_change(difference)}
    </div>"""


def _ends(measures: Sequence[Measure]) -> tuple[float, float]:
    """Of the one scale on which a measure's bars are drawn."""
    places = [measure.value for measure in measures if measure.value is not None] or [0]
    places += [m.rank.distribution.at(p) for m in measures if m.rank for p in (5, 95)]
    margin = measures[0].metric.tolerance / 2
    return min(places) - margin, max(places) + margin


def _finding(measure: Measure, mark: str, ends: tuple[float, float]) -> str:
    if measure.value is None:
        return f'<span class="reason">{mark}{escape(measure.reason or "")}</span>'
    number, _, unit = measure.metric.format(measure.value).partition(" ")
    word = measure.reading or unit
    value = f'<span class="value">{mark}{number}{f"<small>{word}</small>" if word else ""}</span>'
    if not measure.rank:
        return value
    distribution = measure.rank.distribution
    places = {f"p{p}": distribution.at(p) for p in (5, 25, 50, 75, 95)} | {"here": measure.value}
    style = ";".join(
        f"--{n}:{(at - ends[0]) / (ends[1] - ends[0]):.1%}" for n, at in places.items()
    )
    return f"""{value}
    <span class="spread" style="{style}"><i class="whisker"></i><i class="box"></i>
      <i class="median"></i><i class="here"></i></span>
    <small>{measure.rank.text.capitalize()};
      <span>usually {measure.usual_range}</span></small>"""


def _change(difference: Difference | None) -> str:
    if difference is None or difference.first.value is None or difference.second.value is None:
        return ""
    if difference.value is None:
        return f'<p class="change">{escape(difference.reason or "")}</p>'
    amount = f"B less A: {difference.first.metric.format(difference.value, signed=True)}"
    if difference.clear:
        return f'<p class="change clear">{amount}</p>'
    return f'<p class="change">{amount}, too small to tell from noise</p>'


_COLOURS = {"A": GREEN, "B": "#8b5cf6"}


def angle_figure(name: str, strokes: Mapping[str, Technique]) -> go.Figure:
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
            np.stack([curve.offsets_s, curve.readings.min(axis=0)])[:, run],
            np.stack([curve.offsets_s, curve.readings.max(axis=0)])[:, run[::-1]],
            np.full((2, 1), np.nan),
        )
    ]
    x, y = np.hstack(outline)
    return _with_gaps(x), _with_gaps(y)


def _with_gaps(values: Floats) -> list[float | None]:
    return [round(float(value), 2) if np.isfinite(value) else None for value in values]
