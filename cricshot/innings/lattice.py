"""The forward-backward algorithm over the paths that pair finds with balls, both in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cricshot.arrays import Floats
from cricshot.innings.gaps import earlier_balls

MOST_STRAYS = 4
"""Up to so many finds in a row that are of no ball are timed. Any more are a break in the video."""
REACH = 40
"""A break skips about so many balls."""
_BREAK, _UNSCORED_END, _CUT_END = 1e-4, 0.01, 0.1
"""The weights of a break, of a video that outlasts an innings, and of one that stops within it."""
_KEPT_UP_TO = 50
"""The steps to a wider window are worked out twice, as a long list's would fill the memory."""


class Steps(NamedTuple):
    """The steps to one find. Each array is (earlier finds, its window's balls, earlier balls)."""

    weights: Floats
    on_time: Floats
    """The share of that weight in which there is no delay."""
    false_finds: Floats
    replays: Floats
    """How many of the finds that a step passes over are false, and replays of its first ball."""


@dataclass(frozen=True)
class Lattice:
    """The weight of each part of a path, over that of calling every find a stray."""

    windows: Sequence[slice]
    """The balls that each find may be."""
    anchored: Sequence[int]
    """The finds that every path holds, in order. There is at least one."""
    matches: Floats
    """(finds, balls)."""
    unseen: Floats
    """(balls,) the chance that a ball has no stroke."""
    is_last: Floats
    """(balls,) whether an innings ends there, and another follows."""
    outside: Floats
    """(finds,) the log weight of a find that lies outside the score."""
    steps: Callable[[slice, int], Steps]
    """The steps from some earlier finds to a later one."""

    def solve(self, count: Callable[[slice, int, Steps, Floats], None]) -> tuple[Floats, float]:
        """Return the (finds, balls) posterior, and the log of the evidence.

        `count` is called with what `steps` took and gave, and with each step's probability.
        """
        finds, balls = self.matches.shape
        earlier, anchored = earlier_balls(balls), set(self.anchored)
        before, scales, kept = self._forward()
        ends = _ends(self.unseen[::-1], self.is_last[::-1], self.outside[::-1])[::-1, ::-1]
        ends[: self.anchored[-1]] = 0
        totals = (before[:, :-1] * ends).sum(axis=1) * np.exp(scales - scales[-1])
        evidence = float(np.log(totals.sum()) + scales[-1])
        after = np.pad(ends * np.exp(scales - evidence)[:, None], ((0, 0), (0, 1)))
        broken = np.zeros(balls)
        for i in range(finds - 1, 0, -1):
            recent, window = self._recent(i), self.windows[i]
            steps, sources = kept.get(i) or self.steps(recent, i), earlier[window]
            onward = np.zeros(balls)
            onward[window] = after[i, window] * self.matches[i, window]
            rescaled = np.exp(scales[recent] - scales[i])
            weights = rescaled[:, None, None] * steps.weights * onward[window, None]
            for row, some in zip(after[recent], weights, strict=True):
                row += np.bincount(sources.ravel() % (balls + 1), some.ravel(), balls + 1)
            count(recent, i, steps, weights * before[recent][:, sources])
            beyond = np.append(np.cumsum(onward[:0:-1])[::-1], 0) * _BREAK / REACH
            broken = (broken * (i not in anchored) + beyond) * rescaled[-1]
            after[i - 1, :-1] += broken
        return (before * after)[:, :-1], evidence

    def _forward(self) -> tuple[Floats, Floats, dict[int, Steps]]:
        """The weight of all paths up to each pairing, each row's log scale, and the kept steps.

        A last column stands for the ball before the first.
        """
        finds, balls = self.matches.shape
        earlier, anchored, starts = earlier_balls(balls), set(self.anchored), self.anchored[0] + 1
        first = _ends(self.unseen, np.roll(self.is_last, 1), self.outside[:starts])
        paths, scales, kept = np.zeros((finds, balls + 1)), np.zeros(finds), {}
        broken, scale = np.zeros(balls), 0.0
        for i, window in enumerate(self.windows):
            steps = self.steps(recent := self._recent(i), i)
            if window.stop - window.start <= _KEPT_UP_TO:
                kept[i] = steps
            timed = (paths[recent][:, earlier[window]] * steps.weights).sum(axis=2)
            weights = np.exp(scales[recent] - scale) @ timed + _BREAK / REACH * broken[window]
            if i < starts:
                weights += first[i, window] * np.exp(-scale)
            joined = (weights + 1e-250) * self.matches[i, window]
            total = joined.sum() + (i not in anchored)
            paths[i, window], scale = joined / total, scale + np.log(total)
            broken = broken / total * (i not in anchored) + np.append(0, paths[i, :-2].cumsum())
            scales[i] = scale
        return paths, scales, kept

    def _recent(self, find: int) -> slice:
        """The finds from which a step to this one may start. None passes over an anchor."""
        recent = range(max(find - MOST_STRAYS - 1, 0), find)
        return slice(max([recent.start, *(i for i in self.anchored if i in recent)]), find)


def _ends(unseen: Floats, is_first: Floats, outside: Floats) -> Floats:
    """(finds, balls) the weight of a path's first pairing, or of its last if all are reversed.

    A video is likeliest to start where an innings does, whichever innings of the score that is.
    """
    unscored = _UNSCORED_END * np.exp(np.append(0, outside[:-1].cumsum()).clip(max=600))
    innings = np.split(unseen, np.flatnonzero(is_first))
    skipped = np.concatenate([np.cumprod(np.append(1, balls[:-1])) for balls in innings])
    return np.asarray(np.outer(1 + unscored, skipped) + _CUT_END / REACH)
