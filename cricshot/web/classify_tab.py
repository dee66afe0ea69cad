"""The layout of the Classify tab, and which control does what."""

from contextlib import suppress

import gradio as gr

from cricshot.errors import ModelError
from cricshot.video.limits import MAX_DURATION_S
from cricshot.web import cards
from cricshot.web.answer_panel import AnswerPanel
from cricshot.web.choices import LIVE, Choices
from cricshot.web.events import PRIVATE
from cricshot.web.examples import Examples
from cricshot.web.picker import Picker
from cricshot.web.serving.turns import Turns


def add_classify_tab(
    page: gr.Blocks, choices: Choices, examples: Examples, turns: Turns, suggestions: bool
) -> list[Picker]:
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            with gr.Tab("Upload"):
                # A File takes any container, where a Video would need an ffmpeg program for some.
                upload = gr.File(
                    label=f"A clip of up to {MAX_DURATION_S} s", height=170, elem_id="upload"
                )
            with gr.Tab("Webcam"):
                webcam = _silent_webcam()
            example = gr.Radio(list(examples), label="Or try an example", elem_id="examples")
            model = gr.Dropdown(
                choices.options(), value=LIVE, label="Model", filterable=False, elem_id="model"
            )
            picker = Picker(upload, example, examples, turns, webcam)
        with gr.Column(scale=4, min_width=320):
            results = AnswerPanel(choices, picker, model, turns, suggestions)
    results.repertoire.render()

    def repertoire(name: str) -> str:
        with suppress(ModelError):
            return cards.repertoire(choices.labels(name))
        return ""

    gr.on(
        [page.load, model.change],
        repertoire,
        model,
        results.repertoire,
        trigger_mode="always_last",
        show_progress="hidden",
        **PRIVATE,
    )
    page.load(lambda: gr.update(choices=choices.options()), None, model, **PRIVATE)
    return [picker]


def _silent_webcam() -> gr.Video:
    # Mirroring would swap the batter's hand.
    webcam = gr.Video(
        sources=["webcam"],
        show_label=False,
        include_audio=False,
        webcam_options=gr.WebcamOptions(mirror=False),
        elem_id="webcam",
    )
    # Gradio's own would run an ffmpeg program, to drop the sound that was never recorded.
    webcam.preprocess = lambda payload: payload.path if payload else None
    return webcam
