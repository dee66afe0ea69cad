"""The page's pieces of HTML. Whatever a user or a bundle wrote is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.arrays import Floats, Image
from cricshot.dataset.labels import Vocabulary
from cricshot.explain.overlay import contact_index, key_indices
from cricshot.shots import describe, missing_from, title
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.serving.limits import KEPT_S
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


def repertoire(labels: tuple[str, ...]) -> str:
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
