"""Fit the fusion of the streams' held-out logits, and find when an answer is sure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from cricshot.arrays import Flags, Floats, Ints, softmax
from cricshot.features.keypoints import Keypoints
from cricshot.features.stream import find_stream
from cricshot.models.config import Calibration, Fusion
from cricshot.models.head import Logits
from cricshot.shots import close_rivals

WANTED_PRECISION = 0.93
LOWEST_THRESHOLD, LOWEST_FAMILY_THRESHOLD = 0.5, 0.7
FEWEST_OTHER_VIEWS = 30
"""With so many real clips from other views, those get a calibration of their own."""
_SHRINKAGE = 0.3
"""Pulls the streams' weights together. As they mostly agree, a few clips would swing them."""


class HeldOutLogits(NamedTuple):
    """The streams' logits for N clips that they were not trained on."""

    logits: Logits
    truths: Ints
    from_front: Flags

    def pick(self, rows: Flags) -> "HeldOutLogits":
        logits = {name: values[rows] for name, values in self.logits.items()}
        return HeldOutLogits(logits, self.truths[rows], self.from_front[rows])


def calibrate(
    tests: Sequence[HeldOutLogits], labels: Sequence[str], streams: Mapping[str, int]
) -> Calibration:
    """Fit a fusion of all the streams, one without the optional ones, and one for other views.

    There may be several `tests`, such as on unseen matches and on unseen sources. The weights suit
    them all together, and the thresholds each one.
    """
    sets = [list(streams), [s for s in streams if not find_stream(s, streams[s]).optional]]
    fronts = [test.pick(test.from_front) for test in tests]
    if Keypoints.name not in streams or not fronts[0].truths.size:
        fronts = list(tests)
    fusions = [fit_fusion(fronts, labels, names) for names in sets[: 1 + (sets[0] != sets[1])]]
    if Keypoints.name in streams:
        others = tests[0].pick(~tests[0].from_front)
        is_proven = len(others.truths) >= FEWEST_OTHER_VIEWS
        fusion = fit_fusion([others] if is_proven else tests, labels, [Keypoints.name])
        fusions.append(fusion.model_copy(update={"proven": is_proven}))
    return Calibration(fusions=tuple(fusions))


def fit_fusion(
    tests: Sequence[HeldOutLogits], labels: Sequence[str], streams: Sequence[str]
) -> Fusion:
    """Find the weight for each stream that gives the least log loss, and the thresholds."""
    stacks = [np.stack([t.logits[name] for name in streams], -1, dtype=float) for t in tests]
    stacked, truths = np.concatenate(stacks), np.concatenate([test.truths for test in tests])

    def loss(weights: Floats) -> float:
        errors = -log_softmax(stacked @ weights, axis=1)[np.arange(len(truths)), truths]
        return float(errors.mean() + _SHRINKAGE * np.square(weights - weights.mean()).sum())

    weights = minimize(loss, np.full(len(streams), 0.5), bounds=[(0.01, 10)] * len(streams)).x
    answers = [
        (softmax(s @ weights), t.truths) for s, t in zip(stacks, tests, strict=True) if len(s)
    ]
    sure_from = max(threshold(p.max(axis=1), p.argmax(axis=1) == right) for p, right in answers)
    return Fusion(
        weights=dict(zip(streams, weights.round(3).tolist(), strict=True)),
        sure_from=sure_from,
        family_from=max(_family_threshold(*pair, labels, sure_from) for pair in answers),
    )


def no_bolder_than(calibration: Calibration, parent: Calibration) -> Calibration:
    """The calibration with the caution that a parent learnt from unseen sources."""
    fusions = []
    for fusion in calibration.fusions:
        old = parent.fusion_for(fusion.weights)
        if old.sure_from < 1 and not (fusion.proven and not old.proven):
            scale = min(1, sum(old.weights.values()) / sum(fusion.weights.values()))
            changes = {
                "weights": {name: round(scale * w, 3) for name, w in fusion.weights.items()},
                "sure_from": max(fusion.sure_from, old.sure_from),
                "family_from": max(fusion.family_from or 0, old.family_from or 0),
            }
            fusion = fusion.model_copy(update=changes)
        fusions.append(fusion)
    return Calibration(fusions=tuple(fusions))


def _family_threshold(
    fused: Floats, truths: Ints, labels: Sequence[str], sure_from: float
) -> float:
    """As `threshold`, for answers that name the likeliest shot's `close_rivals`.

    The answers that name one shot count towards the precision too, ahead of these.
    """
    named = [close_rivals(dict(zip(labels, row, strict=True))) for row in fused.tolist()]
    among = np.array([[label in rivals for label in labels] for rivals in named])
    is_sure, rows = fused.max(axis=1) >= sure_from, np.arange(len(truths))
    confidence = np.where(is_sure, 1, (fused * among).sum(axis=1))
    right = np.where(is_sure, fused.argmax(axis=1) == truths, among[rows, truths])
    return max(threshold(confidence, right), LOWEST_FAMILY_THRESHOLD)


def threshold(confidence: Floats, right: Flags) -> float:
    """The lowest confidence from which enough of the answers are right; 1 if there is none."""
    order = np.argsort(-confidence)
    precision = right[order].cumsum() / np.arange(1, len(order) + 1)
    lowest = confidence[order][precision >= WANTED_PRECISION].min(initial=1)
    return round(max(float(lowest), LOWEST_THRESHOLD), 3)
