"""The verifier: checks a proposed stroke against its keypoints, and tells the view and the hand.

Side-on, a right-hander from the leg side stands as a left-hander does from the off side, so neither
of those can be told without the other.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Flags, Floats, sigmoid
from cricshot.vision.keypoints import mirror_keypoints
from cricshot.vision.stroke import VIEWS, StrokeProposal
from cricshot.vision.temporal import TemporalNetwork

WEIGHTS = Path(__file__).with_name("verifier.safetensors")
STROKE, EARLY = 2 * len(VIEWS), 2 * len(VIEWS) + 1
"""The outputs that follow a logit for each view and hand: that of a stroke, and by how many
`EARLY_UNIT_S` the window's middle comes before contact."""
EARLY_UNIT_S = 0.1
_PRIOR = np.array([1.0, 0.0, -1.0])
"""For each view, in logits. People film from the front far more often than the simulator does."""
_SPOTTER_WEIGHTS = np.array([1.0, 0.3, 0.3])
"""What the spotter's logit of the hand counts for in each view. Most that it saw is the front."""
_STROKE_WEIGHT, _EARLY_WEIGHT = 0.4, 0.5
"""What the verifier's word counts for beside the spotter's."""
_LEAST_MOVE_S = 0.03


def verify(proposal: StrokeProposal, points: Floats, present: Flags) -> StrokeProposal:
    """The proposal with its view, and a better score, contact and hand. What was given stands.

    `points` are its window's (slots, keypoints, 2), as filmed.
    """
    pair = np.stack([points, mirror_keypoints(points)])
    outputs = _network().outputs(pair, np.stack([present, present]))
    filmed, mirrored = outputs[:, :STROKE].reshape(2, len(VIEWS), 2)
    hands = np.outer(_SPOTTER_WEIGHTS, [proposal.leftness, -proposal.leftness])
    logits = (filmed + mirrored[:, ::-1]) / 2 - np.logaddexp(0, hands) + _PRIOR[:, None]
    view = VIEWS.index(proposal.view) if proposal.view else int(logits.max(axis=1).argmax())
    seen = replace(proposal, view=VIEWS[view], leftness=float(logits[view, 1] - logits[view, 0]))
    if proposal.is_given:
        return seen
    stroke, early = outputs[:, STROKE:].mean(axis=0, dtype=float)
    odds = np.log(proposal.score + 1e-9) - np.log1p(-proposal.score)
    score = min(float(sigmoid(odds + _STROKE_WEIGHT * stroke)), 0.999)
    move_s = _EARLY_WEIGHT * EARLY_UNIT_S * early
    if abs(move_s) >= _LEAST_MOVE_S and not proposal.heard:
        seen = seen.moved(move_s * proposal.stretch[int(move_s < 0)])
    return replace(seen, score=score)


@cache
def _network() -> TemporalNetwork:
    return TemporalNetwork(**{n: a.astype(np.float32) for n, a in load_file(WEIGHTS).items()})
