"""From a parent bundle and a snapshot of the store to a candidate's folder."""

from pathlib import Path

from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, ModelError
from cricshot.files import check_unused, new_folder
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.models.bundle import read_config, save_bundle
from cricshot.models.memory import MEMORY, load_memory, save_memory
from cricshot.pipeline import load_pipeline
from cricshot.progress import Progress
from cricshot.reports.candidate import REPORT, Report
from cricshot.reports.model_card import CARD, write_tuned_card
from cricshot.runtime.device import best_device
from cricshot.training.candidate import fit_candidate
from cricshot.training.gather import gather

PARENT_FILES = (CONFIG, WEIGHTS, MEMORY, CARD)


def finetune(
    parent: Path,
    snapshot: Snapshot,
    media: Path,
    out: Path,
    progress: Progress,
) -> Report:
    """Write the report to `out`, with the bundle unless it is refused.

    `out` appears whole or not at all. `media` is the folder under which the snapshot's files lie.
    The backbone is unfrozen where there is a GPU.
    """
    check_unused(out)
    name = read_config(parent).name
    remembered = load_memory(parent)
    if not snapshot.entries and all(clip.store != snapshot.store for clip in remembered.clips):
        raise DataError("The store has no settled labels yet, so there is nothing to learn.")
    progress("Loading the model", 0)
    pipeline = load_pipeline(parent)
    if not pipeline.senses.pose_reader:
        raise ModelError(
            "Fine-tuning needs the pose model: clips learnt without it pass the checks, and are "
            f"then often missed in use. {pipeline.why_no_pose}"
        )
    gathered = gather(pipeline, remembered, snapshot, media, progress)
    report = Report(
        name=out.resolve().name,
        parent=name,
        snapshot=snapshot.id,
        store_clips=len(gathered.windows),
    )
    unfreeze = best_device().type == "cuda"
    candidate = fit_candidate(pipeline.bundle, remembered, gathered, report, progress, unfreeze)
    with new_folder(out) as folder:
        text = candidate.report.model_dump_json()
        (folder / REPORT).write_text(text + "\n", encoding="utf-8")
        if candidate.bundle and candidate.memory:
            save_bundle(candidate.bundle, folder)
            save_memory(candidate.memory, folder)
            write_tuned_card(folder, candidate.bundle.config, candidate.report, parent)
    return candidate.report
