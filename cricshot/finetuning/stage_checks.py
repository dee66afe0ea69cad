"""Cross-validates a tuned spotter or gate against the parent's, and decides which to keep."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.stats import binom
from sklearn.model_selection import GroupKFold

from cricshot.arrays import Arrays
from cricshot.dataset.folds import FOLDS
from cricshot.finetuning.marked_clips import MarkedClip
from cricshot.progress import Progress, silent, track
from cricshot.reports.candidate import StageScore
from cricshot.wording import counted

Outcomes = dict[str, bool]
"""Whether one clip is answered rightly, by each measure that applies to it."""

FEWEST_CLIPS = 10
SIGNIFICANCE = 0.05
MOST_FALL = 0.05
"""Of a measure's cases."""


class Tuner(ABC):
    """Base class of the stages that are tuned. Each fit starts from the `untuned` weights."""

    name: ClassVar[str]

    def __init__(self, untuned: Arrays, clips: Sequence[MarkedClip]) -> None:
        self.untuned, self.clips = untuned, clips

    def objection(self) -> str | None:
        """A reason, if there is one, not to learn from these clips at all."""
        return None

    @abstractmethod
    def fit(self, clips: Sequence[MarkedClip]) -> Arrays:
        """The weights after tuning on these clips."""

    @abstractmethod
    def check(self, weights: Arrays, clips: Sequence[MarkedClip]) -> list[Outcomes]:
        """What these weights get right in each clip."""

    @abstractmethod
    def forgetting(self, weights: Arrays) -> list[StageScore]:
        """Scores against the untuned weights, on cases that are not the store's."""


@dataclass(frozen=True)
class Trial:
    """What came of tuning one stage."""

    reason: str
    scores: Sequence[StageScore] = ()
    weights: Arrays | None = None
    """None unless they are better than the parent's."""
    splits_a_session: bool = False


def try_tuning(tuner: Tuner, learnt: Collection[str], progress: Progress = silent) -> Trial:
    """Tune a stage and check it. `learnt` is the lessons on which the parent's was tuned.

    The parent has seen those clips, so it too is tuned anew without each fold.
    """
    clips = tuner.clips
    if len(clips) < FEWEST_CLIPS:
        return Trial(f"it needs {FEWEST_CLIPS} clips that can teach it.")
    if all(clip.lesson in learnt for clip in clips):
        return Trial("it has learnt all these clips.")
    units, is_split = [str(clip.session) for clip in clips], len({c.session for c in clips}) == 1
    units = [clip.group for clip in clips] if is_split else units
    if len({*units}) == 1:
        return Trial("it needs clips from another match or session, to be scored on.")
    if objection := tuner.objection():
        return Trial(objection)
    before = tuner.check(tuner.untuned, clips)
    if not _is_significant(wrong := sum(not all(o.values()) for o in before), 0):
        return Trial(f"it is wrong in only {wrong} of {len(clips)} clips, so no gain could show.")

    after, splitter = [*before], GroupKFold(min(len(FOLDS), len({*units})))
    for training, rows in track(
        [*splitter.split(units, groups=units)], f"Tuning the {tuner.name}", progress
    ):
        ours, scored = [clips[row] for row in training], [clips[row] for row in rows]
        for outcomes, taught in ((after, ours), (before, [c for c in ours if c.lesson in learnt])):
            answers = tuner.check(tuner.fit(taught), scored) if taught else ()
            for row, answer in zip(rows, answers, strict=False):
                outcomes[row] = answer
    gains = np.array(
        [sum(a.values()) - sum(b.values()) for a, b in zip(after, before, strict=True)]
    )
    better, worse, scores = int((gains > 0).sum()), int((gains < 0).sum()), score(before, after)
    tally = f"held out, it does better in {counted(better, 'clip')} and worse in {worse}"
    if not _is_significant(better, worse):
        return Trial(f"tuned and {tally}, so it shows no gain beyond chance.", scores)
    weights = tuner.fit(clips)
    scores += tuner.forgetting(weights)
    if falls := [f"“{s.measure}”" for s in scores if s.parent - s.candidate > s.noise]:
        return Trial(f"tuning it costs too much in {' and '.join(falls)}.", scores)
    return Trial(f"{tally}.", scores, weights, is_split)


def score(
    before: Sequence[Outcomes], after: Sequence[Outcomes], prefix: str = "", least_noise: int = 0
) -> list[StageScore]:
    """Add up the same clips' outcomes for each measure."""
    return [
        StageScore(
            measure=prefix + measure,
            cases=len(old),
            parent=sum(old),
            candidate=sum(new),
            noise=max(least_noise, int(MOST_FALL * len(old))),
        )
        for measure in sorted({measure for outcomes in before for measure in outcomes})
        for old, new in [[[o[measure] for o in side if measure in o] for side in (before, after)]]
    ]


def _is_significant(better: int, worse: int) -> bool:
    """Whether a one-sided sign test finds more clips better than worse."""
    return bool(binom.sf(better - 1, better + worse, 0.5) <= SIGNIFICANCE)
