"""Labels that a model which never saw them firmly disagrees with.

The last findings are kept, and torch is imported only when they are out of date.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cricshot.dataset.snapshot import Snapshot, current_snapshot
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import ModelError
from cricshot.files import content_id, digest, read_retrying, source_digest, write_atomic
from cricshot.finetuning.class_selection import collect_data, renamed_shots, teachable
from cricshot.models.bundle import find_bundle
from cricshot.models.head import probabilities
from cricshot.models.history import live_model
from cricshot.models.memory import load_memory
from cricshot.pipeline import load_pipeline
from cricshot.progress import Progress
from cricshot.vision.pose import load_pose_estimator
from cricshot.wording import counted
from cricshot.workspace import workspace_folder

AT_MOST, RIVAL_FROM = 0.1, 0.5
"""A label is suspect if it gets no more than the first, while another shot gets the second."""


@dataclass(frozen=True)
class LabelIssue:
    """A clip whose label is probably wrong."""

    clip: StoredClip
    label: str
    label_probability: float
    likelier: str
    likelier_probability: float


class _Findings(BaseModel):
    model: Path
    inputs: str
    """A digest of everything that they depend on, but for the pose model."""
    why_no_pose: str
    no_batter: tuple[str, ...]
    suspects: dict[str, tuple[str, float, str, float]]
    """By clip id, the rest of a `LabelIssue`."""


def find_label_issues(store: Store, progress: Progress) -> list[LabelIssue]:
    """The likely wrong labels, the least believable first. What it could not check is logged.

    A shot with too few clips to teach is not checked.
    """
    snapshot, path = current_snapshot(store), workspace_folder("cache") / "audit.json"
    if not snapshot.entries:
        return []
    if not (found := _kept(path, snapshot)):
        found = _check(snapshot, store.folder, progress)
        write_atomic(path, found.model_dump_json())
    clips, log = {clip.id: clip for clip in store.clips()}, logging.getLogger(__name__)
    if found.why_no_pose:
        log.warning("The labels were checked without pose, and less well. %s", found.why_no_pose)
    if skipped := [str(clips[clip_id]) for clip_id in found.no_batter if clip_id in clips]:
        count = counted(len(skipped), "clip")
        log.warning("No batter was found in %s, so not checked: %s.", count, ", ".join(skipped))
    issues = [LabelIssue(clips[i], *rest) for i, rest in found.suspects.items() if i in clips]
    return sorted(issues, key=lambda issue: issue.label_probability)


def _kept(path: Path, snapshot: Snapshot) -> _Findings | None:
    """The last findings, unless a new check could find anything else."""
    try:
        found = _Findings.model_validate_json(read_retrying(path))
    except (FileNotFoundError, ValidationError):
        return None
    if found.why_no_pose:
        with suppress(ModelError):
            load_pose_estimator()
            return None
    return found if found.inputs == _inputs(snapshot, found.model) else None


def _inputs(snapshot: Snapshot, model: Path) -> str:
    files = [content_id(path) for path in sorted(model.glob("*.*")) if path.is_file()]
    return digest(snapshot.id, live_model(), source_digest(), *files)


def _check(snapshot: Snapshot, media: Path, progress: Progress) -> _Findings:
    progress("Loading the model", 0)
    from cricshot.finetuning.replay import hold_out

    folder = find_bundle(None)
    inputs, pipeline, memory = _inputs(snapshot, folder), load_pipeline(folder), load_memory(folder)
    data, bundle = collect_data(pipeline, memory, snapshot, media, progress), pipeline.bundle
    renames = renamed_shots(memory.clips, data.memory.clips, pipeline.labels)
    labels = teachable(
        data.memory.clips, [renames.get(s, s) for s in pipeline.labels], bundle.simulated_shots
    )
    taught, _ = data.memory.split(lambda clip: clip.label in labels)
    ours = {row: clip for row, clip in enumerate(taught.clips) if clip.id in data.ours}
    folds = {clip.fold for clip in ours.values()}
    logits = hold_out(taught, labels, bundle, progress, folds).logits
    fused, suspects = probabilities(logits, taught.viewed, bundle.config.calibration), {}
    for row, clip in ours.items():
        own, best = float(fused[row, labels.index(clip.label)]), float(fused[row].max())
        if own <= AT_MOST and best >= RIVAL_FROM:
            suspects[clip.id] = clip.label, own, labels[int(fused[row].argmax())], best
    return _Findings(
        model=folder,
        inputs=inputs,
        why_no_pose=pipeline.why_no_pose,
        no_batter=data.left_out,
        suspects=suspects,
    )
