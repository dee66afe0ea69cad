"""Where a value lies among the training strokes of one shot, all seen from the bowler's end."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

FILE = Path(__file__).with_name("reference.json")
FEWEST_STROKES = 12
"""With fewer values of a measure than this, a shot has no spread for it."""
PERCENTILES = tuple(range(0, 101, 5))


@dataclass(frozen=True)
class Spread:
    """Of one measure, over strokes of one shot."""

    strokes: int
    values: tuple[float, ...]
    """At each of `PERCENTILES`."""

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(len(values), tuple(np.percentile(values, PERCENTILES).round(2).tolist()))

    def at(self, percentile: float) -> float:
        return float(np.interp(percentile, PERCENTILES, self.values))

    def place(self, value: float) -> "Standing":
        return Standing(float(np.interp(value, self.values, PERCENTILES)), self)


@dataclass(frozen=True)
class Standing:
    percentile: float
    spread: Spread

    @property
    def shown(self) -> str:
        """Such as ``23rd percentile of 61 strokes``."""
        if not 0 < self.percentile < 100:
            return f"{'above' if self.percentile else 'below'} all {self.spread.strokes} strokes"
        rank = min(max(round(self.percentile), 1), 99)
        ending = "th" if 10 < rank < 14 else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
        return f"{rank}{ending} percentile of {self.spread.strokes} strokes"

    def to_dict(self) -> dict[str, Any]:
        return {
            "percentile": round(self.percentile),
            "strokes": self.spread.strokes,
            "quartiles": [round(self.spread.at(p), 1) for p in (25, 50, 75)],
        }


Reference = Mapping[str, Mapping[str, Spread]]
"""By shot, and then by measure."""


@cache
def load_reference() -> Reference:
    shots = json.loads(FILE.read_text(encoding="utf-8"))
    return {
        shot: {name: Spread(s["strokes"], tuple(s["values"])) for name, s in spreads.items()}
        for shot, spreads in shots.items()
    }


def reference_text(reference: Reference) -> str:
    """The file's JSON, with a line for each spread so that a rebuild makes a readable diff."""
    shots = (
        f"{json.dumps(shot)}: {{\n"
        + ",\n".join(f'  "{name}": {json.dumps(vars(s))}' for name, s in spreads.items())
        + "\n}"
        for shot, spreads in sorted(reference.items())
    )
    return "{\n" + ",\n".join(shots) + "\n}\n"
