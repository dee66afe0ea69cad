"""The process of one job: fine-tune, and promote the candidate if it passes beyond doubt.

Every step is skipped if its result is there, so a job that was killed is simply run again.
"""

import sys
import traceback

from annotation.jobs import CancelledError, Job, State, UnfinishedError, read_job, worker_lock
from cricshot.dataset.labels import now
from cricshot.dataset.snapshot import load_snapshot
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError, DiskFullError
from cricshot.files import disk_full_errors
from cricshot.models.bundle import find_bundle
from cricshot.models.history import models_folder, own_models
from cricshot.progress import Progress, ProgressPrinter
from cricshot.reports.candidate import Report


def work(number: int) -> None:
    """Run one job to its end, and save how it ended."""
    with worker_lock():
        job = read_job(number)
        if job.is_over:
            return
        try:
            with disk_full_errors():
                job.state, job.message = _run(job)
        except CancelledError:
            job.state = "cancelled"
        except (DiskFullError, UnfinishedError) as error:
            job.state = "cancelled" if job.cancel_request.exists() else "interrupted"
            job.message = str(error)
        except (CricShotError, OSError) as error:
            job.state, job.message = "failed", str(error)
        except Exception as error:
            traceback.print_exc()
            job.state, job.message = "failed", f"{type(error).__name__}: see {job.log}."
        job.ended = now() if job.is_over else None
        print(job.summary())
        job.save()


def _run(job: Job) -> tuple[State, str]:
    steps = ProgressPrinter()

    def progress(step: str, done: float) -> None:
        if job.cancel_request.exists():
            raise CancelledError
        steps(step, done)
        job.step, job.done = step, done
        job.save()

    report = job.report() or _train(job, progress)
    print(report.text())
    if report.refusals:
        return "refused", f"{job.parent} stays live: {' Also, '.join(report.refusals)}"
    if job.model not in own_models():
        progress("Promoting", 0)
    if report.doubts:
        return "held", f"{job.parent} stays live for now. {' '.join(report.doubts)}"
    return job.go_live()


def _train(job: Job, progress: Progress) -> Report:
    from annotation.hub_job import HubJob
    from cricshot.finetuning.candidate import finetune
    from cricshot.finetuning.class_selection import has_news

    store = Store()
    snapshot, parent = load_snapshot(store, job.snapshot), find_bundle(job.parent)
    out = models_folder() / job.model
    # The spotter and the gate need no GPU, so with no news of the shots nothing is paid for.
    if job.hub_flavour and has_news(parent, snapshot):
        remote = HubJob(f"{store.id[:8]}-{job.number}", job.hub_flavour, resumed=job.attempts > 1)
        return remote.finetune(parent, snapshot, store.folder, out, progress)
    return finetune(parent, snapshot, store.folder, out, progress)


if __name__ == "__main__":
    work(int(sys.argv[1]))
