"""Which clips and shots a candidate is taught: a snapshot's, and those its parent remembers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cricshot.dataset.examples import Example, Marks, from_snapshot
from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, VideoError
from cricshot.models.bundle import read_config
from cricshot.models.config import FEWEST_CLIPS
from cricshot.models.head import join
from cricshot.models.memory import Memory, MemoryClip, remembered_clips
from cricshot.pipeline import ModelOutput, Pipeline
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import short_ids
from cricshot.vision.stroke import Hand
from cricshot.wording import counted

FEWEST_TO_KEEP, FEWEST_FOLDS = 5, 2
"""A known shot stays with fewer clips than a new one needs, so that one dispute does not end it."""
Clips = Sequence[MemoryClip]


def store_rows(examples: Sequence[Example], store: str, remembered: Clips) -> list[MemoryClip]:
    """A record for each of a store's clips. One that came with the model keeps its place."""
    known, rows = {clip.id: clip for clip in remembered}, []
    for example in examples:
        before, marks = known.get(example.id), example.marks or Marks()
        placed = before if before and before.group is None else example
        rows.append(
            MemoryClip(
                id=example.id,
                label=example.label or "",
                source=placed.source,
                fold=placed.fold,
                group=placed.group,
                marks=(marks.contact_s, marks.hand),
                store=store,
                guess=before.guess if before else None,
            )
        )
    return rows


def inherited(remembered: Clips, store: str, ours: Clips) -> list[int]:
    """The remembered rows to keep. A store has the last word on its own clips, and may drop one."""
    ids = {clip.id for clip in ours}
    return [i for i, clip in enumerate(remembered) if clip.store != store and clip.id not in ids]


def renamed_shots(remembered: Clips, clips: Clips, known: Sequence[str]) -> dict[str, str]:
    """The new name of each known shot that has lost all its clips, most of them to one name."""
    now, renames = {clip.id: clip.label for clip in clips}, {}
    for shot in known:
        names = Counter(now.get(clip.id) for clip in remembered if clip.label == shot)
        for name, count in names.most_common(1):
            if name and shot not in names and 2 * count > names.total():
                renames[shot] = name
    # Two shots that end under one name have been merged, and not renamed.
    while True:
        names = Counter(renames.get(shot, shot) for shot in known)
        if not (merged := [shot for shot, name in renames.items() if names[name] > 1]):
            return renames
        renames = {shot: name for shot, name in renames.items() if shot not in merged}


def with_names(clips: Clips, field: str, renames: Mapping[str, str]) -> tuple[MemoryClip, ...]:
    """The clips, with the shot in their `label` or `guess` under its new name."""
    return tuple(
        clip.model_copy(update={field: renames[shot]})
        if (shot := getattr(clip, field)) in renames
        else clip
        for clip in clips
    )


def teachable(
    clips: Clips, known: Sequence[str], simulated: Collection[str] = ()
) -> tuple[str, ...]:
    """The shots with enough clips to learn from, in enough folds to be scored."""
    return tuple(
        sorted({clip.label for clip in clips} - shortfalls(clips, known, simulated).keys())
    )


def shortfalls(
    clips: Clips, known: Sequence[str], simulated: Collection[str] = ()
) -> dict[str, str]:
    """A sentence for each shot that cannot be taught. A known, `simulated` one always can."""
    counts, folds = Counter(clip.label for clip in clips), defaultdict(set)
    for clip in clips:
        folds[clip.label].add(clip.fold)
    sentences = {}
    for shot, count in sorted(counts.items()):
        if shot in known and shot in simulated:
            continue
        if (more := (FEWEST_TO_KEEP if shot in known else FEWEST_CLIPS) - count) > 0:
            sentences[shot] = f"{shot} needs {counted(more, 'more clip')}."
        elif len(folds[shot]) < FEWEST_FOLDS:
            sentences[shot] = f"{shot} needs clips from another match or session, to be scored on."
    return sentences


def learnt(clips: Clips, labels: Sequence[str]) -> set[tuple[object, ...]]:
    """All that a model of these shots is told."""
    return {(clip.id, clip.label, clip.marks) for clip in clips if clip.label in labels}


def has_news(parent: Path, snapshot: Snapshot) -> bool:
    """Whether a candidate would be told anything that its parent was not."""
    remembered, config = remembered_clips(parent), read_config(parent)
    known, simulated = config.labels, [s for s, had in config.support.items() if had.simulated]
    ours = store_rows(from_snapshot(snapshot), snapshot.store, remembered)
    clips = [*(remembered[i] for i in inherited(remembered, snapshot.store, ours)), *ours]
    renames = renamed_shots(remembered, clips, known)
    labels = teachable(clips, [renames.get(shot, shot) for shot in known], simulated)
    return learnt(clips, labels) != learnt(remembered, known)


@dataclass(frozen=True)
class TrainingData:
    """All that a candidate can be trained on."""

    memory: Memory
    """Each clip's `guess` is the parent's, or None if the parent has trained on its match."""
    ours: Collection[str]
    """The ids of the snapshot's clips that are in the memory."""
    store: str
    """The id of the snapshot's store."""
    left_out: tuple[str, ...] = ()
    """The ids of the clips in which no batter was found."""


def with_pretrained_backbone(pipeline: Pipeline) -> Pipeline:
    """The pipeline that gives features as a memory holds them."""
    return Pipeline.of(replace(pipeline.bundle, tuned={})) if pipeline.bundle.tuned else pipeline


def predict_stored(
    pipeline: Pipeline, clip_id: str, path: Path, marks: tuple[float | None, Hand | None]
) -> ModelOutput | None:
    """As `Pipeline.predict_file`. Raises DataError if the file cannot be read."""
    try:
        return pipeline.predict_file(path, *marks)
    except (VideoError, OSError) as error:
        raise DataError(
            f"The file of the clip {short_ids([clip_id])} is missing or damaged. Import it again, "
            "or remove the clip."
        ) from error


def collect_data(
    parent: Pipeline,
    remembered: Memory,
    snapshot: Snapshot,
    media: Path,
    progress: Progress = silent,
    reader: Pipeline | None = None,
) -> TrainingData:
    """Read the snapshot's clips. One with no batter is left out; an unreadable one is an error.

    Their features are the `reader`'s, if the candidate is built on another model than its parent.
    """
    pretrained = reader or with_pretrained_backbone(parent)
    matches = {
        clip.group for clip in remembered.clips if clip.group and clip.label in parent.labels
    }
    examples, rows, batches = from_snapshot(snapshot, media), [], []
    pairs = zip(examples, store_rows(examples, snapshot.store, remembered.clips), strict=True)
    for done, (example, row) in enumerate(pairs):
        progress("Reading the clips", done / len(examples))
        path, marks = example.path, row.marks
        if seen := predict_stored(pretrained, example.id, path, marks):
            if not row.guess and row.group not in matches:
                live = seen if pretrained is parent else parent.predict_file(path, *marks) or seen
                row = row.model_copy(update={"guess": parent.labels[live.probabilities.argmax()]})
            rows.append(row.model_copy(update={"from_front": seen.features.from_front}))
            batches.append(remembered.as_unseen(example.id, seen.batch))
    kept = remembered.pick(inherited(remembered.clips, snapshot.store, rows))
    memory = Memory((*kept.clips, *rows), join([kept.batch, *batches]))
    ours = {row.id for row in rows}
    left_out = tuple(example.id for example in examples if example.id not in ours)
    return TrainingData(memory, ours, snapshot.store, left_out)
