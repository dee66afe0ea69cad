"""Aligns a video's strokes with a score's balls, and says how probable each pairing is.

The model is a semi-Markov chain. Strokes and balls keep their order; a ball may have no stroke, and
a stroke no ball, as a *stray* has. A stray is a false find, which may come at any time, or a
replay, which soon follows its ball and has its batter's hand. The forward-backward algorithm gives
the posteriors, and a few rounds of expectation-maximisation learn this video's pace, how many
strays it has, which balls it replays, and each batter's hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cricshot.arrays import Floats, sigmoid
from cricshot.innings.gaps import MOST_MISSED, Gaps, Pace, Timed, causes_of, earlier_balls, priors
from cricshot.innings.lattice import REACH, Lattice, Steps
from cricshot.innings.score import Ball
from cricshot.vision.stroke import Hand

_TRIAL_ROUNDS, _FURTHER_ROUNDS, _IN_THE_RUNNING = 2, 3, 0.01
"""Each prior pace gets the first. Those with that share of the best's evidence get the rest."""
_RULED_OUT = 1e-8
"""A ball that is so improbable for a find, and those round it, is left out of later rounds."""
_HAND_SEEN_RIGHT, _LEFT_HANDED = 0.95, 0.28
_SEEN, _SEEN_WEIGHT = np.array([0.85, 0.75, 0.25]), 30
"""The prior share with a stroke: of balls that were hit, of other fair ones, and of wides."""
_KINDS = {
    "sure": (0.25, 0.6),
    "unsure": (0.7, 0.75),
    "faint": (8, 0.75),
    "slow": (1.5, 7),
    "maybe replay": (1.5, 10),
    "vouched": (0.02, 0.02),
}
"""How much commoner each kind is among false finds, and among replays, than among real strokes."""
_FALSE_FINDS, _REPLAYS, _RATE_WEIGHT = 0.06, np.array([0.05, 0.5]), 2
"""The prior false finds in a ball's time; the replays that pass for strokes, after an ordinary ball
and after a boundary or a wicket; and how many strays those beliefs are worth."""
_REPLAYS_OF_MISSED = np.array([2.2, 2.2, 0.45])
"""More pass if the stroke was missed, as there is nothing to know them by. It goes as `_SEEN`."""
_REPLAYED_WITHIN_S = 45
_REPLAYED, _FALSE_REPLAYED = 0.2, 0.05
"""The shares with a known replay: of replays, and of false finds, which are seldom shown again."""
_REPLAYS_IN_BREAK, _UNSCORED = 0.1, 0.08
"""The replays in a ball's time where it is not timed, and the strays outside the score. Those must
explain real strokes worse than their balls do, or a path would gain by skipping to the end."""


class Find(NamedTuple):
    """What the alignment knows of one stroke."""

    time_s: float
    hand: Hand | None
    kind: str
    """``sure``, ``unsure``, ``faint``, ``slow``, ``maybe replay``, or ``vouched`` by a person."""
    is_replayed: bool = False
    anchor: int | None = None
    """The index of its ball, where a person has said."""


def align(finds: Sequence[Find], balls: Sequence[Ball]) -> Floats:
    """Return (finds, balls) probabilities. What a row lacks of 1 is that it is of no ball.

    The finds are in order of time. At least one is anchored, and the anchors are in order too.
    """
    chain = _Chain(finds, balls)
    trials = [chain.fit(chain.prior(pace), _TRIAL_ROUNDS) for pace in priors(balls)]
    least = max(trial.evidence for trial in trials) + np.log(_IN_THE_RUNNING)
    fits = [chain.fit(t.beliefs, _FURTHER_ROUNDS) for t in trials if t.evidence >= least]
    weights = np.exp([fit.evidence - max(one.evidence for one in fits) for fit in fits])
    return np.asarray(np.average([fit.posterior for fit in fits], 0, weights))


class _Beliefs(NamedTuple):
    """What is learnt of one video."""

    prior_pace: Pace
    pace: Pace
    windows: list[slice]
    """The balls that each find may be."""
    left_handed: Floats
    """(finds, batters) each batter's chance of it, by all the other strokes."""
    seen: Floats = _SEEN
    false_finds: float = _FALSE_FINDS
    replays: Floats = _REPLAYS
    replayed: Floats = np.full(2, _REPLAYED)
    """The share with a known replay: of ordinary balls, and of boundaries and wickets."""


class _Fit(NamedTuple):
    posterior: Floats
    evidence: float
    beliefs: _Beliefs
    """As they are once this posterior has been learnt from."""


@dataclass
class _Counts:
    """What the steps are expected to hold. A pair is of ordinary balls, and of the others."""

    false_finds: float = 0
    replays: Floats = field(default_factory=lambda: np.zeros(2))
    strokes: Floats = field(default_factory=lambda: np.zeros(2))
    timed: list[Timed] = field(default_factory=list)


class _Chain:
    """One video's finds and one score's balls, as arrays."""

    def __init__(self, finds: Sequence[Find], balls: Sequence[Ball]) -> None:
        times = np.array([find.time_s for find in finds])
        self.unit_s = np.median(np.diff(times)).clip(0.1) if len(finds) > 1 else 1
        self.times = times / self.unit_s
        self.anchors = {i: find.anchor for i, find in enumerate(finds) if find.anchor is not None}
        self.as_false, self.as_replay = np.transpose([_KINDS[find.kind] for find in finds])
        self.replayed = np.array([find.is_replayed for find in finds])
        self.as_false *= np.where(self.replayed, _FALSE_REPLAYED / _REPLAYED, 1)
        hands = np.array([{"left": 1, "right": -1, None: 0}[find.hand] for find in finds])
        self.leans = hands[:, None] * (2 * _HAND_SEEN_RIGHT - 1)
        self.events = np.array([ball.runs >= 4 or bool(ball.wicket) for ball in balls], int)
        self.batters = np.unique([ball.batter for ball in balls], return_inverse=True)[1]
        self.is_named = np.array([bool(ball.batter) for ball in balls])
        self.kinds = np.array([_kind(ball) for ball in balls])
        self.is_last = np.array([*(a.innings != b.innings for a, b in pairwise(balls)), 0], float)
        self.causes, self.earlier = causes_of(balls), earlier_balls(len(balls))

    def prior(self, pace: Pace) -> _Beliefs:
        left_handed = np.full((len(self.times), self.batters.max() + 1), _LEFT_HANDED)
        return _Beliefs(pace, pace, [*map(self._window, range(len(self.times)))], left_handed)

    def _window(self, find: int) -> slice:
        """Beyond the outer anchors, a find is within `REACH` balls, and two more for each find."""
        before = max((i for i in self.anchors if i <= find), default=None)
        after = min((i for i in self.anchors if i >= find), default=None)
        start = None if before is None else self.anchors[before] + (before < find)
        stop = None if after is None else self.anchors[after] + (after == find)
        if start is None:
            start = max(0, (stop or 0) - REACH - 2 * ((after or 0) - find))
        if stop is None:
            stop = min(len(self.kinds), start + REACH + 2 * (find - (before or 0)))
        return slice(start, stop)

    def fit(self, beliefs: _Beliefs, rounds: int) -> _Fit:
        """Run so many rounds of expectation-maximisation."""
        for _ in range(rounds):
            model, counts = _Model(self, beliefs), _Counts()
            posterior, evidence = model.lattice().solve(partial(model.count, counts))
            span, prior_pace = self.times[-1] - self.times[0], beliefs.prior_pace
            timed = Timed(*map(np.concatenate, zip(*counts.timed, strict=True))) if span else None
            beliefs = _Beliefs(
                prior_pace,
                model.gaps.fitted(timed, prior_pace) if timed else prior_pace,
                _narrowed(beliefs.windows, posterior),
                self._left_handed(posterior),
                self._seen(posterior),
                (counts.false_finds + _RATE_WEIGHT) / (span + _RATE_WEIGHT / _FALSE_FINDS),
                (counts.replays + _RATE_WEIGHT) / (counts.strokes + _RATE_WEIGHT / _REPLAYS),
                self._replayed(posterior),
            )
        return _Fit(posterior, evidence, beliefs)

    def _seen(self, posterior: Floats) -> Floats:
        shown = posterior.sum(axis=0)
        covered = (shown.cumsum() > 0.5) & (shown[::-1].cumsum()[::-1] > 0.5)
        counts, totals = (np.bincount(self.kinds, w * covered, len(_SEEN)) for w in (shown, 1.0))
        shares = (counts + _SEEN_WEIGHT * _SEEN) / (totals + _SEEN_WEIGHT)
        return np.asarray(shares.clip(0.02, 0.95))

    def _replayed(self, posterior: Floats) -> Floats:
        events = posterior @ np.eye(2)[self.events]
        usual = self.replayed.mean() + 0.001
        return np.asarray((self.replayed @ events + 3 * usual) / (events.sum(axis=0) + 3.01))

    def _left_handed(self, posterior: Floats) -> Floats:
        """A stroke has no say in the hand that it is judged by, or it would confirm itself."""
        lean = (posterior @ np.eye(self.batters.max() + 1)[self.batters]).clip(0, 1) * self.leans
        votes = np.log1p(lean) - np.log1p(-lean)
        return sigmoid(np.log(_LEFT_HANDED / (1 - _LEFT_HANDED)) + votes.sum(axis=0) - votes)


class _Model:
    """The weights that a chain has under some beliefs."""

    def __init__(self, chain: _Chain, beliefs: _Beliefs) -> None:
        self._chain, self._beliefs = chain, beliefs
        left = np.where(chain.is_named, beliefs.left_handed[:, chain.batters], _LEFT_HANDED)
        one, other = left.mean(axis=0), np.roll(left.mean(axis=0), -1)
        changes = (one + other - 2 * one * other) * (chain.batters != np.roll(chain.batters, -1))
        self.gaps = Gaps(chain.causes, changes, chain.is_last, beliefs.pace)
        of_anybody = 1 + chain.leans * (2 * _LEFT_HANDED - 1)
        self._hands = (1 + chain.leans * (2 * left - 1)) / of_anybody
        self._false = beliefs.false_finds * chain.as_false
        self._strays = self._false + _REPLAYS_IN_BREAK * chain.as_replay
        self._seen, replays = beliefs.seen[chain.kinds], beliefs.replays[chain.events]
        self._replays_end = (0.85 * self.gaps.after).clip(max=_REPLAYED_WITHIN_S / chain.unit_s)
        self._replay_rate = replays / self._replays_end
        # A step's first ball has a stroke, and those that it passes over have none.
        of_missed = (replays * _REPLAYS_OF_MISSED[chain.kinds])[chain.earlier]
        unseen = (1 - self._seen)[chain.earlier]
        self._replays_of_missed = of_missed.cumsum(axis=1) - of_missed
        expected = self._replays_of_missed + replays[chain.earlier]
        self._passes = unseen.cumprod(axis=1) / unseen * np.exp(-expected)

    def lattice(self) -> Lattice:
        chain, replayed = self._chain, self._beliefs.replayed[self._chain.events]
        matches = self._seen * self._hands / self._strays[:, None]
        matches *= np.where(chain.replayed[:, None], replayed / _REPLAYED, 1 - replayed)
        outside = np.log((_UNSCORED / self._strays).clip(1))
        windows, anchored, unseen = self._beliefs.windows, [*chain.anchors], 1 - self._seen
        return Lattice(windows, anchored, matches, unseen, chain.is_last, outside, self._steps)

    def _steps(self, recent: slice, find: int) -> Steps:
        chain, window = self._chain, self._beliefs.windows[find]
        times, sources = chain.times[recent], chain.earlier[window]
        spans = chain.times[find] - times
        density, on_time = self.gaps.density(spans, window)
        weights = density * self._passes[window]
        false_finds, replays = np.zeros((2, *weights.shape))
        ends, rates = self._replays_end[sources], self._replay_rate[sources]
        next_ball = self.gaps.after[sources]
        # The replays of the balls that were missed are spread over the time after the first.
        rest = (spans[:, None, None] - 0.8 * next_ball).clip(0.5)
        missed = self._replays_of_missed[window] / rest
        for starts, stray in enumerate(range(recent.start + 1, find), start=1):
            lags = (chain.times[stray] - times[:starts])[:, None, None]
            likeness = chain.as_replay[stray] * self._hands[stray]
            own = likeness[sources] * rates * (1 - _past(lags / ends))
            others = likeness[window, None] * missed[:starts] * _past(lags / next_ball + 0.2)
            rate = self._false[stray] + own + others
            weights[:starts] *= rate / self._strays[stray]
            false_finds[:starts] += self._false[stray] / rate
            replays[:starts] += own / rate
        return Steps(weights, on_time / density, false_finds, replays)

    def count(self, counts: _Counts, recent: slice, find: int, steps: Steps, took: Floats) -> None:
        """Add what the steps to one find hold, each by its probability."""
        chain, window = self._chain, self._beliefs.windows[find]
        events = chain.events[chain.earlier[window]].ravel()
        counts.false_finds += float(np.vdot(took, steps.false_finds))
        counts.replays += np.bincount(events, (took * steps.replays).sum(axis=0).ravel(), 2)
        counts.strokes += np.bincount(events, took.sum(axis=0).ravel(), 2)
        weights = took * steps.on_time
        start, ball, back = likely = np.nonzero(weights > 0.02)
        later, times = window.start + ball, chain.times[find] - chain.times[recent][start]
        counts.timed.append(Timed(later - back - 1, later, times, weights[likely]))


def _past(shares: Floats) -> Floats:
    """The chance that a rough limit has passed, at these shares of it."""
    return np.asarray(0.5 + 0.5 * np.tanh((shares - 1) / 0.3))


def _narrowed(windows: list[slice], posterior: Floats) -> list[slice]:
    """Cut each window down to the balls near those that are not ruled out."""
    possible, count = posterior > _RULED_OUT, posterior.shape[1]
    firsts = np.where(possible, np.arange(count), count).min(axis=1)
    lasts = np.where(possible, np.arange(count), 0).max(axis=1)
    starts = np.minimum.accumulate(firsts[::-1])[::-1] - MOST_MISSED
    stops = np.maximum.accumulate(lasts) + 1 + MOST_MISSED
    return [
        slice(first := max(window.start, start), max(first, min(window.stop, stop)))
        for window, start, stop in zip(windows, starts, stops, strict=True)
    ]


def _kind(ball: Ball) -> int:
    """Its index in `_SEEN`."""
    return 0 if ball.runs or ball.wicket == "caught" else 2 if ball.extra == "wide" else 1
