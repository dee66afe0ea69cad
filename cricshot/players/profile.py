"""What a player's page shows: their sessions, shot mix, measures by shot and view, and trends."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cricshot.arrays import Floats
from cricshot.players.roster import PlayerRow, Roster
from cricshot.players.strokes import FiledStroke
from cricshot.players.trends import FEWEST_STROKES, Change, Group, find_changes, is_comparable
from cricshot.shots import title
from cricshot.technique.measures import METRICS, Metric
from cricshot.vision.stroke import View

_SEEN = {"front": "from the bowler's end", "side": "side-on", "behind": "from behind"}


class Summary(NamedTuple):
    """One measure over the strokes of one shot and view that have a value for it."""

    metric: Metric
    dates: list[datetime.date]
    values: Floats

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation, which one stroke does not have."""
        return float(self.values.std(ddof=1)) if len(self.values) > 1 else None


@dataclass(frozen=True)
class ShotGroup:
    """A player's measured strokes of one shot from one view. No two groups' values are mixed."""

    shot: str
    view: View | None
    strokes: Sequence[FiledStroke]

    @property
    def title(self) -> str:
        return f"{title(self.shot)}, {_SEEN.get(self.view or '', 'from an unknown view')}"

    @cached_property
    def table(self) -> Group:
        """The strokes' values, with a column for each of `METRICS`."""
        taken = [stroke.measurement.values for stroke in self.strokes if stroke.measurement]
        return Group(
            np.array([stroke.facts.date.toordinal() for stroke in self.strokes]),
            np.array([[one.get(metric.name, np.nan) for metric in METRICS] for one in taken]),
            np.array([m.errors.get(self.view or "front", m.tolerance) for m in METRICS]),
        )

    @cached_property
    def summaries(self) -> list[Summary]:
        """A summary of each measure that has any value."""
        return [one for one in map(self.summary, range(len(METRICS))) if one.dates]

    def summary(self, column: int) -> Summary:
        values = self.table.values[:, column]
        rows = np.flatnonzero(np.isfinite(values)).tolist()
        return Summary(METRICS[column], [self.strokes[i].facts.date for i in rows], values[rows])


class Trend(NamedTuple):
    """A measure of one shot that has changed, from one session on."""

    group: ShotGroup
    summary: Summary
    change: Change

    @property
    def since(self) -> datetime.date:
        """The first session that shows the change."""
        return next(day for day in self.summary.dates if day.toordinal() >= self.change.session)

    @property
    def headline(self) -> str:
        way = "up" if self.change.after > self.change.before else "down"
        return f"{self.summary.metric.title} has gone {way}"

    @property
    def detail(self) -> str:
        change, written, since = self.change, self.summary.metric.format, self.since
        return (
            f"{self.group.title}: {written(change.before)} before {since.day} {since:%B %Y}, and "
            f"{written(change.after)} since. It varies by {written(change.spread)} from ball to "
            "ball."
        )


@dataclass(frozen=True)
class Profile:
    """A player's strokes as they stood at one moment."""

    player: PlayerRow
    strokes: Sequence[FiledStroke]
    """In order of date, with those that are left out."""

    @classmethod
    def of(cls, roster: Roster, player: PlayerRow) -> Self:
        return cls(player, roster.strokes(player))

    @cached_property
    def counted(self) -> list[FiledStroke]:
        return [stroke for stroke in self.strokes if not stroke.facts.left_out]

    @cached_property
    def named(self) -> list[FiledStroke]:
        """The counted strokes whose shot the model is sure of, or a person has given."""
        return [stroke for stroke in self.counted if stroke.status != "uncertain"]

    @property
    def noted(self) -> list[FiledStroke]:
        """The counted strokes that have a coach's note."""
        return [stroke for stroke in self.counted if stroke.facts.note]

    @property
    def unsure(self) -> int:
        """How many counted strokes are in no shot's figures, as their shot is only a guess."""
        return len(self.counted) - len(self.named)

    @property
    def unmeasured(self) -> int:
        """How many counted strokes have yet to be measured with today's measures."""
        return sum(stroke.needs_measuring for stroke in self.strokes)

    @cached_property
    def sessions(self) -> dict[datetime.date, list[FiledStroke]]:
        """The strokes of each date."""
        sessions = defaultdict(list)
        for stroke in self.strokes:
            sessions[stroke.facts.date].append(stroke)
        return dict(sessions)

    @cached_property
    def shot_mix(self) -> list[tuple[str, int]]:
        """The count of each shot, the commonest first."""
        return Counter(sorted(stroke.shot for stroke in self.named)).most_common()

    @cached_property
    def groups(self) -> list[ShotGroup]:
        """A group for each shot and view that has any value, the largest first."""
        groups = defaultdict(list)
        for stroke in self.named:
            if stroke.measurement and stroke.measurement.values:
                groups[stroke.shot, stroke.measurement.view].append(stroke)
        made = (ShotGroup(shot, view, strokes) for (shot, view), strokes in groups.items())
        return sorted(made, key=lambda group: (-len(group.strokes), group.title))

    @cached_property
    def trends(self) -> list[Trend]:
        """The changes that are real, the clearest first."""
        groups = self._of_known_view
        return [
            Trend(group := groups[change.group], group.summary(change.measure), change)
            for change in find_changes([group.table for group in groups])
        ]

    @property
    def why_no_trend(self) -> str:
        """A sentence for a page without trends. Too few strokes must not read as no change."""
        if any(is_comparable(group.table) for group in self._of_known_view):
            return (
                "No measure has clearly changed by more than it varies from ball to ball. "
                "A small change needs many strokes to show."
            )
        return (
            f"There are too few strokes to tell. A trend needs at least {FEWEST_STROKES} of one "
            "shot, filmed from one place, on each of two dates. Ten are much better."
        )

    @property
    def _of_known_view(self) -> list[ShotGroup]:
        """Strokes of an unknown view may be of several, so they give no trend."""
        return [group for group in self.groups if group.view]
