"""The page's pieces of HTML. Whatever a user or a bundle wrote is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from cricshot.analysis import Analysis
from cricshot.arrays import Floats, Image
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.explain.overlay import contact_index, key_indices
from cricshot.shots import describe, missing_from, title
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.serving.limits import KEPT_S
from cricshot.wording import percent

HEADER = """
<header class="masthead">
  <h1>Cric<span>Shot</span></h1>
  <p>Which cricket shot is it, and why?</p>
</header>
"""

WELCOME = """
<section class="card welcome">
  <h2>Show it a stroke</h2>
  <ol>
    <li><b>It finds the striker</b> among keeper, bowler and umpire.</li>
    <li><b>It finds the stroke</b>, so run-ups and camera cuts can stay in.</li>
    <li><b>It names the shot</b>, says how sure it is, and shows where it looked.</li>
  </ol>
  <p class="quiet">It works best from the bowler's end, with the whole batter in view.</p>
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
    by = "" if analysis.error else f" · answered by {analysis.model}"
    name = escape(Path(analysis.file).name + by)
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in analysis.notes)
    if analysis.status == "error":
        body = f"<h2>That did not work</h2><p>{escape(analysis.error or '')}</p>"
    elif analysis.shot is None:
        body = "<h2>No shot here</h2>"
    else:
        sure = analysis.status == "shot"
        confidence = analysis.probabilities[analysis.shot]
        facts = [f"Contact at {analysis.stroke.contact_s:.2f} s"] if analysis.stroke else []
        facts += [f"Bats {analysis.hand}-handed"] if analysis.hand else []
        body = f"""
        <div class="headline">
          <h2>{"" if sure else "<small>Not sure. Best guess:</small>"}
            <span class="shot">{escape(title(analysis.shot))}</span></h2>
          <p class="confidence">{escape(percent(confidence))}</p>
        </div>
        <p>{escape(describe(analysis.shot))}</p>
        <p>{_chips(facts)}</p>"""
    return f"""
    <section class="card verdict {analysis.status}" role="status">
      <p class="eyebrow">{name}</p>{body}{notes}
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
