"""Turn the streams' held-out logits into honest probabilities, and find when to say "uncertain"."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from cricshot.arrays import Flags, Floats
from cricshot.models.config import STREAMS, Calibration, Fusion, StreamName

WANTED_PRECISION = 0.93
"""Above the 90% that is promised, since a threshold found on few clips is itself uncertain."""
LOWEST_THRESHOLD = 0.5


def calibrate(logits: Mapping[StreamName, Tensor], targets: Tensor) -> Calibration:
    return Calibration(
        with_pose=fit_fusion(logits, targets, STREAMS),
        without_pose=fit_fusion(logits, targets, [name for name in STREAMS if name != "pose"]),
    )


def fit_fusion(
    logits: Mapping[StreamName, Tensor], targets: Tensor, streams: Sequence[StreamName]
) -> Fusion:
    """One weight a stream, for the least log loss."""
    stacked = torch.stack([logits[name] for name in streams], dim=-1).double().numpy()
    rows, truths = np.arange(len(targets)), targets.numpy()

    def loss(weights: Floats) -> float:
        return float(-log_softmax(stacked @ weights, axis=1)[rows, truths].mean())

    weights = minimize(loss, np.full(len(streams), 0.5), bounds=[(0.01, 10)] * len(streams)).x
    shares = np.exp(log_softmax(stacked @ weights, axis=1))
    return Fusion(
        weights=dict(zip(streams, weights.round(3).tolist(), strict=True)),
        sure_from=threshold(shares.max(axis=1), shares.argmax(axis=1) == truths),
    )


def threshold(confidence: Floats, right: Flags) -> float:
    """The lowest confidence from which enough of the answers are right; 1 if there is none."""
    order = np.argsort(-confidence)
    precision = right[order].cumsum() / np.arange(1, len(order) + 1)
    lowest = confidence[order][precision >= WANTED_PRECISION].min(initial=1)
    return round(max(float(lowest), LOWEST_THRESHOLD), 3)
