"""Scores of held-out answers, with intervals that respect how clips come in groups."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cricshot.arrays import Flags, Floats, Ints
from cricshot.dataset.examples import Example

RESAMPLES = 1000
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Answer:
    """What a model that had not seen a clip's fold said of it."""

    example: Example
    status: str
    guess: str | None
    confidence: float
    contact_miss_s: float | None = None
    hand_is_right: bool | None = None
    """These two are against our own marks, and None where no stroke is marked."""

    @property
    def right(self) -> bool:
        return self.guess is not None and self.guess == self.example.label


def top1(answers: Sequence[Answer]) -> float:
    """An ``uncertain`` answer counts by its best guess; ``no_shot`` has none, and is wrong."""
    return float(np.mean([answer.right for answer in answers]))


def macro_f1(answers: Sequence[Answer]) -> float:
    """Over the shots that these clips show. Naming any other shot costs recall."""
    # Counted here, since the bootstrap calls this thousands of times and sklearn's checks are slow.
    truths, guesses = Counter(a.example.label for a in answers), Counter(a.guess for a in answers)
    hits = Counter(answer.guess for answer in answers if answer.right)
    return fmean(2 * hits[shot] / (count + guesses[shot]) for shot, count in truths.items())


def interval(
    answers: Sequence[Answer], score: Callable[[Sequence[Answer]], float]
) -> tuple[float, float]:
    """A 95% bootstrap interval. It resamples whole groups, as clips of one match are alike."""
    names = sorted({answer.example.group for answer in answers})
    groups = [[answer for answer in answers if answer.example.group == name] for name in names]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    scores = [score([answer for i in draw for answer in groups[i]]) for draw in draws]
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)


def calibration_error(confidence: Floats, right: Flags) -> float:
    """Expected calibration error, over bins of equal width."""
    return float(np.abs(np.bincount(bins_of(confidence), confidence - right)).sum() / len(right))


def bins_of(confidence: Floats) -> Ints:
    return (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)


def confusion(answers: Sequence[Answer]) -> dict[str, dict[str, int]]:
    """True shot to answer to count."""
    table: dict[str, dict[str, int]] = {}
    for answer in sorted(answers, key=lambda a: (a.example.label or "", a.guess or "")):
        row, guess = table.setdefault(answer.example.label or "", {}), answer.guess or "no_shot"
        row[guess] = row.get(guess, 0) + 1
    return table
