"""Trains a parent's successor, and finds out on held-out clips whether it may go live."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cricshot.models.bundle import Bundle
from cricshot.models.config import STREAMS
from cricshot.models.memory import Memory
from cricshot.pipeline import best_device
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Report
from cricshot.training.gather import Gathered
from cricshot.training.rehearse import HeldOut, apart, fit_memory, hold_out, with_guesses
from cricshot.training.scoring import Scored, Scorer, learnt
from cricshot.training.unfreeze import Unfreezer
from cricshot.wording import counted


@dataclass(frozen=True)
class Candidate:
    report: Report
    bundle: Bundle | None = None
    """None if it was refused, so that it cannot go live by mistake."""
    memory: Memory | None = None


def fit_candidate(
    parent: Bundle,
    remembered: Memory,
    gathered: Gathered,
    report: Report,
    progress: Progress = silent,
    unfreeze: bool = False,
) -> Candidate:
    """Fills in the `report`."""
    report.notes += gathered.waiting()
    if gathered.left_out:
        report.notes.append(f"No batter was found in {counted(gathered.left_out, 'clip')}.")
    tried = _try_shots(parent, remembered, gathered, report, progress)
    if tried is None:
        report.refusals.append("it would learn nothing that its parent has not.")
        return Candidate(report)
    scorer, held, scored = tried
    taught, labels = scorer.taught, scorer.labels

    unfreezer = None
    if unfreeze and any(clip.id in gathered.windows for clip in taught.clips):
        unfreezer = Unfreezer(parent.config, taught, labels, gathered.windows, best_device())
        tuned = scorer.score(unfreezer.hold_out(held, progress))
        hits = [way.trial.right[unfreezer.rows].sum() for way in (scored, tuned)]
        if hits[1] > hits[0] and not tuned.trial.refusals() and not tuned.trial.unlearnt():
            scored, report.tuned_backbone = tuned, True
        else:
            report.notes.append("The backbone stays frozen: tuning it did no better when held out.")

    trial = scored.trial
    report.shots, report.old_shots = trial.shot_scores(), trial.old_shots()
    report.refusals, report.curves = trial.refusals(), held.curves
    lost = [shot for shot in parent.config.labels if shot not in labels]
    report.notes += [f"{shot} is dropped, as too few of its labels stand." for shot in lost]
    if report.refusals:
        return Candidate(report)

    progress("Training on every clip", 0)
    shots = fit_memory(taught, labels, parent.shots.components)
    weights: Mapping[str, Tensor] = {}
    if unfreezer and report.tuned_backbone:
        shots, weights = unfreezer.fit(shots)
    for name in STREAMS:
        shots.stream(name).bias.data += scored.head_start
    changes = {"name": report.name, "labels": labels, "calibration": scored.calibration}
    config = parent.config.model_copy(update=changes)
    answered = with_guesses(taught, labels, torch.from_numpy(trial.shares))
    memory = answered + apart(gathered.memory, labels)[1]
    return Candidate(report, replace(parent, config=config, shots=shots, tuned=weights), memory)


def _try_shots(
    parent: Bundle, remembered: Memory, gathered: Gathered, report: Report, progress: Progress
) -> tuple[Scorer, HeldOut, Scored] | None:
    """A new shot that is too hard for now is left out, and holds back no other label."""
    labels, before = gathered.teachable(), learnt(remembered, parent.config.labels)
    while len(labels) > 1 and (gathered.remarked or learnt(gathered.memory, labels) != before):
        scorer = Scorer(apart(gathered.memory, labels)[0], labels, parent.config.labels, before)
        held = hold_out(scorer.taught, labels, parent.shots.components, progress)
        scored = scorer.score(held.logits)
        if not (unlearnt := {score.shot: score for score in scored.trial.unlearnt()}):
            return scorer, held, scored
        report.notes += [
            f"{shot} was left out: only {score.candidate:.0%} of its {score.clips} clips were "
            "recognised when held out. Label more of them."
            for shot, score in unlearnt.items()
        ]
        labels = tuple(label for label in labels if label not in unlearnt)
    return None
