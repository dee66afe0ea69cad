"""The components, cards and charts with which the tabs show an analysis."""

from collections.abc import Collection
from functools import partial
from html import escape
from pathlib import Path

import gradio as gr
import numpy as np
import plotly.graph_objects as go

from cricshot.analysis import Analysis
from cricshot.dataset.labels import Vocabulary
from cricshot.explain.overlay import (
    Layer,
    contact_index,
    key_frames,
    key_indices,
    replay_moments,
    write_replay,
)
from cricshot.shots import describe, missing_from, title
from cricshot.templating import Template
from cricshot.video.clip import Clip
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.serving.page import TEMPLATES
from cricshot.web.serving.storage import temp_storage
from cricshot.wording import DOUBTS, not_sure, percent

GREEN, GOLD, GREY = "#10b981", "#f59e0b", "#94a3b8"
_TEXT, _GRID = "#7b8799", "rgba(148, 163, 184, 0.2)"
CARDS = Template(
    TEMPLATES / "cards.html",
    DOUBTS=DOUBTS,
    data_address=data_address,
    describe=describe,
    file_name=lambda file: Path(file).name,
    # A model of another sport does not lack cricket's shots.
    missing_shots=lambda labels: missing_from(labels) if Vocabulary().knows_most(labels) else (),
    not_sure=not_sure,
)
_REVEAL = """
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
    """A place for cards, which comes into view when it has something new to say."""
    return gr.HTML(card, js_on_load=_REVEAL, elem_id=elem_id, elem_classes="result-area")


def film_strip(clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer]) -> str:
    """The key frames with their overlays, numbered as on the timeline. A click seeks the replay."""
    assert analysis.evidence
    frames = key_frames(clip, analysis, shot, layers)
    height, width, _ = frames[0].shape
    keys = zip(
        key_indices(analysis), map(jpeg, frames), replay_moments(clip, analysis), strict=True
    )
    times, contact = analysis.evidence.times, contact_index(analysis)
    return CARDS.film_strip(keys, times, contact, wide=width > 1.2 * height)


def replay_file(clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer]) -> str:
    """Write the clip with its overlays to a file that the page may serve."""
    with temp_storage().result() as folder:
        write_replay(path := str(folder / "overlay.mp4"), clip, analysis, shot, layers)
    return path


def probability_figure(analysis: Analysis, explained: str) -> go.Figure:
    """Every shot's probability. The shot whose Grad-CAM is on show is picked out."""
    names, values = list(analysis.probabilities), list(analysis.probabilities.values())
    colours = [GREEN if n == analysis.shot else GOLD if n == explained else GREY for n in names]
    figure = go.Figure(
        go.Bar(
            x=values,
            y=[escape(title(name)) for name in names],
            orientation="h",
            marker={"color": colours, "cornerradius": 4},
            text=[percent(value) for value in values],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="%{y}: %{x:.1%}<extra></extra>",
        )
    )
    figure.update_xaxes(range=[0, 1.2], visible=False)
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False, ticksuffix="  ")
    return styled(figure, height=28 * len(names) + 24)


def attention_figure(analysis: Analysis, span_s: tuple[float, float] | None = None) -> go.Figure:
    """Each frame's share, at its time, with key frames numbered and any stroke marked.

    Given the whole clip as `span_s`, two models' charts line up.
    """
    evidence, stroke = analysis.evidence, analysis.stroke
    assert evidence
    contact, keys = contact_index(analysis), key_indices(analysis)
    frames = range(len(evidence.times))
    figure = go.Figure(
        go.Bar(
            x=evidence.times.tolist(),
            y=evidence.attention.tolist(),
            width=0.7 * float(np.diff(np.unique(evidence.times)).min(initial=0.1)),
            marker={
                "color": [GOLD if i == contact else GREEN if i in keys else GREY for i in frames],
                "cornerradius": 4,
            },
            text=[str(i + 1) if i in keys else "" for i in frames],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="At %{x:.2f} s: %{y:.0%}<extra></extra>",
        )
    )
    if stroke:
        figure.add_vrect(stroke.start_s, stroke.end_s, fillcolor=GREEN, opacity=0.09, line_width=0)
        figure.add_vline(stroke.contact_s, line={"color": GOLD, "dash": "dot"}, layer="below")
        figure.add_annotation(
            x=stroke.contact_s, y=1, yref="paper", yanchor="bottom", text="contact", showarrow=False
        )
    extent = None if span_s is None else [span_s[0] - 0.05, span_s[1] + 0.02]
    figure.update_xaxes(ticksuffix=" s", tickformat=".1f", showgrid=False, range=extent)
    figure.update_yaxes(
        tickformat=".0%", ticksuffix=" ", range=[0, float(evidence.attention.max()) * 1.3]
    )
    # Plotly would shrink each number to its bar's width.
    figure.update_layout(uniformtext={"minsize": 11, "mode": "show"})
    return styled(figure, height=230).update_layout(margin={"t": 26})


def styled(figure: go.Figure, height: int) -> go.Figure:
    """Give a figure the pages' common look. On a page, style.css sets the colour of its text."""
    figure.update_xaxes(fixedrange=True, automargin=True, zeroline=False, ticklabelstandoff=5)
    figure.update_yaxes(fixedrange=True, automargin=True, zeroline=False, gridcolor=_GRID)
    return figure.update_layout(
        template="none",
        height=height,
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 15, "color": _TEXT},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        showlegend=False,
    )
