"""The layout of the Classify tab, and which control does what."""

from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.video.reader import MAX_DURATION_S
from cricshot.web import cards
from cricshot.web.answer_panel import AnswerPanel
from cricshot.web.choices import LIVE, Choices, Live
from cricshot.web.events import HEAVY, PRIVATE, Updates
from cricshot.web.examples import Examples
from cricshot.web.visit import classify_upload


def add_classify_tab(
    page: gr.Blocks, choices: Choices, examples: Examples, kept_s: int, suggestions: bool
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
            results = AnswerPanel(choices, kept_s, suggestions)
    results.repertoire.render()

    def from_upload(path: str | None, model: str, layers: list[str]) -> Updates:
        yield {example: None}
        yield from results.show(path, None, model, layers)

    def from_webcam(path: str | None, model: str, layers: list[str]) -> Updates:
        if path is None:
            yield {example: gr.skip()}
            return
        yield {example: None, upload: None}
        yield from results.show(path, "Webcam recording", model, layers)

    def from_example(name: str | None, model: str, layers: list[str]) -> Updates:
        if name is None:
            yield {example: gr.skip()}
            return
        yield {upload: None, results.card: cards.working(0, "Fetching the example")}
        try:
            path = examples[name]()
        except CricShotError as error:
            yield results.failure(name, error) | {example: None}
        else:
            yield from results.show(str(path), f"Example: {name}", model, layers)

    outputs = [*results.outputs, upload, example]
    visit, layers = results.visit, results.layers
    for triggers, handler, inputs in (
        ([upload.upload, upload.clear], from_upload, [upload, model, layers]),
        ([webcam.change], from_webcam, [webcam, model, layers]),
        ([example.input], from_example, [example, model, layers]),
        ([model.change], results.ask_again, [visit, model, layers]),
        ([results.frame.select], results.point, [visit, results.moment, model, layers]),
        (
            [results.why.input, layers.input],
            results.explain_anew,
            [visit, results.drawn, results.why, layers],
        ),
    ):
        gr.on(triggers, handler, inputs, outputs, trigger_mode="always_last", **HEAVY, **PRIVATE)
    # A closed accordion drops the picture that it is sent, so opening it asks again.
    gr.on(
        [results.moment.input, results.correct.expand],
        results.seek,
        [visit, results.moment],
        results.frame,
        trigger_mode="always_last",
        show_progress="hidden",
        **PRIVATE,
    )
    page.load(
        lambda: (cards.repertoire(choices.live().labels), gr.update(choices=choices.options())),
        None,
        [results.repertoire, model],
        **PRIVATE,
    )
    _add_endpoint(choices.live)


def _add_endpoint(live: Live) -> None:
    def classify(video: str | None) -> dict[str, Any]:
        """Name the shot in a video. Returns what `cricshot classify --json` prints."""
        return classify_upload(live(), video).to_dict()

    video, answer = gr.File(label="video", visible=False), gr.JSON(visible=False)
    gr.Button(visible=False).click(classify, video, answer, api_name="classify", **HEAVY)
