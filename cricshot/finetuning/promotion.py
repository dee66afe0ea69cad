"""The checks that a candidate must pass before it goes live, and the doubts that need approval."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from cricshot.arrays import Flags, Floats, Ints
from cricshot.finetuning.sessions import Sessions
from cricshot.models.memory import MemoryClip
from cricshot.reports.candidate import ShotScore, short_ids
from cricshot.shots import title
from cricshot.wording import counted

MOST_OVERALL_FALL = 0.02
LEAST_SEPARATION = 0.8
SIGNIFICANCE, SHUFFLES = 0.01, 2000
_FEWEST_ARRANGEMENTS = 200
_CLIPS_BY_CHANCE = 2
"""McNemar's test puts the loss of so many clips down to chance, however few a shot has."""
_HONEST_AGREEMENT = 0.6
"""Below the model's accuracy, since the hardest clips are labelled first."""
TOLERATED_SHARE, TOLERATED_CLIPS, TOLERATED_OF_A_SHOT = 0.1, 10, 1 / 3
"""A loss is tolerated within all three: of the store's clips, in number, and of each shot's."""
FILLS_A_SESSION, MOSTLY_ALONE = 0.8, 2 / 3
"""A shot is alone if more than the second share of its clips lie in sessions that it fills."""

SPLIT_SESSIONS = (
    "It passes the checks only while clips that look like one match or session count as "
    "independent, so its scores are too high and its new labels are unchecked. Label clips from "
    "another match or session, or watch these again and approve it."
)


@dataclass(frozen=True)
class Comparison:
    """A candidate against its parent, on N clips that it answered with their fold left out."""

    labels: Sequence[str]
    truths: Ints
    probabilities: Floats
    """(N, labels): the candidate's probabilities."""
    parent_labels: Sequence[str]
    parent_answered: Flags
    """Not where it has trained on the clip's match, which would be no fair comparison."""
    parent_right: Flags
    fresh: Flags
    """The labels that the parent did not learn from."""
    unproven: Collection[str] = ()
    """The simulated shots, of which the parent had too few real clips to judge or be judged by."""

    @property
    def right(self) -> Flags:
        return np.asarray(self.probabilities.argmax(axis=1) == self.truths)

    def shot_scores(self) -> list[ShotScore]:
        return [
            self._score(shot, self.truths == i, shot in self.parent_labels)
            for i, shot in enumerate(self.labels)
        ]

    def old_shots(self) -> ShotScore | None:
        """The score over every clip of the shots that the parent knows."""
        rows = self._of_old_shots & self.parent_answered
        if not rows.any():
            return None
        allowed = max(MOST_OVERALL_FALL, chance_lead(self.right[rows], self.parent_right[rows]))
        return self._score("the old shots", rows, True).model_copy(update={"noise": allowed})

    def unlearnt(self) -> list[str]:
        """New shots whose clips it cannot tell from the rest, by the area under the ROC curve."""
        return [
            shot
            for i, shot in enumerate(self.labels)
            if shot not in (*self.parent_labels, *self.unproven)
            and roc_auc_score(self.truths == i, self.probabilities[:, i]) < LEAST_SEPARATION
        ]

    def refusals(self) -> list[str]:
        """The reasons, if any, why the candidate must not go live."""
        falls = [
            f"recall of {s.shot} fell from {s.parent:.1%} to {s.candidate:.1%}, beyond noise."
            for s in (*self.shot_scores(), self.old_shots())
            if s and s.has_fallen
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
            is_judged = ~np.isin(np.array(self.labels)[self.truths], [*self.unproven])
            agree = self.right[self.fresh & self._of_old_shots & is_judged]
            return bool(binom.cdf(agree.sum(), len(agree), _HONEST_AGREEMENT) > 0.05)
        rng, rows = np.random.default_rng(0), np.arange(len(truths))
        fits = np.log(self.probabilities[self.fresh] + 1e-3)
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


def forgetting(learnt: Sequence[MemoryClip], taught: Sequence[MemoryClip], store: str) -> list[str]:
    """A doubt if too many of the store's clips that the parent learnt are not taught."""
    ours, kept = [clip for clip in learnt if clip.store == store], {clip.id for clip in taught}
    lost = [clip for clip in ours if clip.id not in kept]
    had, losses = (Counter(clip.label for clip in clips) for clips in (ours, lost))
    if len(lost) <= min(TOLERATED_CLIPS, TOLERATED_SHARE * len(ours)) and all(
        count <= TOLERATED_OF_A_SHOT * had[shot] for shot, count in losses.items()
    ):
        return []
    shots = ", ".join(f"{title(shot)}: {count}" for shot, count in losses.most_common())
    return [
        f"It forgets {len(lost)} of the {counted(len(ours), 'clip')} of yours that its parent "
        f"learnt ({shots}), as they are withdrawn, disputed, removed or no longer teachable: "
        f"{short_ids(clip.id for clip in lost)}. Settle or label them again, or approve it if "
        "they are meant to go."
    ]


def dropped_shot(shot: str) -> str:
    """The doubt about a candidate that has lost one of its parent's shots."""
    return (
        f"It no longer knows {title(shot)}, as no label of that shot stands. Label its clips "
        "again, or approve it if the shot is meant to go."
    )


def not_carried(shot: str) -> str:
    """The note about a shot of the shipped model's that a carried-over one goes without."""
    return f"It lacks {title(shot)}, as none of that shot's clips still has its label."


def hardly_learnt(new_shots: Iterable[ShotScore]) -> list[str]:
    """A note for each new shot that is missed more often than it is named."""
    return [
        f"{title(score.shot)} is named in only {score.candidate:.0%} of its held-out clips. Label "
        "more of it, and check that its clips differ from those of the shots like it."
        for score in new_shots
        if score.candidate < 0.5
    ]


def without_keypoints(shot: str) -> str:
    """The doubt about a shot that is remembered only as release 0.1.0 saw it."""
    return (
        f"{title(shot)} is known only from clips that are not in this store, whose joints and bat "
        "cannot be read, so it will be missed far more often than its score says. Import those "
        "clips or label others, or approve it."
    )


def thin_footage(
    sessions: Sessions, labels: Sequence[str], new_shots: Collection[str], fresh: Collection[str]
) -> list[str]:
    """Doubts about shots that may be known by their footage. `fresh` is the new labels' clips."""
    clips, doubts = sessions.memory.clips, []
    mixes = [
        Counter(clips[row].label for row in rows if clips[row].label in labels)
        for rows in sessions.rows
    ]
    for shot in labels:
        if any(clips[row].id in fresh for row in sessions.confined.get(shot, ())):
            doubts.append(
                f"The clips of {title(shot)} look like one match or session, which therefore "
                "could not be held out, so the scores there are too high and nothing shows that "
                "the shot is known anywhere else. Label it in another match or session, or "
                "approve it for use in that footage."
            )
        alone = sum(mix[shot] for mix in mixes if mix[shot] > FILLS_A_SESSION * mix.total())
        if shot in new_shots and alone > MOSTLY_ALONE * sum(c.label == shot for c in clips):
            doubts.append(
                f"{title(shot)} is nearly the only shot labelled in its footage, so other shots "
                "there may be taken for it, and no held-out clip would show that. Label other "
                "shots from the same matches or nets, or try it on some and approve it."
            )
    return doubts


def chance_lead(one: Flags, other: Flags) -> float:
    """The largest lead in accuracy that McNemar's exact test puts down to chance, at 5%."""
    differing = int((one != other).sum())
    return float(2 * binom.isf(0.05, differing, 0.5) - differing) / len(one)


def _margin(hits: int, count: int) -> float:
    """Half the width of Agresti and Coull's 95% interval, which for a few clips is too narrow."""
    share = (hits + 2) / (count + 4)
    half = 1.96 * math.sqrt(share * (1 - share) / (count + 4))
    return max(half, min(_CLIPS_BY_CHANCE / count, 1))
