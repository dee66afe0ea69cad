"""Tunes a parent's spotter and gate on a snapshot, and keeps each only if it is better.

A tuned bundle remembers both as they were before its store tuned them, and each job starts from
there. So jobs cannot drift, and a label that is withdrawn leaves no trace.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, prefixed, under
from cricshot.dataset.snapshot import Snapshot
from cricshot.finetuning.class_selection import with_pretrained_backbone
from cricshot.finetuning.gate import GateTuner
from cricshot.finetuning.marked_clips import lesson_of, read_marked_clips
from cricshot.finetuning.spotter import SpotterTuner
from cricshot.finetuning.stage_checks import FEWEST_CLIPS, try_tuning
from cricshot.models.bundle import Bundle
from cricshot.models.head import Gate
from cricshot.models.memory import MEMORY, Memory
from cricshot.pipeline import Pipeline
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Report, StageReport
from cricshot.vision.spotter import StrokeSpotter


@dataclass(frozen=True)
class Origin:
    """A tuned stage's weights before one store tuned it, and what that store taught it."""

    weights: Arrays
    store: str
    lessons: frozenset[str] = frozenset()


def tune_stages(
    parent: Pipeline,
    origins: Mapping[str, Origin],
    remembered: Memory,
    snapshot: Snapshot,
    media: Path,
    report: Report,
    progress: Progress = silent,
) -> tuple[Bundle, dict[str, Origin]]:
    """The parent with the stages to keep, and their origins. The `report` is told why."""
    bundle, origins, store = parent.bundle, dict(origins), snapshot.store
    kept: dict[str, Arrays] = {"spotter": bundle.spotter.weights, "gate": vars(bundle.gate)}
    # What another store taught the parent is built on, as its clips are not here.
    starts = {name: Origin(weights, store) for name, weights in kept.items()}
    starts |= {name: origin for name, origin in origins.items() if origin.store == store}
    clips = []
    if len(snapshot.everything) >= FEWEST_CLIPS:
        parent = with_pretrained_backbone(parent)
        clips = read_marked_clips(parent, remembered, snapshot, media, progress)
    batters, _ = remembered.split(lambda clip: clip.store != store)
    standing = {lesson_of(entry) for entry in snapshot.everything}
    for tuner in (
        SpotterTuner(starts["spotter"].weights, clips, bundle.finder),
        GateTuner(starts["gate"].weights, clips, parent, batters),
    ):
        name, learnt = tuner.name, starts[tuner.name].lessons
        withdrawn = learnt - standing
        trial = try_tuning(tuner, () if withdrawn else learnt, progress)
        told = StageReport(
            stage=name, outcome="unchanged", reason=trial.reason, scores=[*trial.scores]
        )
        report.stages.append(told)
        if trial.weights:
            told.outcome, kept[name] = "tuned", trial.weights
            origins[name] = Origin(tuner.untuned, store, frozenset(c.lesson for c in tuner.clips))
            report.doubts += [_split_session(name)] * trial.splits_a_session
        elif withdrawn:
            told.outcome, kept[name] = "reset", origins.pop(name).weights
            report.doubts.append(_reset(name, len(withdrawn), len(learnt)))
        if withdrawn and trial.scores:
            report.notes.append(
                f"The parent's {name} learnt labels that no longer stand, so its scores here are "
                "those that it had before it was tuned."
            )
    return replace(
        bundle, spotter=StrokeSpotter(kept["spotter"]), gate=Gate(**kept["gate"])
    ), origins


def _split_session(stage: str) -> str:
    return (
        f"The clips that tuned the {stage} look like one match or session, which could not be held "
        "out, so its scores are too high. Mark clips from another, or approve it for that footage."
    )


def _reset(stage: str, withdrawn: int, learnt: int) -> str:
    return (
        f"It loses what the {stage} had learnt, as {withdrawn} of those {learnt} clips' labels are "
        "withdrawn or changed, and the rest show no gain. Label more, or approve it."
    )


def origin_arrays(origins: Mapping[str, Origin]) -> Arrays:
    """The origins as a memory's file holds them."""
    return prefixed(
        {
            name: prefixed({"weights": origin.weights}) | {"taught": np.frombuffer(words, np.uint8)}
            for name, origin in origins.items()
            for words in [" ".join([origin.store, *sorted(origin.lessons)]).encode()]
        }
    )


def load_origins(folder: Path) -> dict[str, Origin]:
    """The origins of a bundle's tuned stages, by name."""
    arrays, origins = under("untuned", load_file(folder / MEMORY)), {}
    for name in (SpotterTuner.name, GateTuner.name):
        if part := under(name, arrays):
            store, *lessons = part["taught"].tobytes().decode().split()
            origins[name] = Origin(under("weights", part), store, frozenset(lessons))
    return origins
