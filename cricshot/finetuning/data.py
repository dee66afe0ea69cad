"""Joins a snapshot's clips with what a parent model remembers."""

from dataclasses import dataclass, replace
from pathlib import Path

from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, VideoError
from cricshot.finetuning.class_selection import inherited, store_rows
from cricshot.models.head import join
from cricshot.models.memory import Memory
from cricshot.pipeline import Pipeline
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import short_ids
from cricshot.vision.stroke import Window


@dataclass(frozen=True)
class TrainingData:
    """All that a candidate can be trained on."""

    memory: Memory
    """Each clip's `guess` is the parent's, or None if the parent has trained on its match."""
    windows: dict[str, tuple[Path, Window]]
    """Of the snapshot's clips, by id."""
    store: str
    """The id of the snapshot's store."""
    left_out: tuple[str, ...] = ()
    """The ids of the clips in which no batter was found."""


def collect_data(
    parent: Pipeline,
    remembered: Memory,
    snapshot: Snapshot,
    media: Path,
    progress: Progress = silent,
) -> TrainingData:
    """Read the snapshot's clips. One with no batter is left out; an unreadable one is an error."""
    pretrained = Pipeline.of(replace(parent.bundle, tuned={})) if parent.bundle.tuned else parent
    matches = {
        clip.group for clip in remembered.clips if clip.group and clip.label in parent.labels
    }
    rows, batches, windows = [], [], {}
    pairs = zip(snapshot.entries, store_rows(snapshot, remembered.clips), strict=True)
    for done, (entry, row) in enumerate(pairs):
        progress("Reading the clips", done / len(snapshot.entries))
        path, marks = media / entry.file, (entry.annotation.contact_s, entry.annotation.hand)
        try:
            seen = pretrained.predict_file(path, *marks)
        except (VideoError, OSError) as error:
            raise DataError(
                f"The file of the clip {short_ids([entry.clip])} is missing or damaged. Import it "
                "again, or remove the clip."
            ) from error
        if seen:
            if not row.guess and row.group not in matches:
                live = seen if pretrained is parent else parent.predict_file(path, *marks) or seen
                row = row.model_copy(update={"guess": parent.labels[live.probabilities.argmax()]})
            rows.append(row)
            batches.append(seen.batch)
            windows[entry.clip] = path, seen.features.window
    kept = remembered.pick(inherited(remembered.clips, snapshot.store, rows))
    memory = Memory((*kept.clips, *rows), join([kept.batch, *batches]))
    left_out = tuple(entry.clip for entry in snapshot.entries if entry.clip not in windows)
    return TrainingData(memory, windows, snapshot.store, left_out)
