"""Whether a stroke is an earlier one, shown again."""

from collections.abc import Sequence

from cricshot.innings.entries import Find
from cricshot.innings.shot_list import Sighted

REMEMBERED_S = 90
SAME_FOOTAGE = 0.72
"""The likeness of two signatures from which they are of the same pictures."""
_SLOW_FROM_S, _SLOW_WITHIN_S = 2, 45
_SAME_SHOT = 0.3


def replay_of(new: Sighted, earlier: Sequence[Sighted]) -> float | None:
    """The contact of the first showing.

    A replay is the same pictures again, or the last stroke in slow motion. Either way it follows a
    change of camera, so a batter who drills one shot in the nets is never taken for one.
    """
    if not earlier or new.find.camera_since_s <= earlier[-1].find.contact_s:
        return None
    for other in earlier:
        if float(new.signature @ other.signature) >= SAME_FOOTAGE:
            return _first_showing(other.find)
    live = [other.find for other in earlier if other.find.replay_of_s is None]
    return live[-1].contact_s if live and _slowed_from(new.find, live[-1]) else None


def _slowed_from(new: Find, last: Find) -> bool:
    overlap = sum(min(p, last.probabilities.get(shot, 0)) for shot, p in new.probabilities.items())
    return (
        new.seems_slow
        and not last.seems_slow
        and _SLOW_FROM_S <= new.contact_s - last.contact_s <= _SLOW_WITHIN_S
        and new.hand == last.hand
        and overlap >= _SAME_SHOT
    )


def _first_showing(find: Find) -> float:
    return find.contact_s if find.replay_of_s is None else find.replay_of_s
