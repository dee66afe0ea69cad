"""A shot list at one moment and through one filter: what the page shows and every export holds."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Self

from cricshot.errors import DataError
from cricshot.innings.commentary import commentary
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.shot_list import ShotList, State
from cricshot.video.excerpts import Span

LEAD_S, TAIL_S = 1.5, 1.5
"""How much is played before a stroke starts and after it ends."""


@dataclass(frozen=True)
class View:
    """Its entries and spans are on the player's clock. Only `cuts` count from the first frame."""

    shots: ShotList
    state: State
    _stored: list[Entry]
    filter: Filter

    @classmethod
    def of(cls, shots: ShotList, filter: Filter | None = None) -> Self:
        return cls(shots, shots.state(), shots.entries(), filter or Filter())

    @property
    def extent(self) -> Span:
        """When the picture starts and ends."""
        length_s = max(self.state.duration_s, self.state.scanned_s)
        return Span(self.state.player_time(0), self.state.player_time(length_s))

    @cached_property
    def everything(self) -> list[Entry]:
        first_s = self.extent.start_s
        return [replace(entry, find=entry.find.later_by(first_s)) for entry in self._stored]

    def entry(self, entry_id: int) -> Entry:
        for entry in self.everything:
            if entry.id == entry_id:
                return entry
        raise DataError("That stroke is no longer in the list. Click on another.")

    @cached_property
    def entries(self) -> list[Entry]:
        return self.filter(self.everything)

    @cached_property
    def counted(self) -> list[Entry]:
        """A replay or a deleted find may be shown, and is never summed up."""
        return Filter()(self.entries)

    @cached_property
    def named(self) -> list[Entry]:
        """The counted strokes whose shot the model is sure of, or a person has checked."""
        return [entry for entry in self.counted if entry.status != "uncertain"]

    @cached_property
    def unsure(self) -> list[Entry]:
        """The counted strokes whose shot is only a guess. No total of a shot holds them."""
        return [entry for entry in self.counted if entry.status == "uncertain"]

    @cached_property
    def replays(self) -> list[Entry]:
        return replace(self.filter, standings=["replay"])(self.everything)

    @cached_property
    def left_out(self) -> dict[str, list[Entry]]:
        """By the reason: every find that is neither counted nor listed among the replays."""
        listed = {entry.id for entry in (*self.counted, *self.replays)}
        reasons: dict[str, list[Entry]] = {}
        for entry in self.everything:
            if entry.id not in listed:
                reason = "Deleted" if entry.standing == "deleted" else "Hidden by the filter"
                reasons.setdefault(reason, []).append(entry)
        return reasons

    @cached_property
    def numbers(self) -> dict[int, int]:
        """By id: each stroke's place in the whole innings, from 1."""
        return {entry.id: i for i, entry in enumerate(Filter()(self.everything), start=1)}

    @cached_property
    def lines(self) -> dict[int, str]:
        """By id: the commentary."""
        return commentary(self.everything)

    @cached_property
    def spans(self) -> dict[int, Span]:
        """By id: the part of the video to play, which stops half way to the next stroke."""
        return {key: Span(*map(self.state.player_time, cut)) for key, cut in self.cuts.items()}

    @cached_property
    def cuts(self) -> dict[int, Span]:
        """By id: the same parts in seconds from the first frame, as `write_excerpts` takes them."""
        kept = [entry.find.contact_s for entry in self._stored if entry.standing != "deleted"]
        halves = [-inf, *((one + other) / 2 for one, other in pairwise(kept)), inf]
        spans = {}
        for entry in self._stored:
            find = entry.find
            start_s, end_s = max(0, find.start_s - LEAD_S), find.end_s + TAIL_S
            if entry.standing != "deleted":
                start_s = max(start_s, halves[bisect_left(halves, find.contact_s) - 1])
                end_s = min(end_s, halves[bisect_right(halves, find.contact_s)])
            spans[entry.id] = Span(start_s, end_s)
        return spans
