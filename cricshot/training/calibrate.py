"""Fit the fusion of the streams' held-out logits, and find when to say "uncertain"."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from cricshot.arrays import Flags, Floats, Ints
from cricshot.models.config import Calibration, Fusion
from cricshot.models.head import Logits

WANTED_PRECISION = 0.93
"""Above the 90% that is promised, since a threshold found on few clips is itself uncertain."""
LOWEST_THRESHOLD = 0.5


def calibrate(logits: Logits, targets: Ints) -> Calibration:
    """Fit both fusions to held-out logits."""
    return Calibration(
        with_pose=fit_fusion(logits, targets, list(logits)),
        without_pose=fit_fusion(logits, targets, [name for name in logits if name != "pose"]),
    )


def fit_fusion(logits: Logits, targets: Ints, streams: Sequence[str]) -> Fusion:
    """Find the weight for each stream that gives the least log loss."""
    stacked = np.stack([logits[name] for name in streams], axis=-1, dtype=np.float64)
    rows = np.arange(len(targets))

    def loss(weights: Floats) -> float:
        return float(-log_softmax(stacked @ weights, axis=1)[rows, targets].mean())

    weights = minimize(loss, np.full(len(streams), 0.5), bounds=[(0.01, 10)] * len(streams)).x
    fused = np.exp(log_softmax(stacked @ weights, axis=1))
    return Fusion(
        weights=dict(zip(streams, weights.round(3).tolist(), strict=True)),
        sure_from=threshold(fused.max(axis=1), fused.argmax(axis=1) == targets),
    )


def threshold(confidence: Floats, right: Flags) -> float:
    """The lowest confidence from which enough of the answers are right; 1 if there is none."""
    order = np.argsort(-confidence)
    precision = right[order].cumsum() / np.arange(1, len(order) + 1)
    lowest = confidence[order][precision >= WANTED_PRECISION].min(initial=1)
    return round(max(float(lowest), LOWEST_THRESHOLD), 3)
