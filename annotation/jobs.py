"""Fine-tuning jobs: one at a time, each in a process of its own, with its state on disk.

The worker holds a file lock while it lives. So anybody can tell a running job from a killed one,
and the watcher, the page and the commands can come and go.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, BaseModel, Field

from annotation.processes import spawn
from cricshot.dataset.labels import now
from cricshot.dataset.snapshot import current_snapshot, load_snapshot, record_snapshot
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError
from cricshot.files import write_whole
from cricshot.home import home
from cricshot.models.history import live_model, models_folder
from cricshot.reports.candidate import Report, read_report

State = Literal["running", "interrupted", "promoted", "refused", "cancelled", "failed"]
_NAME = "tuned-"


class CancelledError(Exception):
    """The user has asked for the job to stop."""


class UnfinishedError(CricShotError):
    """The job cannot go on just now, but has work elsewhere that must not be thrown away."""


class Job(BaseModel):
    number: int
    snapshot: str
    parent: str
    hub_flavour: str | None = None
    """The Hugging Face Jobs hardware, if it was asked for."""
    state: State = "running"
    attempts: int = 0
    step: str = "Starting"
    done: float = 0
    message: str = ""
    started: AwareDatetime = Field(default_factory=now)
    ended: AwareDatetime | None = None

    @property
    def model(self) -> str:
        return f"{_NAME}{self.number}"

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "interrupted")

    @property
    def log(self) -> Path:
        return _folder() / f"{self.number}.log"

    @property
    def cancel_request(self) -> Path:
        return _folder() / f"{self.number}.cancel"

    def report(self) -> Report | None:
        return read_report(models_folder() / self.model)

    def save(self) -> None:
        write_whole(_folder() / f"{self.number}.json", self.model_dump_json(indent=1) + "\n")

    def summary(self) -> str:
        if self.state == "running":
            return f"Job {self.number} is running. {self.step}: {self.done:.0%}."
        if self.state == "interrupted":
            advice = "`cricshot-annotate train` goes on with it, and `cancel` ends it."
            return " ".join(
                filter(None, [f"Job {self.number} was interrupted.", self.message, advice])
            )
        was = "" if self.state == "failed" else "was "
        return f"Job {self.number} {was}{self.state}. {self.message}".strip()


def worker_lock() -> FileLock:
    return FileLock(_folder() / "worker.lock")


def read_job(number: int) -> Job:
    return Job.model_validate_json((_folder() / f"{number}.json").read_bytes())


def all_jobs() -> list[Job]:
    """Oldest first."""
    with _looking() as jobs:
        return jobs


def latest_job() -> Job | None:
    return next(reversed(all_jobs()), None)


def new_labels(store: Store) -> int:
    """Since the latest job, however it ended: the same labels are not tried twice unasked."""
    job = latest_job()
    return current_snapshot(store).new_since(
        load_snapshot(store, job.snapshot) if job else None
    )


def start(store: Store, hub_flavour: str | None = None) -> Job:
    """Start a job on the labels as they stand, or go on with one that was interrupted."""
    with _looking() as jobs:
        if jobs and jobs[-1].state == "running":
            raise CricShotError(f"Job {jobs[-1].number} is still running, and one runs at a time.")
        if jobs and jobs[-1].state == "interrupted":
            if hub_flavour not in (None, jobs[-1].hub_flavour):
                raise CricShotError(f"Job {jobs[-1].number} was interrupted. Cancel it first.")
            return _launch(jobs[-1])
        snapshot = record_snapshot(store)
        if not snapshot.entries and not jobs:
            raise CricShotError(
                "The store has no settled labels yet, so there is nothing to learn."
            )
        names = (path.name.removeprefix(_NAME) for path in models_folder().glob(f"{_NAME}*"))
        taken = [0, *(job.number for job in jobs), *(int(n) for n in names if n.isdecimal())]
        parent = live_model()
        return _launch(
            Job(number=max(taken) + 1, snapshot=snapshot.id, parent=parent, hub_flavour=hub_flavour)
        )


def cancel() -> Job:
    """The worker stops at its next step. A killed one is started again to tidy up."""
    with _looking() as jobs:
        if not jobs or jobs[-1].is_over:
            raise CricShotError("No job is running.")
        jobs[-1].cancel_request.touch()
        return _launch(jobs[-1]) if jobs[-1].state == "interrupted" else jobs[-1]


def follow(job: Job) -> Iterator[Job]:
    """The job, a few times a second, until it has stopped."""
    while True:
        job = next(other for other in all_jobs() if other.number == job.number)
        yield job
        if job.state != "running":
            return
        time.sleep(0.3)


def _folder() -> Path:
    return home() / "jobs"


@contextmanager
def _looking() -> Iterator[list[Job]]:
    """Nobody else starts a job, or tries the worker's lock, meanwhile."""
    _folder().mkdir(parents=True, exist_ok=True)
    with FileLock(_folder() / "starting.lock"):
        alive = _worker_is_alive()
        jobs = [
            read_job(n) for n in sorted(int(path.stem) for path in _folder().glob("[0-9]*.json"))
        ]
        if jobs and jobs[-1].state == "running" and not alive:
            jobs[-1].state = "interrupted"
        yield jobs


def _worker_is_alive() -> bool:
    try:
        with worker_lock().acquire(blocking=False):
            return False
    except Timeout:
        return True


def _launch(job: Job) -> Job:
    job = job.model_copy(update={"state": "running", "attempts": job.attempts + 1, "message": ""})
    job.save()
    # `python app.py` runs from a checkout that need not be installed.
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-P", "-m", "annotation.worker", str(job.number)]
    process = spawn(command, job.log, environment)
    while process.poll() is None and not _worker_is_alive():
        time.sleep(0.05)
    return job
