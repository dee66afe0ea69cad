"""One stroke measured, or two side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import gradio as gr

from cricshot.analysis import Hand
from cricshot.classifier import stroke_finder
from cricshot.errors import CricShotError
from cricshot.shots import SHOTS, title
from cricshot.technique.drawing import picture
from cricshot.technique.study import CURVES, Known, study
from cricshot.video.limits import MAX_DURATION_S
from cricshot.vision.pixels import jpeg
from cricshot.web import cards
from cricshot.web.choices import Choices
from cricshot.web.events import Updates, Values
from cricshot.web.examples import Examples
from cricshot.web.latest import LatestRequest
from cricshot.web.picker import Choice, Picker
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.turns import Turns
from cricshot.web.technique import panels, table
from cricshot.web.technique.figures import angle_figure
from cricshot.web.technique.panels import Pictured
from cricshot.web.visit import NEWEST

_FIND = ("Work it out", "")
_SLOWDOWNS = (1, 2, 3, 4, 5, 6, 8, 10, 16)


@dataclass(frozen=True)
class _Ask:
    """What one side's controls hold."""

    choice: Choice
    known: Known


class _Side:
    def __init__(self, letter: str, heading: str, examples: Examples, turns: Turns) -> None:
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
            self.picker = Picker(self.upload, self.example, examples, turns)
        self.controls = (*self.picker.controls, self.hand, self.slowdown, self.view)

    def ask(self, values: Values, shot: str) -> _Ask | None:
        hand: Hand | None = values[self.hand] or None
        slowdown = float(values[self.slowdown]) if values[self.slowdown] else None
        known = Known(shot or None, hand, slowdown, values[self.view] or None)
        choice = self.picker.chosen(values)
        return _Ask(choice, known) if choice else None

    def measure(self, choices: Choices, ask: _Ask) -> Pictured:
        pipeline = stroke_finder(choices.live())
        clip = NEWEST.open(self.picker.path(ask.choice))
        technique = study(pipeline, clip, ask.choice.name, ask.known)
        return Pictured(technique, tuple(jpeg(picture(clip, frame)) for frame in technique.frames))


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


def add_technique_tab(choices: Choices, examples: Examples, turns: Turns) -> list[Picker]:
    with gr.Row():
        sides = (
            _Side("A", f"A stroke, in a clip of up to {MAX_DURATION_S} s", examples, turns),
            _Side("B", "Another, to compare with it", examples, turns),
        )
    shots = [("The shot that it is taken for", ""), *((title(s.name), s.name) for s in SHOTS)]
    shot = _menu("Set it among training strokes of", shots, elem_id="technique-shot")
    verdicts = cards.result_area(panels.WELCOME, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: gr.Plot(show_label=False, min_width=270) for name in CURVES}
        findings = gr.HTML()

    def read(values: Values) -> dict[_Side, _Ask] | None:
        return {side: ask for side in sides if (ask := side.ask(values, values[shot]))} or None

    def only(card: str) -> Values:
        return {verdicts: card, frames: "", findings: ""}

    def show(asks: dict[_Side, _Ask], values: Values) -> Updates:
        said: dict[str, str] = {}
        measured: dict[str, Pictured] = {}
        for side, ask in asks.items():
            if (held := values[side.held]) and held[0] == ask:
                stroke: Pictured = held[1]
            else:
                yield only(cards.busy(f"Measuring stroke {side.letter}"))
                try:
                    stroke = side.measure(choices, ask)
                except CricShotError as error:
                    said[side.letter] = side.picker.refusal(ask.choice, error, latest.retry)
                    continue
            yield {side.held: (ask, stroke)}
            said[side.letter] = panels.verdict(stroke.technique)
            measured |= {side.letter: stroke} if stroke.pictures else {}
        techniques = {letter: stroke.technique for letter, stroke in measured.items()}
        yield {
            verdicts: panels.side_by_side(said),
            frames: panels.frames(measured),
            findings: panels.cues(techniques) + table.table(techniques),
        } | {plot: angle_figure(name, techniques) for name, plot in plots.items()}

    kept = [side.held for side in sides]
    outputs = [verdicts, frames, findings, *plots.values(), *kept]
    latest = LatestRequest[dict[_Side, _Ask]](turns, outputs, only, panels.WELCOME)
    latest.follow([shot, *(part for side in sides for part in side.controls)], read, show, kept)
    return [side.picker for side in sides]
