"""The page's pieces of HTML. Whatever a user or a bundle wrote is escaped here."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from cricshot.analysis import Analysis
from cricshot.shots import describe, missing_from, title
from cricshot.web.figures import percent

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

STEPS = ("Reading the clip", "Finding the striker", "Finding the stroke", "Naming the shot")


def working(step: int, text: str | None = None) -> str:
    return f"""
    <section class="card working" role="status">
      <p class="eyebrow">Step {step + 1} of {len(STEPS)}</p>
      <h2>{escape(text or STEPS[step])}…</h2>
      <progress value="{step + 0.5}" max="{len(STEPS)}"></progress>
    </section>"""


def verdict(analysis: Analysis) -> str:
    name = escape(Path(analysis.file).name)
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in analysis.notes)
    if analysis.status == "error":
        body = f"<h2>That did not work</h2><p>{escape(analysis.error or '')}</p>"
    elif analysis.shot is None or analysis.stroke is None:
        body = "<h2>No shot here</h2>"
    else:
        sure = analysis.status == "shot"
        confidence = analysis.probabilities[analysis.shot]
        facts = (f"Contact at {analysis.stroke.contact_s:.2f} s", f"Bats {analysis.hand}-handed")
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


def repertoire(labels: tuple[str, ...]) -> str:
    missing = missing_from(labels)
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
