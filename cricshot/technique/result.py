"""What was measured of one stroke. Drawing and exporting read this and run no model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from cricshot.analysis import Analysis
from cricshot.arrays import Floats
from cricshot.technique.cues import Cue
from cricshot.technique.geometry import View
from cricshot.technique.measures import Measure, withheld


@dataclass(frozen=True, eq=False)
class Still:
    """One frame of the stroke. Places are in pixels of the clip, and NaN where unknown."""

    frame: int
    time_s: float
    """The time that a player shows at this frame."""
    offset_s: float
    """From contact, in the batter's own time."""
    square: Floats
    """The crop: left, top, right and bottom."""
    joints: Floats
    """(joints, 2) smoothed, and in a right-hander's order: "left" is the front side."""
    bat: Floats
    """(2, 2) grip and toe."""
    phase: str | None = None
    """The phase of which it is the key frame, if it is one."""


@dataclass(frozen=True, eq=False)
class Curve:
    """One angle through the stroke."""

    offsets_s: Floats
    """(T,) from contact, in the batter's own time."""
    degrees: Floats
    """(T,) NaN where the joints are hidden, or the two readings are far apart."""
    readings: Floats
    """(2, T) what each reading alone gives."""


@dataclass(frozen=True)
class Technique:
    analysis: Analysis
    """The shot, the stroke and the hand, as `classify` gives them."""
    measures: tuple[Measure, ...]
    """Always every measure, in one order."""
    cues: tuple[Cue, ...] = ()
    view: View | None = None
    slowdown: float | None = None
    reference_shot: str | None = None
    """The shot among whose training strokes the measures are placed."""
    notes: tuple[str, ...] = ()
    stills: tuple[Still, ...] = field(default=(), repr=False, compare=False)
    curves: Mapping[str, Curve] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def unmeasured(cls, analysis: Analysis, reason: str | None = None) -> Self:
        """Without a `reason`, of a clip that could not be read or shows no stroke."""
        notes = (*analysis.notes, *filter(None, [reason]))
        return cls(
            analysis, withheld(reason or analysis.error or "No stroke was found."), notes=notes
        )

    def __getitem__(self, name: str) -> Measure:
        return {measure.name: measure for measure in self.measures}[name]

    @property
    def key_frames(self) -> tuple[Still, ...]:
        return tuple(still for still in self.stills if still.phase)

    def to_dict(self) -> dict[str, Any]:
        """What ``technique --json`` prints."""
        return self.analysis.to_dict() | {
            "notes": list(self.notes),
            "view": self.view,
            "slowdown": self.slowdown,
            "reference_shot": self.reference_shot,
            "key_frames_s": {still.phase: round(still.time_s, 3) for still in self.key_frames},
            "measures": [measure.to_dict() for measure in self.measures],
            "cues": [vars(cue) for cue in self.cues],
        }
