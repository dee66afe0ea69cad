"""Two strokes side by side. Each one's times are from its contact, so they are already aligned."""

from dataclasses import dataclass
from typing import Any

from cricshot.technique.measures import Measure
from cricshot.technique.result import Technique


@dataclass(frozen=True)
class Difference:
    first: Measure
    second: Measure
    value: float | None
    """The second less the first."""
    reason: str | None = None

    @property
    def clear(self) -> bool:
        """Whether it is more than two copies of one clip may show."""
        return self.value is not None and abs(self.value) > self.first.gauge.tolerance

    def to_dict(self) -> dict[str, Any]:
        value = None if self.value is None else round(self.value, 1) + 0.0
        result = {"name": self.first.name, "value": value, "unit": self.first.gauge.unit}
        return result | ({"reason": self.reason} if value is None else {"clear": self.clear})


@dataclass(frozen=True)
class Comparison:
    first: Technique
    second: Technique

    @property
    def differences(self) -> tuple[Difference, ...]:
        return tuple(map(self._difference, self.first.measures, self.second.measures))

    @property
    def mirrors_second(self) -> bool:
        """Whether the second must be drawn in a mirror, for both to bat the same way round."""
        hands = {self.first.analysis.hand, self.second.analysis.hand}
        return hands == {"left", "right"}

    def to_dict(self) -> dict[str, Any]:
        """What ``technique --against --json`` prints."""
        differences = [difference.to_dict() for difference in self.differences]
        return self.first.to_dict() | {"against": self.second.to_dict(), "differences": differences}

    def _difference(self, first: Measure, second: Measure) -> Difference:
        if first.value is None or second.value is None:
            if first.reason == second.reason:
                return Difference(first, second, None, first.reason)
            reasons = (f"{n}: {m.reason}" for n, m in (("A", first), ("B", second)) if m.reason)
            return Difference(first, second, None, " ".join(reasons))
        if "unclear" in (self.first.view, self.second.view):
            return Difference(first, second, None, "Say where each was filmed from.")
        if self.first.view != self.second.view:
            return Difference(first, second, None, "The two are not seen from the same side.")
        return Difference(first, second, second.value - first.value)
