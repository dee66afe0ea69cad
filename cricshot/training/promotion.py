"""The checks that a candidate must pass, on held-out answers, before it goes live."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from cricshot.arrays import Flags, Floats, Ints
from cricshot.reports.candidate import ShotScore

MOST_OVERALL_FALL = 0.02
LEAST_SEPARATION = 0.8
SIGNIFICANCE, SHUFFLES = 0.01, 2000
_FEWEST_ARRANGEMENTS = 200
_HONEST_AGREEMENT = 0.6
"""Below the model's accuracy, since the hardest clips are labelled first."""


@dataclass(frozen=True)
class Trial:
    """N clips, each answered by a candidate that did not train on its fold."""

    labels: Sequence[str]
    truths: Ints
    shares: Floats
    """(N, labels): the candidate's probabilities."""
    parent_labels: Sequence[str]
    parent_answered: Flags
    """Not where it has trained on the clip's match, which would be no fair comparison."""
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
        rows = self._of_old_shots & self.parent_answered
        if not rows.any():
            return None
        allowed = max(MOST_OVERALL_FALL, _chance(self.right[rows], self.parent_right[rows]))
        return self._score("the old shots", rows, True).model_copy(update={"noise": allowed})

    def unlearnt(self) -> list[str]:
        """New shots whose clips it cannot tell from the rest, by the area under the ROC curve."""
        return [
            shot
            for i, shot in enumerate(self.labels)
            if shot not in self.parent_labels
            and roc_auc_score(self.truths == i, self.shares[:, i]) < LEAST_SEPARATION
        ]

    def beats(self, other: "Trial", rows: Sequence[int]) -> bool:
        """On these clips, and beyond noise."""
        ours, theirs = self.right[rows], other.right[rows]
        return bool(ours.mean() - theirs.mean() > _chance(ours, theirs))

    def refusals(self) -> list[str]:
        falls = [
            f"recall of {s.shot} fell from {s.parent:.1%} to {s.candidate:.1%}, beyond noise."
            for s in (*self.shot_scores(), self.old_shots())
            if s and s.parent is not None and s.parent - s.candidate > s.noise + 1e-9
        ]
        if not self._fresh_labels_fit():
            falls.append(
                f"the {self.fresh.sum()} new labels fit held-out answers no better than chance "
                f"({self.right[self.fresh].sum()} agree). Label more, or audit the data set."
            )
        return falls

    def _fresh_labels_fit(self) -> bool:
        """A few bad labels among many remembered clips lower no recall beyond noise.

        So the new labels are judged alone: they must suit the answers better than the same labels
        shuffled. If they are too few or too alike to shuffle, not too many may disagree.
        """
        truths = self.truths[self.fresh]
        counts = Counter(truths.tolist()).values()
        orders = math.lgamma(len(truths) + 1) - sum(math.lgamma(count + 1) for count in counts)
        if orders < math.log(_FEWEST_ARRANGEMENTS):
            # A new shot has a check of its own.
            agree = self.right[self.fresh & self._of_old_shots]
            return bool(binom.cdf(agree.sum(), len(agree), _HONEST_AGREEMENT) > 0.05)
        rng, rows = np.random.default_rng(0), np.arange(len(truths))
        fits = np.log(self.shares[self.fresh] + 1e-3)
        shuffled = np.array([fits[rows, rng.permutation(truths)].sum() for _ in range(SHUFFLES)])
        return bool(np.mean(shuffled >= fits[rows, truths].sum() - 1e-6) <= SIGNIFICANCE)

    @property
    def _of_old_shots(self) -> Flags:
        return np.isin(np.array(self.labels)[self.truths], self.parent_labels)

    def _score(self, name: str, rows: Flags, is_old: bool) -> ShotScore:
        if is_old and not (rows & self.parent_answered).any():
            recall = float(self.right[rows].mean())
            return ShotScore(shot=name, clips=0, candidate=recall, parent=recall)
        rows = rows & self.parent_answered if is_old else rows
        count, hits = int(rows.sum()), int(self.parent_right[rows].sum())
        return ShotScore(
            shot=name,
            clips=count,
            candidate=float(self.right[rows].mean()),
            parent=hits / count if is_old else None,
            noise=_margin(hits, count) if is_old else 0,
        )


def _chance(one: Flags, other: Flags) -> float:
    """The largest lead in accuracy that McNemar's one-sided test puts down to chance, at 5%."""
    return 1.64 * math.sqrt((one != other).sum()) / len(one)


def _margin(hits: int, count: int) -> float:
    """Half the width of Agresti and Coull's 95% interval."""
    share = (hits + 2) / (count + 4)
    return 1.96 * math.sqrt(share * (1 - share) / (count + 4))
