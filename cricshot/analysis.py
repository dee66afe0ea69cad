"""What CricShot found in one clip. Drawing and exporting read this and run no model.

Every time in it is in seconds as a player shows them, which is `Clip.player_times`.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

from cricshot.arrays import Floats
from cricshot.errors import CricShotError
from cricshot.shots import either, find_shot, title
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import data_address
from cricshot.vision.stroke import Hand, Stroke, View
from cricshot.vision.tracking import Track
from cricshot.wording import DOUBTS, UNCHECKED, not_sure, percent, printable

Status = Literal["shot", "uncertain", "no_shot", "error"]
_SEEN = {"front": "from the bowler's end", "side": "side-on", "behind": "from behind"}


@dataclass(frozen=True, eq=False)
class Evidence:
    """Where and when the model looked, over the N frames that it saw.

    Everything is laid out as in the clip, in the track's `framing`. A left-hander's maps have
    been mirrored back.
    """

    track: Track | None
    """The striker's. A paper's model finds none."""
    times: Floats
    """(N,) seconds."""
    regions: Floats
    """(N, 4) the crop of each frame: left, top, right and bottom, in pixels of the clip."""
    attention: Floats
    """(N,) each frame's share of the answer; sums to 1."""
    heatmaps: Mapping[str, Floats]
    """For each shot, Grad-CAM over the crops: (N, rows, columns), from 0 to 1; or no entries."""
    skeletons: Floats
    """(N, keypoints, 3): x and y in pixels of the clip, and confidence. NaN where not found."""
    attended: bool = True
    """False for a model without attention: `attention` is then how far each frame moved it."""

    @property
    def framing(self) -> Framing:
        """What was done to the clip's frames before the model saw them."""
        return self.track.framing if self.track else Framing()


@dataclass(frozen=True)
class Analysis:
    """A model's answer for one clip: the shot, how sure it is, when it was played, and why."""

    file: str
    status: Status
    model: str
    shot: str | None = None
    """The best guess, also when the status is ``uncertain``."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """Calibrated, likeliest first."""
    stroke: Stroke | None = None
    hand: Hand | None = None
    notes: tuple[str, ...] = ()
    error: str | None = None
    view: View | None = None
    """None for a model that does not tell views apart."""
    slowdown: float | None = None
    """How many times slower than life the stroke is shown."""
    one_of: tuple[str, ...] = ()
    """In an ``uncertain`` answer, the shots of one family of which it surely is one, if any."""
    stroke_score: float | None = field(default=None, repr=False)
    """From 0 to 1: how sure the spotter and the verifier are that a stroke is played at all."""
    strokes: tuple["Analysis", ...] = field(default=(), repr=False)
    """Every stroke of the clip in order of time, this one among them, each without `strokes`."""
    embedding: Floats | None = field(default=None, repr=False, compare=False)
    """A unit vector, near those that the same model gives like strokes. Only ours give one."""
    explain: Callable[[], Evidence] | None = field(default=None, repr=False, compare=False)
    """Computes the `evidence`."""
    key_frames: tuple[tuple[float, bytes], ...] = field(default=(), repr=False, compare=False)
    """Each key frame's time, and a JPEG with the evidence on it. Only the Python API draws them."""

    @classmethod
    def failure(cls, file: str, model: str, error: CricShotError) -> Self:
        """The answer for a file that could not be read."""
        return cls(file, "error", model, error=str(error))

    @cached_property
    def evidence(self) -> Evidence | None:
        """Where and when the model looked. Grad-CAM is computed when this is first read."""
        return self.explain and self.explain()

    @property
    def confidence(self) -> float | None:
        """The probability of `shot`."""
        return self.probabilities[self.shot] if self.shot else None

    @property
    def family(self) -> str | None:
        """The family of `shot`, such as ``drive``, if it is a built-in one."""
        return shot.family if self.shot and (shot := find_shot(self.shot)) else None

    @property
    def choice(self) -> str:
        """`one_of` in words, with the joint probability: ``A pull or a hook (94%)``. Else empty."""
        joint = sum(self.probabilities[shot] for shot in self.one_of)
        return f"{either(self.one_of)} ({percent(joint)})" if self.one_of else ""

    @property
    def summary(self) -> str:
        """The shot in a few words, with how sure that is."""
        how_sure = percent(self.confidence or 0) if self.status == "shot" else "not sure"
        return self.choice or f"{printable(title(self.shot or ''))} ({how_sure})"

    @property
    def doubt(self) -> str:
        """The sentences that open an ``uncertain`` answer, before its best guess."""
        return f"{self.choice}." if self.one_of else not_sure(self.notes)

    @property
    def unchecked_note(self) -> str:
        """The note that says why the sport could not be checked, if there is one. Else empty."""
        return next((note for note in self.notes if note.startswith(UNCHECKED)), "")

    @property
    def contact_s(self) -> float | None:
        """The time of contact, if a stroke was found."""
        return self.stroke.contact_s if self.stroke else None

    def nearest(self, time_s: float) -> "Analysis":
        """The answer for the clip's stroke whose contact is nearest to a time, if it lists any."""
        found = min(self.strokes, key=lambda s: abs((s.contact_s or 0) - time_s), default=self)
        return replace(found, strokes=self.strokes)

    def map(self, change: Callable[["Analysis"], "Analysis"]) -> "Analysis":
        """Change this answer and each of its `strokes` alike, and none of them twice."""
        own, strokes = replace(self, strokes=()), tuple(map(change, self.strokes))
        changed = strokes[self.strokes.index(own)] if own in self.strokes else change(own)
        return replace(changed, strokes=strokes)

    def detached(self) -> "Analysis":
        """A copy that holds each stroke's evidence, and not the model and features behind it."""
        return self.map(
            lambda one: replace(one, explain=partial(copy, one.evidence)) if one.evidence else one
        )

    def bare(self) -> "Analysis":
        """A copy in which no stroke has evidence."""
        return self.map(lambda one: replace(one, explain=None))

    def filming(self, usual_too: bool = False) -> list[str]:
        """The view and the pace in words. The usual ones are the bowler's end and life speed."""
        words = []
        if self.view and (usual_too or self.view != "front"):
            words.append(f"seen {_SEEN[self.view]}")
        if (slowdown := self.slowdown) and (usual_too or slowdown > 1):
            words.append(f"{slowdown:g} times slower than life" if slowdown > 1 else "life speed")
        return words

    def stroke_lines(self) -> list[str]:
        """A heading and a line of text for each of the clip's strokes, if there are several."""
        lines = [f"{len(self.strokes)} strokes:"]
        for one in self.strokes:
            words = ", ".join([one.summary, *one.filming()])
            lines.append(f"{one.contact_s:7.2f} s  {words}")
        return lines if len(self.strokes) > 1 else []

    def to_dict(self) -> dict[str, Any]:
        """What ``classify --json`` prints and ``/classify`` returns."""
        result = {"file": self.file, **self._fields(), "model": self.model}
        rows = [stroke._fields() for stroke in self.strokes]
        result["strokes"] = [row.pop("stroke") | row for row in rows]
        return result | {"error": self.error} if self.status == "error" else result

    def _fields(self) -> dict[str, Any]:
        stroke = self.stroke and {name: round(s, 3) for name, s in vars(self.stroke).items()}
        return {
            "status": self.status,
            "shot": self.shot,
            "family": self.family,
            "one_of": list(self.one_of),
            "probabilities": {name: round(p, 5) for name, p in self.probabilities.items()},
            "stroke": stroke,
            "hand": self.hand,
            "view": self.view,
            "slowdown": self.slowdown,
            "notes": list(self.notes),
        }

    def _repr_html_(self) -> str:
        """Show the verdict, the key frames and the probabilities in a notebook."""
        from cricshot.templating import Template

        def at_contact(one: Analysis) -> bytes:
            return min(one.key_frames, key=lambda key: abs(key[0] - (one.contact_s or 0)))[1]

        helpers = {h.__name__: h for h in (at_contact, data_address, printable)}
        template = Template(Path(__file__).with_suffix(".html"), DOUBTS=DOUBTS, **helpers)
        return str(template.render(analysis=self))
