"""Trains a parent's successor, and finds out on held-out clips whether it may go live."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cricshot.models.bundle import Bundle
from cricshot.models.config import STREAMS
from cricshot.models.memory import Memory
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Report
from cricshot.runtime.device import best_device
from cricshot.training.gather import Gathered
from cricshot.training.head_start import Scored, Scorer
from cricshot.training.rehearse import HeldOut, apart, fit_memory, hold_out, with_guesses
from cricshot.training.syllabus import learnt, shortfalls, teachable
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
    ours = {clip.label for clip in gathered.memory.clips if clip.id in gathered.windows}
    short = shortfalls(gathered.memory.clips, parent.config.labels)
    report.notes += [sentence for shot, sentence in short.items() if shot in ours]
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
        if (
            tuned.trial.beats(scored.trial, unfreezer.rows)
            and not tuned.trial.refusals()
            and not tuned.trial.unlearnt()
        ):
            scored, report.tuned_backbone = tuned, True
        else:
            report.notes.append("The backbone stays frozen: tuning it gained nothing beyond noise.")

    trial = scored.trial
    report.shots, report.old_shots = trial.shot_scores(), trial.old_shots()
    report.refusals, report.curves = trial.refusals(), held.curves
    lost = [shot for shot in parent.config.labels if shot not in labels]
    report.refusals += [f"it would forget {shot}." for shot in lost if shot in short]
    report.notes += [f"{s} is dropped, as no label of it stands." for s in lost if s not in short]
    report.notes += _lone_shots(taught, report.new_shots)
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
    known, clips = parent.config.labels, gathered.memory.clips
    labels, before = teachable(clips, known), learnt(remembered.clips, known)
    while len(labels) > 1 and learnt(clips, labels) != before:
        scorer = Scorer(apart(gathered.memory, labels)[0], labels, known, {x[:2] for x in before})
        held = hold_out(scorer.taught, labels, parent.shots.components, progress)
        scored = scorer.score(held.logits)
        if not (unlearnt := scored.trial.unlearnt()):
            return scorer, held, scored
        report.notes += [
            f"{shot} was left out, as its held-out clips could not be told from other shots. "
            "Check them, and label more."
            for shot in unlearnt
        ]
        labels = tuple(label for label in labels if label not in unlearnt)
    return None


def _lone_shots(taught: Memory, new_shots: list[str]) -> list[str]:
    """A shot that is alone on its ground may be known by it, and no held-out clip would tell."""
    notes = []
    for shot in new_shots:
        sources = {clip.source for clip in taught.clips if clip.label == shot and clip.store}
        if sources and all(c.label == shot for c in taught.clips if c.source in sources):
            notes.append(
                f"Every clip from its source shows {shot}, so other shots in that footage may be "
                "taken for it. Label some of those too."
            )
    return notes
