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
from cricshot.technique.result import Technique
from cricshot.technique.study import CURVES, Known, study
from cricshot.video.limits import MAX_DURATION_S
from cricshot.vision.pixels import jpeg
from cricshot.web import cards
from cricshot.web.choices import Choices
from cricshot.web.events import PRIVATE, Updates
from cricshot.web.examples import Examples
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.turns import Turns
from cricshot.web.technique import panels, table
from cricshot.web.technique.figures import angle_figure
from cricshot.web.technique.panels import Pictured
from cricshot.web.troubles import failure
from cricshot.web.visit import NEWEST

_FIND = ("Work it out", "")
_SLOWDOWNS = (1, 2, 3, 4, 5, 6, 8, 10, 16)


@dataclass(frozen=True)
class _Ask:
    """What one side's controls hold."""

    upload: str | None
    example: str | None
    known: Known


class _Side:
    def __init__(self, letter: str, heading: str, examples: Examples) -> None:
        self.letter = letter
        self.held = gr.State(time_to_live=KEPT_S)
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
        self.controls = (self.upload, self.example, self.hand, self.slowdown, self.view)

    def ask(self, values: dict[Any, Any], shot: str) -> _Ask:
        hand: Hand | None = values[self.hand] or None
        slowdown = float(values[self.slowdown]) if values[self.slowdown] else None
        known = Known(shot or None, hand, slowdown, values[self.view] or None)
        example = values[self.example] or None
        return _Ask(None if example else values[self.upload], example, known)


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


def _measure(choices: Choices, examples: Examples, ask: _Ask) -> Pictured:
    name = f"Example: {ask.example}" if ask.example else ask.upload or ""
    try:
        pipeline = stroke_finder(choices.live())
        clip = NEWEST.open(str(examples[ask.example]()) if ask.example else name)
        technique = study(pipeline, clip, name, ask.known)
    except CricShotError as error:
        return Pictured(Technique.unmeasured(failure(name, error)), ())
    return Pictured(technique, tuple(jpeg(picture(clip, still)) for still in technique.stills))


def add_technique_tab(choices: Choices, examples: Examples, turns: Turns) -> None:
    with gr.Row():
        sides = (
            _Side("A", f"A stroke, in a clip of up to {MAX_DURATION_S} s", examples),
            _Side("B", "Another, to compare with it", examples),
        )
    shots = [("The shot that it is taken for", ""), *((title(s.name), s.name) for s in SHOTS)]
    shot = _menu("Set it among training strokes of", shots, elem_id="technique-shot")
    verdicts = gr.HTML(panels.WELCOME, elem_id="technique-verdicts")
    with gr.Column(elem_classes="evidence", elem_id="technique"):
        frames = gr.HTML()
        with gr.Row(elem_id="angles"):
            plots = {name: gr.Plot(show_label=False, min_width=270) for name in CURVES}
        findings = gr.HTML()

    def show(values: dict[Any, Any]) -> Updates:
        strokes: dict[str, Pictured] = {}
        for side in sides:
            ask, held = side.ask(values, values[shot]), values[side.held]
            if not (ask.upload or ask.example):
                held = None
            elif held is None or held[0] != ask or held[1].technique.analysis.error:
                yield {
                    verdicts: cards.busy(f"Measuring stroke {side.letter}"),
                    frames: "",
                    findings: "",
                }
                held = (ask, _measure(choices, examples, ask))
            yield {side.held: held}
            strokes |= {side.letter: held[1]} if held else {}
        measured = {letter: stroke for letter, stroke in strokes.items() if stroke.pictures}
        techniques = {letter: stroke.technique for letter, stroke in measured.items()}
        yield {
            verdicts: panels.verdicts(strokes),
            frames: panels.frames(measured),
            findings: panels.cues(techniques) + table.table(techniques),
        } | {plot: angle_figure(name, techniques) for name, plot in plots.items()}

    inputs = {shot, *(part for side in sides for part in (*side.controls, side.held))}
    outputs = [verdicts, frames, findings, *plots.values(), *(side.held for side in sides)]
    triggers = [shot.change]
    for side in sides:
        triggers += [control.change for control in side.controls]
        # The newer of an upload and an example takes the other's place.
        side.upload.upload(lambda: "", None, side.example, show_progress="hidden", **PRIVATE)
        side.example.change(
            lambda name: None if name else gr.skip(),
            side.example,
            side.upload,
            show_progress="hidden",
            **PRIVATE,
        )
    turns.on(triggers, show, inputs, outputs)
