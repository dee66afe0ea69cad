"""The components, cards and charts with which the tabs show an analysis."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
import plotly.graph_objects as go
from markupsafe import Markup

from cricshot.analysis import Analysis, Evidence
from cricshot.dataset.labels import Vocabulary
from cricshot.explain import overlay
from cricshot.shots import describe, missing_from, title
from cricshot.templating import Template
from cricshot.video.clip import TIE_S, Clip
from cricshot.vision.pixels import data_address, jpeg
from cricshot.vision.stroke import Stroke
from cricshot.web.serving.page import TEMPLATES, Updates, Values
from cricshot.web.serving.storage import temp_storage
from cricshot.wording import DOUBTS, percent

GREEN, GOLD, GREY = "#10b981", "#f59e0b", "#94a3b8"
ROWS: dict[str, Any] = {"type": "category", "autorange": "reversed", "showgrid": False}
"""A y axis that lists names from the top down."""
_TEXT, _GRID = "#7b8799", "rgba(148, 163, 184, 0.2)"
CARDS = Template(
    TEMPLATES / "cards.html",
    DOUBTS=DOUBTS,
    data_address=data_address,
    describe=describe,
    file_name=lambda file: Path(file).name,
    # A model of another sport does not lack cricket's shots.
    missing_shots=lambda labels: missing_from(labels) if Vocabulary().knows_most(labels) else (),
)
_EVENTS = {"start_s": "stance", "backlift_s": "backlift", "contact_s": "contact", "end_s": "finish"}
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
player = partial(gr.Video, show_label=False, autoplay=True, loop=True, interactive=False)
"""A video that loops."""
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


@dataclass(frozen=True)
class EvidencePanel:
    """The components that show why a model gave its answer, wherever a tab has put them."""

    replay: gr.Video
    strip: gr.HTML
    """The key frames, numbered as on the timeline. A click seeks the replay."""
    caption: gr.HTML
    """The timeline's heading. While it is empty, style.css hides them all."""
    timeline: gr.Plot
    bars: gr.Plot

    def cleared(self) -> Values:
        return {self.replay: None, self.strip: "", self.caption: ""}

    def charts(self, analysis: Analysis, span_s: tuple[float, float] | None = None) -> Values:
        """Draw what is quick. Given the whole clip as `span_s`, two models' timelines line up."""
        return {
            self.caption: CARDS.attention_heading(analysis),
            self.timeline: attention_figure(analysis, span_s),
            self.bars: probability_figure(analysis, analysis.shot),
        }

    def overlays(
        self, clip: Clip, analysis: Analysis, shot: str, layers: Collection[overlay.Layer]
    ) -> Updates:
        """Draw the evidence for one shot on the key frames, and then on the replay."""
        assert analysis.evidence
        frames = overlay.key_frames(clip, analysis, shot, layers)
        height, width, _ = frames[0].shape
        moments = overlay.replay_moments(clip, analysis)
        keys = zip(overlay.key_indices(analysis), map(jpeg, frames), moments, strict=True)
        times, contact = analysis.evidence.times, overlay.contact_index(analysis)
        strip = CARDS.film_strip(keys, times, contact, wide=width > 1.2 * height)
        yield {self.strip: strip, self.bars: probability_figure(analysis, shot)}
        with temp_storage().result() as folder:
            overlay.write_replay(path := str(folder / "overlay.mp4"), clip, analysis, shot, layers)
        yield {self.replay: path}


def probability_figure(analysis: Analysis, explained: str | None) -> go.Figure:
    """Every shot's probability. The shot whose Grad-CAM is on show is picked out."""
    names, values = list(analysis.probabilities), list(analysis.probabilities.values())
    colours = [GREEN if n == analysis.shot else GOLD if n == explained else GREY for n in names]
    figure = new_figure(height=28 * len(names) + 24).add_bar(
        x=values,
        y=[escape(title(name)) for name in names],
        orientation="h",
        marker={"color": colours, "cornerradius": 4},
        text=[percent(value) for value in values],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y}: %{x:.1%}<extra></extra>",
    )
    figure.update_xaxes(range=[0, 1.2], visible=False)
    return figure.update_yaxes(ticksuffix="  ", **ROWS)


def attention_figure(analysis: Analysis, span_s: tuple[float, float] | None = None) -> go.Figure:
    """Each frame's share, at its time, with key frames numbered and a stroke's events marked."""
    evidence, stroke = analysis.evidence, analysis.stroke
    assert evidence
    contact, keys = overlay.contact_index(analysis), overlay.key_indices(analysis)
    frames = range(len(evidence.times))
    figure = new_figure(height=230).add_bar(
        x=evidence.times.tolist(),
        y=evidence.attention.tolist(),
        width=0.7 * float(np.diff(np.unique(evidence.times)).min(initial=0.1)),
        marker_color=[GOLD if i == contact else GREEN if i in keys else GREY for i in frames],
        marker_cornerradius=4,
        text=[str(i + 1) if i in keys else "" for i in frames],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="At %{x:.2f} s: %{y:.0%}<extra></extra>",
    )
    if stroke:
        figure.add_vrect(stroke.start_s, stroke.end_s, fillcolor=GREEN, opacity=0.09, line_width=0)
        _mark_events(figure, stroke, evidence, only_contact=span_s is not None)
    extent = None if span_s is None else [span_s[0] - 0.05, span_s[1] + 0.02]
    figure.update_xaxes(ticksuffix=" s", tickformat=".1f", range=extent)
    figure.update_yaxes(tickformat=".0%", range=[0, float(evidence.attention.max()) * 1.3])
    # Plotly would shrink each number to its bar's width.
    return figure.update_layout(uniformtext={"minsize": 11, "mode": "show"}, margin_t=40)


def _mark_events(figure: go.Figure, stroke: Stroke, evidence: Evidence, only_contact: bool) -> None:
    """An event at an end of the striker's track was cut off there, and so is left out."""
    first_s, last_s = evidence.track.times[[0, -1]] if evidence.track else (-np.inf, np.inf)
    for number, (field, name) in enumerate(_EVENTS.items()):
        time_s, is_contact = getattr(stroke, field), name == "contact"
        if is_contact or (first_s + TIE_S < time_s < last_s - TIE_S and not only_contact):
            line = {"color": GOLD if is_contact else GREY, "dash": "dot", "width": 1 + is_contact}
            figure.add_vline(time_s, line=line, layer="below")
            # Neighbours take different rows, or their names would collide on a phone.
            place = {"x": time_s, "y": 1, "yref": "paper", "yshift": 16 * (number % 2)}
            figure.add_annotation(text=name, yanchor="bottom", showarrow=False, **place)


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
