"""The Technique tab's verdicts, frames and cues. Strokes come by their letters, A and B."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape

from cricshot.reports.technique import CUES_CAVEAT, VIEWS
from cricshot.technique.drawing import KEY_PHASES
from cricshot.technique.result import Comparison, Technique
from cricshot.vision.pixels import data_address
from cricshot.web import cards

WELCOME = """
<section class="card welcome">
  <h2>How was it played?</h2>
  <p>Give it a stroke, and it measures stance, balance, head, feet, bat and elbow. Give it two, and
     it lines them up at contact.</p>
  <p class="quiet">Film the whole batter from the bowler's end, from a second before the ball
     arrives. Film side-on to see the stride.</p>
</section>
"""


@dataclass(frozen=True)
class Pictured:
    technique: Technique
    pictures: tuple[bytes, ...]
    """A JPEG of each of its frames."""


def badge(letter: str, strokes: Mapping[str, object]) -> str:
    """A stroke needs its letter only beside another."""
    return f'<b class="letter {letter.lower()}">{letter}</b>' if len(strokes) > 1 else ""


def verdict(technique: Technique) -> str:
    seen = [f"{VIEWS[technique.view].capitalize()}."] if technique.view else []
    return cards.verdict(replace(technique.analysis, notes=(*seen, *technique.notes)))


def side_by_side(verdicts: Mapping[str, str]) -> str:
    parts = (f"<div>{badge(letter, verdicts)}{card}</div>" for letter, card in verdicts.items())
    return f'<div class="pair">{"".join(parts)}</div>'


def frames(strokes: Mapping[str, Pictured]) -> str:
    """Every frame under one slider of time from contact, and each stroke's key frames."""
    if not strokes:
        return ""
    techniques = [stroke.technique for stroke in strokes.values()]
    turned = len(strokes) > 1 and Comparison(*techniques).mirrors_second
    reels, strips = [], []
    for letter, stroke in strokes.items():
        mirrored, mark = " mirrored" * (turned and letter == "B"), badge(letter, strokes)
        reels.append(f'<div class="reel{mirrored}">{mark}{_reel(stroke)}</div>')
        strips.append(f'<div class="phases{mirrored}">{mark}{_key_frames(stroke)}</div>')
    offsets = [frame.offset_s for technique in techniques for frame in technique.frames]
    return f"""
    <div class="motion strokes-{len(strokes)}">
      <div>
        <h3 class="section">Frame by frame</h3>
        <div class="reels">{"".join(reels)}</div>
        <label class="scrub">
          <input type="range" min="{min(offsets):.2f}" max="{max(offsets):.2f}" step="0.01"
                 value="0" aria-label="Seconds from contact"><output>contact</output>
        </label>
      </div>
      <div>
        <h3 class="section">Key frames</h3>{"".join(strips)}
        <p class="quiet">The front arm and leg are blue, and the bat is gold where it was found.
          {"B is shown in a mirror, so that both bat the same way round." * turned}</p>
      </div>
    </div>
    <h3 class="section">Angles through the stroke</h3>
    <p class="quiet">Each band lies between two readings of the pose. Bends rest on depth that is
      inferred, and not seen.</p>"""


def _reel(stroke: Pictured) -> str:
    return "".join(
        f'<img alt="{frame.time_s:.2f} s" data-offset="{frame.offset_s:.3f}"'
        f' src="{data_address(picture)}" class="{"shown" * (frame.phase == "contact")}">'
        for frame, picture in zip(stroke.technique.frames, stroke.pictures, strict=True)
    )


def _key_frames(stroke: Pictured) -> str:
    keys = dict.fromkeys(KEY_PHASES, "")
    for frame, picture in zip(stroke.technique.frames, stroke.pictures, strict=True):
        if frame.phase:
            keys[frame.phase] = f"""
            <button data-offset="{frame.offset_s:.3f}" class="{frame.phase}">
              <img alt="" src="{data_address(picture)}">{frame.phase.capitalize()}
            </button>"""
    return "".join(
        key or f'<div class="unseen"><span>Not in the clip</span>{phase.capitalize()}</div>'
        for phase, key in keys.items()
    )


def cues(strokes: Mapping[str, Technique]) -> str:
    items = "".join(
        f"<li>{badge(letter, strokes)}<b>{escape(cue.advice)}</b><br>{escape(cue.because)}</li>"
        for letter, technique in strokes.items()
        for cue in technique.cues
    )
    if not items:
        return ""
    return f"""
    <section class="card uncertain cues">
      <h3>Worth a look</h3><ul>{items}</ul><p class="quiet note">{CUES_CAVEAT}</p>
    </section>"""
