"""The Innings tab's components, and their layout."""

from typing import Any

import gradio as gr

from cricshot.innings.entries import EntryKind, Filter
from cricshot.reports.innings import CHARTS, HELPERS, LISTS, REEL
from cricshot.templating import Template
from cricshot.web.rendering import menu
from cricshot.web.replay import download_starter
from cricshot.web.serving.page import PAGE, TEMPLATES, Values, read_scripts
from cricshot.web.serving.settings import limits_for

_EXPORT_TITLES = {
    "shots.csv": "CSV",
    "shots.json": "JSON",
    "shots.xml": "Sportscode XML",
    "shots.vtt": "Captions",
    "report.html": "Report",
    "clips.zip": "Clips",
    REEL: "Highlight reel",
}
PANELS = Template(TEMPLATES / "innings.html", charts=CHARTS, **HELPERS)
_SCRIPT = read_scripts("innings_panel.js")
_PLAYER_SCRIPT = read_scripts("player.js", "innings_player.js")
_SHOWN: dict[str, tuple[EntryKind, ...]] = {
    "Strokes": ("stroke",),
    "Unsure strokes": ("stroke",),
    "Possible replays": ("stroke",),
    "Strokes and replays": ("stroke", "replay"),
    "Replays": ("replay",),
    "Deleted": ("deleted",),
}


def duration_words(seconds: int) -> str:
    """A limit on a video's length, as whole hours or minutes."""
    return f"{seconds // 3600} hours" if seconds >= 2 * 3600 else f"{seconds // 60} minutes"


class InningsLayout:
    """Lays out the tab's components, and holds them."""

    def __init__(self, private: bool) -> None:
        self.found = gr.State(0)
        """Changes when a scan has more to show."""
        self.asked = gr.State(0)
        """Changes when a scan is to start."""
        longest = duration_words(limits_for(private).scan_s)
        with gr.Row():
            with gr.Column(min_width=280):
                label = f"An innings or a net session, of up to {longest}"
                self.upload = gr.File(label=label, height=160, elem_id="innings-upload")
                self.saved = menu(label="Or open an earlier scan", elem_id="saved", visible=private)
            with gr.Column(scale=2, min_width=320):
                self.notice = _panel("innings-notice")
                self.status = gr.HTML(PANELS.welcome(), elem_id="scan-status")
                with gr.Row(elem_id="scan-buttons"):
                    self.resume = gr.Button("Resume", variant="primary", elem_id="resume")
                    self.again = gr.Button("Scan again with the live model", elem_id="again")
                    self.cancel = gr.Button("Cancel the scan", variant="stop", elem_id="cancel")
        with gr.Column(elem_id="review", elem_classes="innings"):
            self.timeline = _panel("innings-timeline")
            self._add_filters()
            with gr.Row():
                with gr.Column(scale=5, min_width=320):
                    self.table = _panel("strokes", max_height=640)
                with gr.Column(scale=6, min_width=320, elem_id="stroke-panel"):
                    self._add_player()
            self.similar = _panel("similar")
            self.summaries = gr.HTML(elem_id="summaries")
            self._add_exports(private)

    def _add_filters(self) -> None:
        with gr.Row(elem_id="filters"):
            self.shots = menu(label="Shots", elem_id="shot-filter", multiselect=True)
            self.batters = menu(label="Batters", elem_id="batter-filter", multiselect=True)
            self.confidence = gr.Slider(0, 100, 0, step=5, label="Confidence from, %")
            self.show = menu(label="Show", elem_id="show-filter", choices=list(_SHOWN))
        self.filters: list[Any] = [self.shots, self.batters, self.confidence, self.show]

    def _add_player(self) -> None:
        self.player = gr.HTML(
            html_template=PANELS.player(), js_on_load=_PLAYER_SCRIPT, elem_id="player"
        )
        """Its value is a `Cue`."""
        self.download = download_starter()
        self.chosen = _panel("chosen")
        self.done = _panel("innings-done")
        with gr.Row():
            self.time = gr.Textbox(
                label="A missed stroke at",
                placeholder="12:34.5",
                min_width=120,
                elem_id="missed-at",
            )
            self.missed = menu(label="was a", elem_id="missed-shot", min_width=130)
            self.watch = gr.Button("Watch there", min_width=110)
            self.add = gr.Button("Add it", min_width=110)

    def _add_exports(self, private: bool) -> None:
        gr.HTML(PAGE.heading("Export what the filter shows"))
        with gr.Row(elem_id="exports"):
            self.exports = {
                gr.Button(_EXPORT_TITLES.get(name, name), size="md", min_width=130): name
                for name in (*LISTS, "clips.zip", REEL)
            }
        self.file = gr.File(label="Ready to download", interactive=False, elem_id="export-file")
        with gr.Row(visible=private):
            self.send_checked = gr.Button("Send my corrections to the data set", size="md")
            self.send_unsure = gr.Button("Send the unsure strokes to the annotators", size="md")
        self.outcome = _panel("innings-outcome")
        self.forget = _panel("forget-scan")

    def filter(self, values: Values) -> Filter:
        """The filter that the controls hold."""
        return Filter(
            values[self.shots] or (),
            values[self.batters] or (),
            (values[self.confidence] or 0) / 100,
            _SHOWN[values[self.show]],
            values[self.show] == "Unsure strokes",
            values[self.show] == "Possible replays",
        )


def _panel(elem_id: str, **options: Any) -> gr.HTML:
    """HTML whose buttons and forms send, with each event, the ids that it was drawn with."""
    return gr.HTML(js_on_load=_SCRIPT, elem_id=elem_id, **options)
