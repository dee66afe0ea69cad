"""The components, cards and chart styles that the tabs share."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import plotly.graph_objects as go
from markupsafe import Markup

from cricshot.analysis import Analysis
from cricshot.dataset.labels import Vocabulary
from cricshot.explain import overlay
from cricshot.shots import SHOTS, describe, missing_from
from cricshot.templating import Template
from cricshot.video.clip import Clip
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.serving.page import TEMPLATES
from cricshot.wording import DOUBTS

GREEN, GOLD, GREY = "#10b981", "#f59e0b", "#94a3b8"
ROWS: dict[str, Any] = {"type": "category", "autorange": "reversed", "showgrid": False}
"""A y axis that lists names from the top down."""
_TEXT, _GRID = "#7b8799", "rgba(148, 163, 184, 0.2)"
CARDS = Template(
    TEMPLATES / "cards.html",
    DOUBTS=DOUBTS,
    BUILT_IN={shot.name: shot for shot in SHOTS},
    data_address=data_address,
    describe=describe,
    file_name=lambda file: Path(file).name,
    # A model of another sport does not lack cricket's shots.
    missing_shots=lambda labels: missing_from(labels) if Vocabulary().knows_most(labels) else (),
)
_RESULT_SCRIPT = """
element.addEventListener("click", ({ target }) => {
  const { contact, side } = target.closest("[data-contact]")?.dataset ?? {};
  if (contact) trigger("click", { contact_s: Number(contact), side });
});
// New work is scrolled to. Its result is too, unless the visitor has gone elsewhere meanwhile.
let working = false;
watch("value", () => {
  const { top, bottom } = element.getBoundingClientRect();
  const wanted = !working || (bottom > 0 && top < innerHeight);
  working = props.value.includes("card working");
  if (wanted && props.value && !props.value.includes("card welcome"))
    requestAnimationFrame(() => element.scrollIntoView({ block: "nearest" }));
});"""

menu = partial(gr.Dropdown, filterable=False, interactive=True)
"""A dropdown that is not typed into."""
plot = partial(gr.Plot, show_label=False)


def result_area(card: str, elem_id: str | None = None) -> gr.HTML:
    """A place for cards, which comes into view when it has something new to say.

    Its `click` event is a click in a `stroke_list`, and has that stroke's `contact_s` and `side`.
    """
    return gr.HTML(card, js_on_load=_RESULT_SCRIPT, elem_id=elem_id, elem_classes="result-area")


def stroke_list(clip: Clip, analysis: Analysis, side: str = "") -> Markup:
    """A button for each of a clip's strokes, if it has several."""
    if len(analysis.strokes) < 2:
        return Markup()
    pictures = [(stroke, jpeg(overlay.thumbnail(clip, stroke))) for stroke in analysis.strokes]
    return CARDS.stroke_list(pictures, analysis.contact_s, side)


def new_figure(height: int) -> go.Figure:
    """An empty figure with the pages' look. On a page, style.css sets the colour of its text."""
    axis = {"fixedrange": True, "automargin": True, "zeroline": False}
    return go.Figure().update_layout(
        template="none",
        height=height,
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 15, "color": _TEXT},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        showlegend=False,
        xaxis=axis | {"showgrid": False, "ticklabelstandoff": 5},
        yaxis=axis | {"gridcolor": _GRID, "ticksuffix": " "},
    )
