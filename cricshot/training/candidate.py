"""Trains a parent's successor, and finds out on held-out clips whether it may go live."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress

import torch
from torch import Tensor

from cricshot.models.bundle import Bundle
from cricshot.models.config import STREAMS
from cricshot.models.memory import Memory, Remembered
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Report, short_ids
from cricshot.runtime.device import best_device
from cricshot.shots import title
from cricshot.training.doubts import SPLIT_SESSIONS, dropped_shot, forgetting, thin_footage
from cricshot.training.gather import Gathered
from cricshot.training.head_start import Scored, Scorer
from cricshot.training.rehearse import HeldOut, apart, fit_memory, hold_out, with_guesses
from cricshot.training.sessions import find_sessions
from cricshot.training.syllabus import learnt, renamed_shots, shortfalls, teachable, with_names
from cricshot.training.unfreeze import Unfreezer
from cricshot.wording import counted


@dataclass(frozen=True)
class Candidate:
    report: Report
    bundle: Bundle | None = None
    """None if it was refused, so that it cannot go live by mistake."""
    memory: Memory | None = None


@dataclass(frozen=True)
class _Knowledge:
    """The shots and the clips that the parent learnt, under the shots' present names."""

    labels: tuple[str, ...]
    clips: tuple[Remembered, ...]
    components: Tensor
    outdated: bool
    """Whether the same clips have something to teach: a shot's new name, or a pose."""


_Tried = tuple[Scorer, HeldOut, Scored]


def fit_candidate(
    parent: Bundle,
    remembered: Memory,
    gathered: Gathered,
    report: Report,
    progress: Progress = silent,
    unfreeze: bool = False,
) -> Candidate:
    """Train and check a candidate, and fill in the `report`."""
    knowledge, memory = _knowledge(parent, remembered, gathered, report)
    ours = {clip.label for clip in memory.clips if clip.id in gathered.windows}
    short = shortfalls(memory.clips, knowledge.labels)
    report.notes += [sentence for shot, sentence in short.items() if shot in ours]
    if skipped := gathered.left_out:
        report.notes.append(
            f"No batter was found in {counted(len(skipped), 'clip')}: {short_ids(skipped)}. "
            "`cricshot dataset history ID` shows each."
        )
    labels = teachable(memory.clips, knowledge.labels)
    sessions = find_sessions(memory, labels, knowledge.clips)
    tried = _try_shots(knowledge, sessions.memory, labels, report, progress)
    if tried is None:
        report.refusals.append("it would learn nothing that its parent has not.")
        return Candidate(report)
    scorer, held, scored = tried
    labels = scorer.labels
    fresh = {clip.id for clip in compress(scorer.taught.clips, scored.trial.fresh)}
    pairs = zip(memory.clips, sessions.memory.clips, strict=True)
    moved = {clip.id for clip, joined in pairs if clip.fold != joined.fold}
    if scored.trial.refusals() and len(fresh & moved) > len(fresh - moved):
        # True labels fail too, in a session that is unlike all that the model has seen.
        apart_again = _try(knowledge, memory, labels, progress)
        if not apart_again[-1].trial.refusals():
            scorer, held, scored = apart_again
            report.doubts.append(SPLIT_SESSIONS)
    taught = scorer.taught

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
    lost = [shot for shot in knowledge.labels if shot not in labels]
    report.refusals += [f"it would forget {shot}." for shot in lost if shot in short]
    if report.refusals:
        report.doubts = []
        return Candidate(report)
    report.doubts += [
        *map(dropped_shot, lost),
        *forgetting(knowledge.clips, taught.clips, gathered.store),
        *thin_footage(sessions, labels, report.new_shots, fresh),
    ]
    posed = {clip.label for clip in taught.with_pose()}
    report.notes += [
        f"No clip of {title(shot)} has a pose, so expect less than its recall here where a pose is "
        "seen. Label clips of it in which the batter is clear."
        for shot in labels
        if shot not in posed
    ]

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
    memory = answered + apart(memory, labels)[1]
    return Candidate(report, replace(parent, config=config, shots=shots, tuned=weights), memory)


def _knowledge(
    parent: Bundle, remembered: Memory, gathered: Gathered, report: Report
) -> tuple[_Knowledge, Memory]:
    """What the parent knows, and the gathered clips with only those of its guesses that hold."""
    known, memory = parent.config.labels, gathered.memory
    renames = renamed_shots(remembered.clips, memory.clips, known)
    report.notes += [f"{title(old)} is now called {title(new)}." for old, new in renames.items()]
    clips = [clip for clip in remembered.clips if clip.label in known]
    blind = {clip.id for clip in clips} - {clip.id for clip in remembered.with_pose()}
    blind &= {clip.id for clip in memory.with_pose()}
    if blind:
        report.notes.append(
            f"The parent learnt {counted(len(blind), 'clip')} without the pose that is now seen."
        )
    rows = tuple(
        clip.model_copy(update={"guess": None}) if clip.id in blind else clip
        for clip in with_names(memory.clips, "guess", renames)
    )
    knowledge = _Knowledge(
        tuple(renames.get(shot, shot) for shot in known),
        with_names(clips, "label", renames),
        parent.shots.components,
        outdated=bool(renames or blind),
    )
    return knowledge, Memory(rows, memory.batch)


def _try_shots(
    parent: _Knowledge, memory: Memory, labels: tuple[str, ...], report: Report, progress: Progress
) -> _Tried | None:
    """Score the shots. A new one that is too hard is left out, and holds back no other label."""
    before = learnt(parent.clips, parent.labels)
    while len(labels) > 1 and (parent.outdated or learnt(memory.clips, labels) != before):
        tried = _try(parent, memory, labels, progress)
        if not (unlearnt := tried[-1].trial.unlearnt()):
            return tried
        report.notes += [
            f"{shot} was left out, as its held-out clips could not be told from other shots. "
            "Check them, and label more."
            for shot in unlearnt
        ]
        labels = tuple(label for label in labels if label not in unlearnt)
    return None


def _try(parent: _Knowledge, memory: Memory, labels: tuple[str, ...], progress: Progress) -> _Tried:
    pairs: set[tuple[object, ...]] = {(clip.id, clip.label) for clip in parent.clips}
    scorer = Scorer(apart(memory, labels)[0], labels, parent.labels, pairs)
    held = hold_out(scorer.taught, labels, parent.components, progress)
    return scorer, held, scorer.score(held.logits)
