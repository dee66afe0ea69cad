"""Tunes the gate on a store's batters, and on its clips that show no batter.

A memory keeps only the principal components of its clips' tokens. The gate changes along those and
no other way, so the change to its answer can be estimated for every remembered batter.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import count, islice
from typing import cast

import numpy as np
from scipy.optimize import minimize

from cricshot.arrays import Arrays, Floats, sigmoid
from cricshot.features.appearance import COMPONENTS, Appearance, cell_weights, summarise
from cricshot.features.cache import FeatureCache
from cricshot.finetuning.marked_clips import MarkedClip
from cricshot.finetuning.stage_checks import Outcomes, Tuner, score
from cricshot.models.head import Gate
from cricshot.models.memory import Memory
from cricshot.pipeline import BATTER_FROM, CLEAR_BATTER_FROM, Pipeline
from cricshot.reports.candidate import StageScore
from cricshot.training import simulated
from cricshot.vision.backbone import PATCH

SIMULATED = 40
"""How many simulated bowlers, keepers and players of other sports stand in for non-batters."""
MOST_SHIFT = 1.0
"""A clip is forgotten if its logit moves further than this the wrong way."""
_FIRST_SEED = 1_000_000
_RIDGE, _LEAST_ANCHORING, _RIGHT_WAY = 10.0, 20, 0.05
"""The last is what an anchor's move the right way costs, against one the wrong way."""


class GateTuner(Tuner):
    """Fits a change to the gate. Half of the anchors hold it back, and the other half check it."""

    name = "gate"

    def __init__(
        self, untuned: Arrays, clips: Sequence[MarkedClip], pipeline: Pipeline, batters: Memory
    ) -> None:
        """`batters` are remembered clips, none of them from the store."""
        super().__init__(untuned, [clip for clip in clips if clip.is_batter is not None])
        self._appearance = cast(Appearance, pipeline.extractor.streams[Appearance.name])
        self._basis = np.kron(np.eye(2), pipeline.bundle.head.components)
        self._batters = remembered_summaries(batters, self._appearance.setup.crop_size)

    def fit(self, clips: Sequence[MarkedClip]) -> Arrays:
        summaries = np.array([clip.summary for clip in clips])
        signs = np.array([1 if clip.is_batter else -1 for clip in clips])
        logits = summaries @ self.untuned["weight"][0] + self.untuned["bias"]
        mean, scale = self._batters.mean(axis=0), self._batters.std(axis=0) + 1e-6
        taught, batters, others = (
            np.column_stack([(rows - mean) / scale, np.ones(len(rows))])
            for rows in (summaries @ self._basis, self._batters[::2], self._others[::2])
        )
        anchoring = max(_LEAST_ANCHORING, len(clips))

        def loss(change: Floats) -> tuple[float, Floats]:
            margins, slopes = signs * (logits + taught @ change), np.append(change[:-1], 0)
            value = np.logaddexp(0, -margins).sum() + _RIDGE * slopes @ slopes
            gradient = 2 * _RIDGE * slopes - (signs * sigmoid(-margins)) @ taught
            for anchors in (batters, -others):
                moves = anchors @ change
                costs = np.where(moves < 0, 1, _RIGHT_WAY) * anchoring / len(anchors)
                value, gradient = value + costs @ moves**2, gradient + 2 * (costs * moves) @ anchors
            return value, gradient

        change = minimize(loss, np.zeros(len(mean) + 1), method="L-BFGS-B", jac=True).x
        weight = self.untuned["weight"] + self._basis @ (change[:-1] / scale)
        bias = self.untuned["bias"] + change[-1] - mean @ (change[:-1] / scale)
        return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}

    def check(self, weights: Arrays, clips: Sequence[MarkedClip]) -> list[Outcomes]:
        answers = (Gate(**weights)(cast(Floats, clip.summary)) for clip in clips)
        return [
            {
                "batters not turned away": p >= BATTER_FROM,
                "batters beyond doubt": p >= CLEAR_BATTER_FROM,
            }
            if clip.is_batter
            else {
                "others turned away": p < BATTER_FROM,
                "others at least doubted": p < CLEAR_BATTER_FROM,
            }
            for clip, p in zip(clips, answers, strict=True)
        ]

    def forgetting(self, weights: Arrays) -> list[StageScore]:
        weight, bias = (weights[name] - self.untuned[name] for name in ("weight", "bias"))
        slopes = np.linalg.lstsq(self._basis, weight[0], rcond=None)[0]
        anchors = (("remembered batters", self._batters, 1), ("simulated others", self._others, -1))
        after = [
            {f"{name} kept": bool(move >= -MOST_SHIFT)}
            for name, rows, sign in anchors
            for move in sign * (rows[1::2] @ slopes + bias)
        ]
        return score([dict.fromkeys(outcomes, True) for outcomes in after], after, least_noise=1)

    @cached_property
    def _others(self) -> Floats:
        """One crop each of simulated people who are not batting, on the components."""

        def draw() -> Arrays:
            clips = map(simulated.SimulatedClip.of, count(_FIRST_SEED))
            others = islice((clip for clip in clips if not clip.is_batter), SIMULATED)
            crops = [clip.crop(appearance.setup.crop_size) for clip in others]
            return {"summaries": summarise(appearance.encoder(np.stack(crops)))}

        appearance = self._appearance
        cache = FeatureCache("simulated-others", simulated.VERSION, appearance.depends_on)
        return np.asarray(cache.get(str(SIMULATED), draw)["summaries"] @ self._basis)


def remembered_summaries(memory: Memory, crop_size: int) -> Floats:
    """Each clip's mean summary on the components, (N, 2 * COMPONENTS), as its cells give it."""
    side, (values, present) = crop_size // PATCH, memory.batch[Appearance.name]
    patches = summarise(np.eye(side**2).reshape(1, side, side, -1)).reshape(2, -1)
    shares = np.linalg.lstsq(cell_weights(side).T, patches.T, rcond=None)[0].T
    cells = (values * present[..., None]).sum(axis=1) / present.sum(axis=1, keepdims=True)
    return np.reshape(shares @ cells.reshape(len(cells), -1, COMPONENTS), (len(cells), -1))
