"""The controls with which a visitor overrules the model: striker, contact, hand, view and pace."""

from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.video.clip import Clip
from cricshot.vision.stroke import Overrides
from cricshot.web.serving.page import Values

_FIND = ("Work it out", "")
CHOICES: dict[str, tuple[str, list[tuple[str, str]]]] = {
    "hand": ("Bats", [_FIND, ("Right-handed", "right"), ("Left-handed", "left")]),
    "view": (
        "Filmed",
        [_FIND, ("From the front", "front"), ("Side-on", "side"), ("From behind", "behind")],
    ),
    "slowdown": (
        "Pace",
        [_FIND, ("Life speed", "1")]
        + [(f"{n}\N{MULTIPLICATION SIGN} slower", str(n)) for n in (2, 3, 4, 5, 6, 8, 10, 16)],
    ),
}
"""By its field in `Overrides`, each control's label and its choices."""


def read_choice(name: str, choice: str | None) -> dict[str, Any]:
    """A field of `Overrides`, from the value of its control."""
    return {name: float(choice) if choice and name == "slowdown" else choice or None}


def remarks(given: Overrides, analysis: Analysis) -> list[str]:
    """What the verdict says of the corrections behind it."""
    contacts_s = [stroke.contact_s or 0 for stroke in analysis.strokes]
    is_missed = given.contact_s is not None and not any(_at(given, t) for t in contacts_s)
    facts = {
        "the batter": given.pointer,
        "the contact": analysis.contact_s is not None and _at(given, analysis.contact_s),
        "the hand": given.hand,
        "the view": given.view,
        "the pace": given.slowdown,
    }
    told = ", ".join(name for name, fact in facts.items() if fact)
    notes = {
        f"You gave {' and '.join(told.rsplit(', ', 1))}.": told,
        "No stroke was seen at the contact that you gave.": is_missed,
    }
    return [note for note, holds in notes.items() if holds]


def _at(given: Overrides, time_s: float) -> bool:
    return given.contact_s is not None and abs(given.contact_s - time_s) < 1e-3


class CorrectionBox:
    """A frame on which to pick the striker and the contact, beside the other choices."""

    def __init__(self) -> None:
        with (
            gr.Accordion(
                "Wrong? Correct it", open=False, visible=False, elem_id="correct"
            ) as self.box,
            gr.Row(),
        ):
            with gr.Column(min_width=280):
                self.frame = gr.Image(
                    show_label=False, interactive=False, buttons=[], format="jpeg", elem_id="frame"
                )
                self.moment = gr.Slider(
                    0,
                    1,
                    step=0.01,
                    label="Go to a moment (s)",
                    info="If the box is not round the striker, click on them.",
                    buttons=[],
                )
                with gr.Row(elem_id="stepping"):
                    self.previous = gr.Button("Previous frame", size="md", min_width=60)
                    self.contact = gr.Button("Contact is here", size="md", min_width=60)
                    self.next = gr.Button("Next frame", size="md", min_width=60)
            with gr.Column(min_width=280):
                # A dropdown would report each pick twice, and each loss of the focus.
                self.choices = {
                    name: gr.Radio(
                        choices, value="", label=label, interactive=True, elem_classes="pills"
                    )
                    for name, (label, choices) in CHOICES.items()
                }
                self.clear = gr.Button("Clear my corrections", size="md", elem_id="uncorrect")
        self.frame_time = gr.Number(visible=False)
        """The time of the picture on screen, which lags behind the slider's."""
        shown = [self.box, self.frame, self.frame_time, self.moment, self.clear]
        self.outputs = [*shown, *self.choices.values()]

    def showing(self, given: Overrides, clip: Clip, time_s: float) -> Values:
        """Set the controls to a clip's corrections, and the slider to one of its moments."""
        first_s, last_s = round(clip.start_s, 2), round(float(clip.player_times[-1]) + 0.01, 2)
        chosen = {"hand": given.hand, "view": given.view, "slowdown": f"{given.slowdown or 0:g}"}
        return {
            self.moment: gr.update(value=round(time_s, 2), minimum=first_s, maximum=last_s),
            self.clear: gr.update(interactive=given != Overrides()),
        } | {
            control: chosen[name] if getattr(given, name) else ""
            for name, control in self.choices.items()
        }
