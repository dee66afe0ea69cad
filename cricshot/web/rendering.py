"""The cards, charts and replay that show an analysis, for every tab that gives one."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from pathlib import Path

import gradio as gr
import numpy as np
import plotly.graph_objects as go

from cricshot.analysis import Analysis
from cricshot.arrays import Floats, Image
from cricshot.dataset.labels import Vocabulary
from cricshot.explain.overlay import Layer, contact_index, key_indices, write_replay
from cricshot.shots import describe, missing_from, title
from cricshot.video.clip import Clip
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.serving.settings import KEPT_S
from cricshot.web.serving.storage import temp_storage
from cricshot.wording import DOUBTS, not_sure, percent

HEADER = """
<header class="masthead">
  <h1>Cric<span>Shot</span></h1>
  <p>Which cricket shot is it, and why?</p>
</header>
"""

_FILM_IT_SO = "It works best from the bowler's end, with the whole batter in view."
WELCOME = f"""
<section class="card welcome">
  <h2>Show it a stroke</h2>
  <ol>
    <li><b>It finds the striker</b> among keeper, bowler and umpire.</li>
    <li><b>It finds the stroke</b>, so run-ups and camera cuts can stay in.</li>
    <li><b>It names the shot</b>, says how sure it is, and shows where it looked.</li>
  </ol>
  <p class="quiet">{_FILM_IT_SO}</p>
</section>
"""

COMPARE_WELCOME = """
<section class="card welcome">
  <h2>Two models, one clip</h2>
  <p>Give them a clip, and see whether each looked at the batter or at the ground.</p>
</section>
"""

PRIVACY = f"""
<p class="privacy">No other visitor sees what you upload. It is deleted {KEPT_S // 60} minutes after
  its last use, unless you send it for review.</p>
"""

STEPS = ("Reading the clip", "Finding the striker", "Finding the stroke", "Naming the shot")

ANOTHER_CLIP = "<p>Choose or record another video. MP4, MOV, WebM, AVI and MKV all work.</p>"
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


def result_area(card: str, elem_id: str | None = None) -> gr.HTML:
    """A place for cards, which comes into view when it has something new to say."""
    return gr.HTML(card, js_on_load=_REVEAL, elem_id=elem_id, elem_classes="result-area")


def button(text: str, pressed: gr.Button) -> str:
    return f'<button data-press="{pressed.elem_id}">{escape(text)}</button>'


def working(step: int) -> str:
    return f"""
    <section class="card working" role="status">
      <p class="eyebrow">Step {step + 1} of {len(STEPS)}</p>
      <h2>{STEPS[step]}…</h2>
      <progress value="{step + 0.5}" max="{len(STEPS)}"></progress>
    </section>"""


def busy(text: str) -> str:
    return f"""
    <section class="card working" role="status">
      <h2>{escape(text)}…</h2><progress></progress>
    </section>"""


def verdict(analysis: Analysis) -> str:
    """A clip's answer. An unsure one leads with its reason, which a high share could belie."""
    if analysis.error:
        return refusal(Path(analysis.file).name, analysis.error, ANOTHER_CLIP)
    name = f"{Path(analysis.file).name} · answered by {analysis.model}"
    remarks = [note for note in analysis.notes if note not in DOUBTS]
    if analysis.shot is None:
        body = "<h2>No shot here</h2>"
        remarks.append(f"Try another clip. {_FILM_IT_SO}")
    else:
        sure, doubted = analysis.status == "shot", len(remarks) < len(analysis.notes)
        share = escape(percent(analysis.probabilities[analysis.shot]))
        facts = [f"Contact at {analysis.stroke.contact_s:.2f} s"] if analysis.stroke else []
        facts += [f"Bats {analysis.hand}-handed"] if analysis.hand else []
        body = f"""
        {"" if sure else f'<h2 class="doubt">{not_sure(analysis.notes)}</h2>'}
        <div class="headline">
          <h2>{"" if sure else "<small>Best guess:</small>"}
            <span class="shot">{escape(title(analysis.shot))}</span></h2>
          {"" if doubted else f'<p class="confidence">{share}</p>'}
        </div>
        <p>{escape(describe(analysis.shot))}</p>
        <p>{_chips(facts)}</p>"""
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in remarks)
    return _verdict_card(analysis.status, name, body + notes)


def refusal(name: str, reason: str, next_step: str) -> str:
    """Why a clip got no answer. `next_step` is HTML: a sentence or a `button`."""
    body = f"<h2>That did not work</h2><p>{escape(reason)}</p>{next_step}"
    return _verdict_card("error", name, body)


def unanswered(retry: str) -> str:
    return f'<section class="card uncertain"><h2>This has no answer yet</h2>{retry}</section>'


def _verdict_card(status: str, name: str, body: str) -> str:
    return f"""
    <section class="card verdict {status}" role="status">
      <p class="eyebrow">{escape(name)}</p>{body}
    </section>"""


def film_strip(analysis: Analysis, frames: Sequence[Image], moments: Floats) -> str:
    """The key frames, numbered as on the timeline. A click takes the replay to that `moment`."""
    assert analysis.evidence
    contact = contact_index(analysis)
    buttons = []
    for i, frame, moment in zip(key_indices(analysis), frames, moments, strict=True):
        when = "contact" if i == contact else f"{analysis.evidence.times[i]:.2f} s"
        buttons.append(f"""
        <button class="{"contact" if i == contact else ""}" data-moment="{moment:.3f}">
          <img alt="Key frame {i + 1}"
               src="{data_address(jpeg(frame))}">
          <b>{i + 1}</b> · {when}
        </button>""")
    wide = " wide" if frames[0].shape[1] > 1.2 * frames[0].shape[0] else ""
    return f'<div class="strip{wide}">{"".join(buttons)}</div>'


def when_it_looked(analysis: Analysis) -> str:
    assert analysis.evidence
    attended = analysis.evidence.attended
    heading = "When it looked" if attended else "How far each frame moved its answer"
    return f'<h3 class="section">{heading}</h3>'


def known_shots(labels: tuple[str, ...]) -> str:
    # A model of another sport does not lack cricket's shots.
    missing = missing_from(labels) if Vocabulary().knows_most(labels) else ()
    wanted = f"""
      <h3>Still needs labels</h3>
      <p class="wanted">{_chips(map(title, missing))}</p>
      <p class="quiet">Shown one of these, it can only answer with a shot that it knows.</p>"""
    return f"""
    <section class="repertoire">
      <h3>The {len(labels)} shots it knows</h3>
      <p class="known">{_chips(map(title, labels))}</p>{wanted if missing else ""}
    </section>"""


def _chips(texts: Iterable[str]) -> str:
    return "".join(f'<span class="chip">{escape(text)}</span>' for text in texts)


GREEN, GOLD, GREY = "#10b981", "#f59e0b", "#94a3b8"
_TEXT, _GRID = "#7b8799", "rgba(148, 163, 184, 0.2)"


def replay_file(clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer]) -> str:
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
    frames, contact, keys = (
        range(len(evidence.times)),
        contact_index(analysis),
        key_indices(analysis),
    )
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
    """The pages' common look. On a page, style.css gives the text the theme's own colour."""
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
