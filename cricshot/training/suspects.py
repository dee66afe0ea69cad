"""Labels that a model which never saw them firmly disagrees with."""

from dataclasses import dataclass

from cricshot.dataset.snapshot import current_snapshot
from cricshot.dataset.store import Store, StoredClip
from cricshot.models.bundle import find_bundle
from cricshot.models.memory import load_memory
from cricshot.pipeline import load_pipeline
from cricshot.progress import Progress
from cricshot.training.gather import gather
from cricshot.training.rehearse import apart, held_out_shares
from cricshot.training.syllabus import teachable

AT_MOST, RIVAL_FROM = 0.1, 0.5
"""A label is suspect if it gets no more than the first, while another shot gets the second."""


@dataclass(frozen=True)
class Suspect:
    clip: StoredClip
    label: str
    label_probability: float
    likelier: str
    likelier_probability: float


def find_suspects(store: Store, progress: Progress) -> list[Suspect]:
    """The least believable first. A shot with too few clips to teach is not checked."""
    snapshot, folder = current_snapshot(store), find_bundle(None)
    if not snapshot.entries:
        return []
    pipeline = load_pipeline(folder)
    gathered = gather(pipeline, load_memory(folder), snapshot, store.folder, progress)
    labels, bundle = teachable(gathered.memory.clips, pipeline.labels), pipeline.bundle
    taught, _ = apart(gathered.memory, labels)
    shares = held_out_shares(taught, labels, bundle.shots.components, bundle.config.calibration)
    clips = {clip.id: clip for clip in store.clips()}
    suspects = [
        Suspect(
            clips[row.id],
            row.label,
            float(share[labels.index(row.label)]),
            labels[int(share.argmax())],
            float(share.max()),
        )
        for row, share in zip(taught.clips, shares, strict=True)
        if row.id in gathered.windows
    ]
    return sorted(
        (
            s
            for s in suspects
            if s.label_probability <= AT_MOST and s.likelier_probability >= RIVAL_FROM
        ),
        key=lambda suspect: suspect.label_probability,
    )
