"""From held-out logits to a calibration, a head start for rare shots, and a `Trial`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cricshot.models.config import Calibration, StreamName
from cricshot.models.memory import Memory
from cricshot.models.shot_model import probabilities
from cricshot.training.calibrate import calibrate
from cricshot.training.promotion import Trial
from cricshot.training.rare import rare_shots
from cricshot.training.rehearse import targets

HEAD_STARTS = np.arange(0.125, 4, 0.125)
MOST_TAKEN = 0.015
"""The share of other shots' clips that a head start may turn from right to wrong."""


@dataclass(frozen=True)
class Scored:
    trial: Trial
    calibration: Calibration
    head_start: Tensor
    """(labels,) to add to each stream's bias."""


@dataclass(frozen=True)
class Scorer:
    taught: Memory
    """Each clip's `guess` is the parent's."""
    labels: tuple[str, ...]
    parent_labels: tuple[str, ...]
    parent_learnt: set[tuple[object, ...]]
    """Each clip's id with its label."""

    def score(self, logits: Mapping[StreamName, Tensor]) -> Scored:
        """Fifteen clips say how long somebody labelled for, and not how rare the shot is.

        So a user's rare shots get the smallest head start that brings their recall level with the
        rest, or else the largest that the rest can afford.
        """
        rare = np.isin(self.labels, rare_shots(self.taught.clips))
        best = self._with(logits, torch.zeros(len(rare)))
        ours = rare[best.trial.truths]
        if not ours.any() or ours.all():
            return best
        unopposed = np.where(rare, 0, best.trial.shares).argmax(axis=1) == best.trial.truths
        for size in HEAD_STARTS:
            right = best.trial.right
            if right[ours].mean() >= right[~ours].mean() and not best.trial.refusals():
                break
            scored = self._with(logits, torch.from_numpy(rare) * float(size))
            if unopposed[~ours].mean() - scored.trial.right[~ours].mean() > MOST_TAKEN:
                break
            if len(scored.trial.refusals()) <= len(best.trial.refusals()):
                best = scored
        return best

    def _with(self, logits: Mapping[StreamName, Tensor], head_start: Tensor) -> Scored:
        clips, truths = self.taught.clips, targets(self.taught, self.labels)
        logits = {name: values + head_start for name, values in logits.items()}
        # As in the first training, a model's labels have no say in calibration.
        rows = [row for row, clip in enumerate(clips) if not clip.model_labelled]
        calibration = calibrate({name: v[rows] for name, v in logits.items()}, truths[rows])
        trial = Trial(
            self.labels,
            truths.numpy(),
            probabilities(logits, self.taught.batch, calibration).numpy(),
            self.parent_labels,
            np.array([clip.guess is not None for clip in clips]),
            np.array([clip.guess == clip.label for clip in clips]),
            np.array([(clip.id, clip.label) not in self.parent_learnt for clip in clips]),
        )
        return Scored(trial, calibration, head_start)
