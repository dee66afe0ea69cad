"""The checks that a candidate must pass, on held-out answers, before it goes live."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Flags, Floats, Ints
from cricshot.reports.candidate import ShotScore

MOST_OVERALL_FALL = 0.02
LEAST_NEW_RECALL = 0.4
SIGNIFICANCE, SHUFFLES = 0.01, 2000
_FEWEST_ARRANGEMENTS = 200
_LEAST_AGREEMENT = 0.4


@dataclass(frozen=True)
class Trial:
    """N clips, each answered by a parent and a candidate that did not train on it."""

    labels: Sequence[str]
    truths: Ints
    shares: Floats
    """(N, labels): the candidate's probabilities."""
    parent_labels: Sequence[str]
    parent_right: Flags
    fresh: Flags
    """The labels that the parent did not learn from."""

    @property
    def right(self) -> Flags:
        return np.asarray(self.shares.argmax(axis=1) == self.truths)

    def shot_scores(self) -> list[ShotScore]:
        return [
            self._score(shot, self.truths == i, shot in self.parent_labels)
            for i, shot in enumerate(self.labels)
        ]

    def old_shots(self) -> ShotScore | None:
        rows = np.isin(np.array(self.labels)[self.truths], self.parent_labels)
        if not rows.any():
            return None
        allowed = max(MOST_OVERALL_FALL, 1 / rows.sum())
        return self._score("the old shots", rows, True).model_copy(update={"noise": allowed})

    def unlearnt(self) -> list[ShotScore]:
        """New shots that it cannot yet recognise in clips that it has not seen."""
        scores = self.shot_scores()
        return [s for s in scores if s.parent is None and s.candidate < LEAST_NEW_RECALL]

    def refusals(self) -> list[str]:
        falls = [
            f"recall of {s.shot} fell from {s.parent:.1%} to {s.candidate:.1%}, beyond noise."
            for s in (*self.shot_scores(), self.old_shots())
            if s and s.parent is not None and s.parent - s.candidate > s.noise + 1e-9
        ]
        if self.fresh.any() and not _learnable(self.shares[self.fresh], self.truths[self.fresh]):
            falls.append(
                f"the {self.fresh.sum()} new labels fit held-out answers no better than chance "
                f"({self.right[self.fresh].sum()} agree). Label more, or audit the data set."
            )
        return falls

    def _score(self, name: str, rows: Flags, is_old: bool) -> ShotScore:
        count, hits = int(rows.sum()), int(self.parent_right[rows].sum())
        return ShotScore(
            shot=name,
            clips=count,
            candidate=float(self.right[rows].mean()),
            parent=hits / count if is_old else None,
            noise=_margin(hits, count) if is_old else 0,
        )


def _margin(hits: int, count: int) -> float:
    """Half the width of Agresti and Coull's 95% interval."""
    share = (hits + 2) / (count + 4)
    return 1.96 * math.sqrt(share * (1 - share) / (count + 4))


def _learnable(shares: Floats, truths: Ints) -> bool:
    """Whether these labels suit the answers better than the same labels shuffled.

    A few bad labels among many remembered clips lower no recall beyond noise, so this looks at
    them alone. Where they are too few or too alike to shuffle, enough of them must simply agree.
    """
    counts = Counter(truths.tolist()).values()
    orders = math.lgamma(len(truths) + 1) - sum(math.lgamma(count + 1) for count in counts)
    if orders < math.log(_FEWEST_ARRANGEMENTS):
        return bool((shares.argmax(axis=1) == truths).mean() >= _LEAST_AGREEMENT)
    rng, rows, fits = np.random.default_rng(0), np.arange(len(truths)), np.log(shares + 1e-3)
    shuffled = [fits[rows, rng.permutation(truths)].sum() for _ in range(SHUFFLES)]
    return bool(np.mean(np.array(shuffled) >= fits[rows, truths].sum() - 1e-6) <= SIGNIFICANCE)
