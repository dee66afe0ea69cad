"""What some strokes add up to: the mix of shots, by batter, over time and round the field."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cricshot.analysis import Hand
from cricshot.innings.entries import UNNAMED, Entry
from cricshot.video.excerpts import Span

ZONES = ("fine leg", "square leg", "midwicket", "long on", "long off", "cover", "point", "third")
"""Eighths of the field. For a right-hander they run clockwise from behind the keeper."""
USUAL_ZONES = {
    "cover_drive": ("cover",),
    "flick": ("square leg", "midwicket"),
    "hook": ("fine leg", "square leg"),
    "late_cut": ("third",),
    "lofted": ("long on", "long off"),
    "pull": ("square leg", "midwicket"),
    "square_cut": ("point",),
    "straight_drive": ("long on", "long off"),
    "sweep": ("fine leg", "square leg"),
    "reverse_sweep": ("point", "third"),
    "slog_sweep": ("midwicket",),
    "scoop": ("fine leg",),
    "upper_cut": ("third",),
    "switch_hit": ("cover", "point"),
    "helicopter": ("midwicket", "long on"),
}
"""By the batter's stance. A defensive stroke, and a shot of the user's own, go nowhere."""
_PERIODS_S = (5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MOST_PERIODS = 12


@dataclass(frozen=True)
class Zone:
    name: str
    bearing: float
    """Of its middle, in degrees clockwise from behind the keeper."""
    strokes: float


@dataclass(frozen=True)
class FieldMap:
    hand: Hand
    zones: list[Zone]
    strokes: int


def shot_mix(entries: Sequence[Entry]) -> list[tuple[str, int]]:
    """How many of each shot, the commonest first. Give it `View.named` for a total."""
    counts = Counter(entry.shot for entry in entries)
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def by_batter(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """In the order in which they first played."""
    batters = defaultdict(list)
    for entry in entries:
        batters[entry.batter or UNNAMED].append(entry)
    return dict(batters)


def over_time(entries: Sequence[Entry], extent: Span) -> dict[int, list[Entry]]:
    """Equal periods of the video, each by the second at which it starts."""
    end_s = max([extent.end_s, *(entry.find.contact_s for entry in entries)])
    fitting = (s for s in _PERIODS_S if end_s - extent.start_s < s * _MOST_PERIODS)
    length = next(fitting, _PERIODS_S[-1])
    starts = range(int(extent.start_s // length) * length, int(end_s) + 1, length)
    periods: dict[int, list[Entry]] = {start: [] for start in starts}
    for entry in entries:
        periods[int(entry.find.contact_s // length) * length].append(entry)
    return periods


def unplaced(entries: Sequence[Entry]) -> list[Entry]:
    """The strokes that no field map holds: their shot goes nowhere, or their hand is unknown."""
    return [entry for entry in entries if not entry.hand or entry.shot not in USUAL_ZONES]


def field_maps(entries: Sequence[Entry]) -> list[FieldMap]:
    """One for each hand that played. A stroke is shared among its shot's usual zones."""
    maps = []
    hands: tuple[Hand, ...] = ("right", "left")
    for hand in hands:
        placed = [USUAL_ZONES[e.shot] for e in entries if e.hand == hand and e.shot in USUAL_ZONES]
        zones = [
            Zone(
                name,
                (place + 0.5) * (45 if hand == "right" else -45) % 360,
                sum(1 / len(usual) for usual in placed if name in usual),
            )
            for place, name in enumerate(ZONES)
        ]
        if placed:
            maps.append(FieldMap(hand, zones, len(placed)))
    return maps
