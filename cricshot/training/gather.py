"""Joins a snapshot's clips with what a parent model remembers."""

from dataclasses import dataclass, replace
from pathlib import Path

from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, VideoError
from cricshot.models.encoder import load_encoder
from cricshot.models.memory import Memory
from cricshot.models.shot_model import join
from cricshot.pipeline import Pipeline
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import short_ids
from cricshot.runtime.device import best_device
from cricshot.training.observe import Observer
from cricshot.training.syllabus import inherited, store_rows
from cricshot.vision.stroke import Window


@dataclass(frozen=True)
class Gathered:
    memory: Memory
    """Each clip's `guess` is the parent's, or None if the parent has trained on its match."""
    windows: dict[str, tuple[Path, Window]]
    """Of the snapshot's clips, by id."""
    store: str
    """The id of the snapshot's store."""
    left_out: tuple[str, ...] = ()
    """The ids of the clips in which no batter was found."""


def gather(
    parent: Pipeline,
    remembered: Memory,
    snapshot: Snapshot,
    media: Path,
    progress: Progress = silent,
) -> Gathered:
    """A clip in which no batter is found is left out. One that cannot be read is an error."""
    live = Observer(parent)
    pretrained = Observer(_with_pretrained_backbone(parent)) if parent.bundle.tuned else live
    matches = {
        clip.group for clip in remembered.clips if clip.group and clip.label in parent.labels
    }
    rows, batches, windows = [], [], {}
    pairs = zip(snapshot.entries, store_rows(snapshot, remembered.clips), strict=True)
    for done, (entry, row) in enumerate(pairs):
        progress("Reading the clips", done / len(snapshot.entries))
        path = media / entry.file
        try:
            seen = pretrained.observe(path, entry.annotation)
        except (VideoError, OSError) as error:
            raise DataError(
                f"The file of the clip {short_ids([entry.clip])} is missing or damaged. Import it "
                "again, or remove the clip."
            ) from error
        if seen:
            if not row.guess and row.group not in matches:
                row = row.model_copy(update={"guess": live.guess(path, entry.annotation)})
            rows.append(row)
            batches.append(seen.batch)
            windows[entry.clip] = path, seen.window
    kept = remembered.pick(inherited(remembered.clips, snapshot.store, rows))
    memory = Memory((*kept.clips, *rows), join([kept.batch, *batches]))
    left_out = tuple(entry.clip for entry in snapshot.entries if entry.clip not in windows)
    return Gathered(memory, windows, snapshot.store, left_out)


def _with_pretrained_backbone(pipeline: Pipeline) -> Pipeline:
    encoder = load_encoder(
        pipeline.bundle.config.backbone, pipeline.senses.crop_size, best_device()
    )
    senses = replace(pipeline.senses, encoder=encoder)
    return replace(pipeline, bundle=replace(pipeline.bundle, tuned={}), senses=senses)
