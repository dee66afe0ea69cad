"""Where a value lies among the training strokes of one shot, all seen from the bowler's end."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

FILE = Path(__file__).with_name("reference.json")
FEWEST_STROKES = 12
"""With fewer values of a measure than this, a shot has no distribution for it."""
PERCENTILES = tuple(range(0, 101, 5))


@dataclass(frozen=True)
class Distribution:
    """The distribution of one measure over the training strokes of one shot."""

    strokes: int
    values: tuple[float, ...]
    """The value at each of `PERCENTILES`."""

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(len(values), tuple(np.percentile(values, PERCENTILES).round(2).tolist()))

    def at(self, percentile: float) -> float:
        """Return the value at a percentile."""
        return float(np.interp(percentile, PERCENTILES, self.values))

    def rank(self, value: float) -> "PercentileRank":
        return PercentileRank(float(np.interp(value, self.values, PERCENTILES)), self)


@dataclass(frozen=True)
class PercentileRank:
    """Where a value lies in a distribution."""

    percentile: float
    distribution: Distribution

    @property
    def text(self) -> str:
        """The rank in words, such as ``23rd percentile of 61 strokes``."""
        strokes = f"{self.distribution.strokes} strokes"
        if not 0 < self.percentile < 100:
            return f"{'above' if self.percentile else 'below'} all {strokes}"
        rank = min(max(round(self.percentile), 1), 99)
        ending = "th" if 10 < rank < 14 else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
        return f"{rank}{ending} percentile of {strokes}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "percentile": round(self.percentile),
            "strokes": self.distribution.strokes,
            "quartiles": [round(self.distribution.at(p), 1) for p in (25, 50, 75)],
        }


Reference = Mapping[str, Mapping[str, Distribution]]
"""The distributions, by shot and then by measure."""


@cache
def load_reference() -> Reference:
    """Read the distributions that ship with CricShot."""
    return TypeAdapter(Reference).validate_json(FILE.read_bytes())


def reference_text(reference: Reference) -> str:
    """The file's JSON, with a line for each distribution, so that a diff is readable."""
    shots = (
        f"{json.dumps(shot)}: {{\n"
        + ",\n".join(f'  "{name}": {json.dumps(vars(s))}' for name, s in distributions.items())
        + "\n}"
        for shot, distributions in sorted(reference.items())
    )
    return "{\n" + ",\n".join(shots) + "\n}\n"
