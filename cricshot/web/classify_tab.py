"""The layout of the Classify tab, and which control does what."""

import gradio as gr

from cricshot.video.limits import MAX_DURATION_S
from cricshot.web import cards
from cricshot.web.answer_panel import AnswerPanel
from cricshot.web.choices import LIVE, Choices
from cricshot.web.events import PRIVATE, Updates
from cricshot.web.examples import Examples
from cricshot.web.picker import Picker
from cricshot.web.serving.turns import Turns
from cricshot.web.visit import clip_of


def add_classify_tab(
    page: gr.Blocks, choices: Choices, examples: Examples, turns: Turns, suggestions: bool
) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            with gr.Tab("Upload"):
                # A File takes any container, where a Video would need an ffmpeg program for some.
                upload = gr.File(
                    label=f"A clip of up to {MAX_DURATION_S} s", height=170, elem_id="upload"
                )
            with gr.Tab("Webcam"):
                # Mirroring would swap the batter's hand.
                webcam = gr.Video(
                    sources=["webcam"],
                    show_label=False,
                    include_audio=True,
                    webcam_options=gr.WebcamOptions(mirror=False),
                    elem_id="webcam",
                )
            example = gr.Radio(list(examples), label="Or try an example", elem_id="examples")
            model = gr.Dropdown(
                choices.options(), value=LIVE, label="Model", filterable=False, elem_id="model"
            )
        with gr.Column(scale=4, min_width=320):
            results = AnswerPanel(choices, turns, suggestions)
    results.repertoire.render()

    def from_webcam(path: str | None, model: str, layers: list[str]) -> Updates:
        if path:
            yield {example: None, upload: None}
            yield from results.show(path, "Webcam recording", model, layers)

    visit, layers, outputs = results.visit, results.layers, results.outputs
    picker = Picker(upload, example, examples, results.only, results.show)
    picker.wire(turns, [model, layers], outputs)
    turns.on([webcam.change], from_webcam, [webcam, model, layers], [*outputs, upload, example])
    turns.on([model.change], results.ask_again, [visit, model, layers], outputs)
    asked = [visit, results.drawn, results.why, layers]
    turns.on([results.why.input, layers.input], results.explain_anew, asked, outputs)
    # A closed accordion drops the picture that it is sent, so opening it asks again.
    sought = [results.moment.input, results.correct.expand]
    turns.on(sought, results.seek, [visit, results.moment], [results.frame])
    # No button could repeat a click on the picture.
    pointed = [visit, results.moment, model, layers]
    results.frame.select(**turns.event(turns.clips, results.point, pointed, outputs, about=clip_of))
    page.load(
        lambda: (cards.repertoire(choices.live().labels), gr.update(choices=choices.options())),
        None,
        [results.repertoire, model],
        **PRIVATE,
    )
