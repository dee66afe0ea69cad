"""Whether a stroke is an earlier one, shown again."""

from collections.abc import Sequence

from cricshot.innings.entries import Prediction
from cricshot.innings.shot_list import StrokeRecord

REMEMBERED_S = 90
SAME_FOOTAGE = 0.72
"""The likeness of two signatures from which they are of the same pictures."""
_SLOW_FROM_S, _SLOW_WITHIN_S = 2, 45
_SAME_SHOT = 0.3


def replay_of(new: StrokeRecord, earlier: Sequence[StrokeRecord]) -> float | None:
    """The contact of the first showing.

    A replay is the same pictures again, or the last stroke in slow motion. Either way it follows a
    change of camera, so a batter who drills one shot in the nets is never taken for one.
    """
    if not earlier or new.prediction.camera_since_s <= earlier[-1].prediction.contact_s:
        return None
    for other in earlier:
        if float(new.signature @ other.signature) >= SAME_FOOTAGE:
            return _first_showing(other.prediction)
    live = [other.prediction for other in earlier if other.prediction.replay_of_s is None]
    return live[-1].contact_s if live and _slowed_from(new.prediction, live[-1]) else None


def _slowed_from(new: Prediction, last: Prediction) -> bool:
    overlap = sum(min(p, last.probabilities.get(shot, 0)) for shot, p in new.probabilities.items())
    return (
        new.seems_slow
        and not last.seems_slow
        and _SLOW_FROM_S <= new.contact_s - last.contact_s <= _SLOW_WITHIN_S
        and new.hand == last.hand
        and overlap >= _SAME_SHOT
    )


def _first_showing(prediction: Prediction) -> float:
    return prediction.contact_s if prediction.replay_of_s is None else prediction.replay_of_s
