"""Joins a snapshot's clips with what a parent model remembers."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from cricshot.dataset.corpus import FEWEST_CLIPS
from cricshot.dataset.snapshot import Entry, Snapshot
from cricshot.errors import VideoError
from cricshot.models.encoder import load_encoder
from cricshot.models.memory import Memory, Remembered
from cricshot.models.shot_model import join
from cricshot.pipeline import Pipeline, best_device
from cricshot.progress import Progress, silent
from cricshot.training.cache import digest
from cricshot.training.observe import Observer
from cricshot.vision.stroke import Window
from cricshot.wording import counted

FEWEST_FOLDS = 2


@dataclass(frozen=True)
class Gathered:
    memory: Memory
    """Each clip's `guess` is the parent's, made without having trained on it."""
    windows: dict[str, tuple[Path, Window]]
    """Of the snapshot's clips, by id."""
    left_out: int = 0
    remarked: bool = False
    """Whether the contact or the hand of a remembered clip has been corrected."""

    def teachable(self) -> tuple[str, ...]:
        """The shots with enough clips to learn from, in enough folds to be scored."""
        counts, folds = Counter(clip.label for clip in self.memory.clips), defaultdict(set)
        for clip in self.memory.clips:
            folds[clip.label].add(clip.fold)
        return tuple(
            shot
            for shot in sorted(counts)
            if counts[shot] >= FEWEST_CLIPS and len(folds[shot]) >= FEWEST_FOLDS
        )

    def waiting(self) -> list[str]:
        """A sentence for each of the snapshot's shots that cannot be taught yet."""
        counts = Counter(clip.label for clip in self.memory.clips)
        ours = {clip.label for clip in self.memory.clips if clip.id in self.windows}
        return [
            f"{shot} needs {counted(FEWEST_CLIPS - counts[shot], 'more clip')}."
            if counts[shot] < FEWEST_CLIPS
            else f"{shot} needs clips from another match or session, to be scored on."
            for shot in sorted(ours - {*self.teachable()})
        ]


def gather(
    parent: Pipeline,
    remembered: Memory,
    snapshot: Snapshot,
    media: Path,
    progress: Progress = silent,
) -> Gathered:
    """The snapshot has the last word on its own clips: one that it has dropped is forgotten."""
    live = Observer(parent)
    pretrained = Observer(_with_pretrained_backbone(parent)) if parent.bundle.tuned else live
    known = {clip.id: clip for clip in remembered.clips}
    rows, batches, windows = [], [], {}
    for done, entry in enumerate(snapshot.entries):
        progress("Reading the clips", done / len(snapshot.entries))
        path, before = media / entry.file, known.get(entry.clip)
        try:
            seen = pretrained.observe(path, entry.reading)
        except (VideoError, FileNotFoundError):
            continue
        if seen:
            guess = (before and before.guess) or live.guess(path, entry.reading)
            rows.append(_row(entry, snapshot.store, before, guess))
            batches.append(seen.batch)
            windows[entry.clip] = path, seen.window
    kept = [
        row
        for row, clip in enumerate(remembered.clips)
        if clip.store != snapshot.store and clip.id not in windows
    ]
    inherited = remembered.pick(kept)
    memory = Memory((*inherited.clips, *rows), join([inherited.batch, *batches]))
    remarked = any(row.id in known and row.marks != known[row.id].marks for row in rows)
    return Gathered(memory, windows, len(snapshot.entries) - len(rows), remarked)


def _row(entry: Entry, store: str, before: Remembered | None, guess: str | None) -> Remembered:
    """A clip that is remembered keeps its fold, beside the rest of its match."""
    return Remembered(
        id=entry.clip,
        label=entry.reading.shot or "",
        # A bundle may be published, and a folder's name may be a person's.
        source=before.source if before else digest(store.encode(), entry.source.encode())[:8],
        fold=before.fold if before else entry.fold,
        marks=(entry.reading.contact_s, entry.reading.hand),
        store=store,
        guess=guess,
    )


def _with_pretrained_backbone(pipeline: Pipeline) -> Pipeline:
    encoder = load_encoder(pipeline.bundle.config.backbone, best_device())
    senses = replace(pipeline.senses, encoder=encoder)
    return replace(pipeline, bundle=replace(pipeline.bundle, tuned={}), senses=senses)
