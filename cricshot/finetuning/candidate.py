"""Trains a parent's successor, and finds out on held-out clips whether it may go live."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, ModelError
from cricshot.features.keypoints import Keypoints
from cricshot.files import check_unused, new_folder
from cricshot.finetuning.class_selection import (
    FEWEST_TO_KEEP,
    TrainingData,
    collect_data,
    learnt,
    renamed_shots,
    shortfalls,
    teachable,
    with_names,
)
from cricshot.finetuning.logit_adjustment import Adjusted, LogitAdjuster
from cricshot.finetuning.promotion import (
    SPLIT_SESSIONS,
    dropped_shot,
    forgetting,
    hardly_learnt,
    not_carried,
    thin_footage,
    without_keypoints,
)
from cricshot.finetuning.replay import HeldOut, fit_memory, hold_out, with_guesses
from cricshot.finetuning.sessions import find_sessions
from cricshot.finetuning.stages import load_origins, origin_arrays, tune_stages
from cricshot.finetuning.unseen import LOST_ELSEWHERE, score_unseen
from cricshot.finetuning.upgrade import load_base
from cricshot.models.bundle import Bundle, read_config, save_bundle
from cricshot.models.config import FEWEST_CLIPS, Support
from cricshot.models.memory import Memory, MemoryClip, save_memory
from cricshot.pipeline import Pipeline
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import REPORT, Report, short_ids
from cricshot.reports.model_card import write_tuned_card
from cricshot.shots import title
from cricshot.wording import counted


@dataclass(frozen=True)
class Candidate:
    """A parent's successor, with what its checks found."""

    report: Report
    bundle: Bundle | None = None
    """None if it was refused, so that it cannot go live by mistake."""
    memory: Memory | None = None


@dataclass(frozen=True)
class _Parent:
    """The shots and the clips that the parent learnt, under the shots' present names."""

    labels: tuple[str, ...]
    live_labels: tuple[str, ...]
    """Those that the user has to lose: not the ones that only come with the shipped model."""
    clips: tuple[MemoryClip, ...]
    bundle: Bundle
    outdated: bool
    """Whether the same clips have something to teach: a shot's new name, a pose, a new finder."""


_Tried = tuple[LogitAdjuster, HeldOut, Adjusted]


def finetune(
    parent: Path,
    snapshot: Snapshot,
    media: Path,
    out: Path,
    progress: Progress,
) -> Report:
    """Fine-tune on a snapshot, and write the report to `out`, with the bundle if it passes.

    `out` appears whole or not at all. `media` is the folder under which the snapshot's files lie.
    """
    check_unused(out)
    name = read_config(parent).name
    base = load_base(parent)
    remembered = base.memory
    if not snapshot.everything and all(clip.store != snapshot.store for clip in remembered.clips):
        raise DataError("The store has no settled labels yet, so there is nothing to learn.")
    progress("Loading the model", 0)
    pipeline = Pipeline.of(base.bundle)
    if pipeline.why_no_pose:
        raise ModelError(
            "Fine-tuning this model needs the pose model: clips learnt without it pass the checks, "
            f"and are then often missed in use. {pipeline.why_no_pose}"
        )
    pipeline.extractor.complete()
    if base.replaced:
        old = Pipeline.of(base.replaced)
        data = collect_data(old, remembered, snapshot, media, progress, pipeline)
    else:
        data = collect_data(pipeline, remembered, snapshot, media, progress)
    report = Report(
        name=out.resolve().name,
        parent=name,
        snapshot=snapshot.id,
        store_clips=len(data.ours) + len(snapshot.no_shots),
        upgraded=bool(base.note),
        notes=[base.note] if base.note else [],
    )
    bundle, origins = tune_stages(
        pipeline, load_origins(parent), remembered, snapshot, media, report, progress
    )
    candidate = fit_candidate(bundle, remembered, data, report, progress, base.replaced)
    with new_folder(out) as folder:
        text = candidate.report.model_dump_json()
        (folder / REPORT).write_text(text + "\n", encoding="utf-8")
        if candidate.bundle and candidate.memory:
            save_bundle(candidate.bundle, folder)
            save_memory(candidate.memory, folder, origin_arrays(origins))
            write_tuned_card(folder, candidate.bundle.config, candidate.report, parent)
    return candidate.report


def fit_candidate(
    parent: Bundle,
    remembered: Memory,
    data: TrainingData,
    report: Report,
    progress: Progress = silent,
    replaced: Bundle | None = None,
) -> Candidate:
    """Train and check a candidate, and fill in the `report`. It has the `parent`'s stages.

    `replaced` is the user's own model, where the shipped one has taken its place as the `parent`.
    """
    live = replaced or parent
    knowledge, memory = _knowledge(parent, live.config.labels, remembered, data, report)
    ours = {clip.label for clip in memory.clips if clip.id in data.ours}
    short = shortfalls(memory.clips, knowledge.labels, parent.simulated_shots)
    report.notes += [sentence for shot, sentence in short.items() if shot in ours]
    if skipped := data.left_out:
        report.notes.append(
            f"No batter was found in {counted(len(skipped), 'clip')}: {short_ids(skipped)}. "
            "`cricshot dataset history ID` shows each."
        )
    labels = teachable(memory.clips, knowledge.labels, parent.simulated_shots)
    sessions = find_sessions(memory, labels, knowledge.clips)
    tried = _try_shots(knowledge, sessions.memory, labels, report, progress)
    if tried is None and report.changed_stages:
        config = parent.config.model_copy(update={"name": report.name})
        report.tuned_backbone = bool(parent.tuned)
        return Candidate(report, replace(parent, config=config), remembered)
    if tried is None:
        report.refusals.append("it would learn nothing that its parent has not.")
        return Candidate(report)
    adjuster, held, adjusted = tried
    labels = adjuster.labels
    fresh = {clip.id for clip in compress(adjuster.taught.clips, adjusted.comparison.fresh)}
    pairs = zip(memory.clips, sessions.memory.clips, strict=True)
    moved = {clip.id for clip, joined in pairs if clip.fold != joined.fold}
    if adjusted.comparison.refusals() and len(fresh & moved) > len(fresh - moved):
        # True labels fail too, in a session that is unlike all that the model has seen.
        apart_again = _try(knowledge, memory, labels, progress)
        if not apart_again[-1].comparison.refusals():
            adjuster, held, adjusted = apart_again
            report.doubts.append(SPLIT_SESSIONS)
    taught = adjuster.taught

    comparison = adjusted.comparison
    report.shots, report.old_shots = comparison.shot_scores(), comparison.old_shots()
    report.refusals, report.curves = comparison.refusals(), held.curves
    lost = [shot for shot in knowledge.live_labels if shot not in labels]
    report.refusals += [f"it would forget {shot}." for shot in lost if shot in short]
    if report.refusals:
        report.doubts = []
        return Candidate(report)
    real = Counter(clip.label for clip in taught.clips)
    new = [shot for shot in labels if shot not in knowledge.labels]
    matured = [shot for shot in comparison.unproven if real[shot] >= FEWEST_CLIPS]
    report.doubts += [
        *map(dropped_shot, lost),
        *map(without_keypoints, _short_of_keypoints(taught, parent)),
        *forgetting(knowledge.clips, taught.clips, data.store),
        *thin_footage(sessions, labels, [*new, *matured], fresh),
    ]
    report.notes += [
        *(not_carried(s) for s in knowledge.labels if s not in (*labels, *knowledge.live_labels)),
        *hardly_learnt(score for score in report.shots if score.shot in new),
    ]
    progress("Training on every clip", 0)
    head = fit_memory(taught, labels, parent).shifted(adjusted.offsets)
    drawn = parent.pretraining.support if parent.pretraining else {}
    support = {shot: Support(real=real[shot], simulated=drawn.get(shot, 0)) for shot in labels}
    changes = {"name": report.name, "labels": labels, "calibration": adjusted.calibration}
    config = parent.config.model_copy(update=changes | {"support": support})
    answered = with_guesses(taught, labels, comparison.probabilities)
    memory = answered + memory.split(lambda clip: clip.label in labels)[1]
    bundle = replace(parent, config=config, head=head, tuned={})
    report.unseen = score_unseen(parent, bundle, {clip.id for clip in memory.clips})
    report.doubts += [LOST_ELSEWHERE] * bool(report.unseen and report.unseen.has_fallen)
    return Candidate(report, bundle, memory)


def _short_of_keypoints(taught: Memory, parent: Bundle) -> list[str]:
    """The shots that the keypoint head has had no chance to learn."""
    if Keypoints.name not in taught.batch:
        return []
    shots = [clip.label for clip in taught.clips]
    counts = Counter(compress(shots, taught.batch[Keypoints.name].found))
    return sorted(s for s in {*shots} - {*parent.simulated_shots} if counts[s] < FEWEST_TO_KEEP)


def _knowledge(
    parent: Bundle, live: Sequence[str], remembered: Memory, data: TrainingData, report: Report
) -> tuple[_Parent, Memory]:
    """What the parent knows, and the data clips with only those of its guesses that hold."""
    memory, known = data.memory, sorted({*parent.config.labels, *live})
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
    knowledge = _Parent(
        tuple(renames.get(shot, shot) for shot in known),
        tuple(renames.get(shot, shot) for shot in live),
        with_names(clips, "label", renames),
        parent,
        outdated=bool(renames or blind or report.upgraded),
    )
    return knowledge, Memory(rows, memory.batch)


def _try_shots(
    parent: _Parent, memory: Memory, labels: tuple[str, ...], report: Report, progress: Progress
) -> _Tried | None:
    """Score the shots. A new one that is too hard is left out, and holds back no other label."""
    before = learnt(parent.clips, parent.labels)
    while len(labels) > 1 and (parent.outdated or learnt(memory.clips, labels) != before):
        tried = _try(parent, memory, labels, progress)
        if not (unlearnt := tried[-1].comparison.unlearnt()):
            return tried
        report.notes += [
            f"{shot} was left out, as its held-out clips could not be told from other shots. "
            "Check them, and label more."
            for shot in unlearnt
        ]
        labels = tuple(label for label in labels if label not in unlearnt)
    return None


def _try(parent: _Parent, memory: Memory, labels: tuple[str, ...], progress: Progress) -> _Tried:
    pairs = {(clip.id, clip.label) for clip in parent.clips}
    adjuster = LogitAdjuster(
        memory.split(lambda c: c.label in labels)[0],
        labels,
        parent.live_labels,
        pairs,
        parent.bundle.config,
    )
    held = hold_out(adjuster.taught, labels, parent.bundle, progress)
    return adjuster, held, adjuster.adjust(held.logits)
