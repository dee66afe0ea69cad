"""From held-out logits to a calibration, an offset that favours rare shots, and a `Comparison`."""

from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Floats
from cricshot.finetuning.promotion import Comparison
from cricshot.finetuning.replay import label_indices, rare_shots
from cricshot.models.config import Calibration, Config
from cricshot.models.head import Logits, probabilities
from cricshot.models.memory import Memory
from cricshot.training.calibrate import HeldOutLogits, calibrate, no_bolder_than

OFFSETS = np.arange(0.125, 4, 0.125)
MOST_TAKEN = 0.015
"""The share of other shots' clips that a rare shot may take. Training anew wins much of it back."""


@dataclass(frozen=True)
class Adjusted:
    """A candidate's held-out answers under one offset."""

    comparison: Comparison
    calibration: Calibration
    offsets: Floats
    """(labels,) to add to each stream's bias."""


@dataclass(frozen=True)
class LogitAdjuster:
    """Chooses the offset for the clips that a candidate is taught."""

    taught: Memory
    """Each clip's `guess` is the parent's."""
    labels: tuple[str, ...]
    parent_labels: tuple[str, ...]
    parent_learnt: set[tuple[str, str]]
    """Each clip's id with its label."""
    parent: Config

    def adjust(self, logits: Logits) -> Adjusted:
        """Give a user's rare shots the least offset that levels their recall with the rest's.

        Failing that, it is the largest that the rest can afford. Fifteen clips say how long
        somebody labelled for, and not how rare the shot is.
        """
        rare = np.isin(self.labels, rare_shots(self.taught.clips))
        best = self._with(logits, np.zeros(len(rare), np.float32))
        truths = best.comparison.truths
        ours = rare[truths]
        # As in calibration, a model's labels have no say in the cost.
        rest = ~ours & np.array([not clip.model_labelled for clip in self.taught.clips])
        if not (ours.any() and rest.any()):
            return best
        unopposed = np.where(rare, 0, best.comparison.probabilities).argmax(axis=1) == truths
        for size in OFFSETS:
            right = best.comparison.right
            if right[ours].mean() >= right[~ours].mean() and not best.comparison.refusals():
                break
            tried = self._with(logits, rare * np.float32(size))
            if unopposed[rest].mean() - tried.comparison.right[rest].mean() > MOST_TAKEN:
                break
            if len(tried.comparison.refusals()) <= len(best.comparison.refusals()):
                best = tried
        return best

    def _with(self, logits: Logits, offsets: Floats) -> Adjusted:
        clips, truths = self.taught.clips, label_indices(self.taught, self.labels)
        found = {name: frames.found for name, frames in self.taught.viewed.items()}
        logits = {name: values + offsets * found[name][:, None] for name, values in logits.items()}
        # As in the first training, a model's labels have no say in calibration.
        test = HeldOutLogits(logits, truths, np.array([clip.from_front for clip in clips]))
        test = test.pick(np.array([not clip.model_labelled for clip in clips]))
        calibration = calibrate([test], self.labels, self.parent.streams)
        calibration = no_bolder_than(calibration, self.parent.calibration)
        comparison = Comparison(
            self.labels,
            truths,
            probabilities(logits, self.taught.viewed, calibration),
            self.parent_labels,
            np.array([clip.guess is not None for clip in clips]),
            np.array([clip.guess == clip.label for clip in clips]),
            np.array([(clip.id, clip.label) not in self.parent_learnt for clip in clips]),
            [shot for shot in self.labels if not self.parent.is_proven(shot)],
        )
        return Adjusted(comparison, calibration, offsets)
