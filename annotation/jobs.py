"""Fine-tuning jobs: one at a time, each in a process of its own, with its state on disk.

The worker holds a file lock while it lives. So anybody can tell a running job from a killed one,
and the watcher, the page and the commands can come and go.
"""

import os
import re
import shutil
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
from cricshot.files import new_folder, read_retrying, write_atomic
from cricshot.hub import CONFIG
from cricshot.models.bundle import find_bundle, free_name, load_bundle, named_models, read_config
from cricshot.models.history import choose, live_model, models_folder, promote
from cricshot.models.memory import PARENT_FILES, remembered_clips
from cricshot.reports.candidate import Report, read_report
from cricshot.reports.publish import BUNDLE_FILES
from cricshot.shots import title
from cricshot.workspace import workspace_folder

State = Literal["running", "interrupted", "held", "promoted", "refused", "cancelled", "failed"]
"""A held job's model has passed, on evidence too weak to promote it unless the user approves."""
_NAME = "tuned-"
_NO_LABELS = "The store has no settled labels yet, so there is nothing to learn."
_COMMANDS: dict[State, str] = {
    "interrupted": "`cricshot-annotate train` goes on with it, and `cancel` ends it.",
    "held": "`cricshot-annotate approve` makes its model live all the same, and `cancel` does not.",
}


class CancelledError(Exception):
    """The user has asked for the job to stop."""


class UnfinishedError(CricShotError):
    """The job cannot go on just now, but has work elsewhere that must not be thrown away."""


class Job(BaseModel):
    """One fine-tuning job: its snapshot, its parent model and how far it has got."""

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
        """The name of the model that it trains."""
        return f"{_NAME}{self.number}"

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "interrupted")

    @property
    def log(self) -> Path:
        return _folder() / f"{self.number}.log"

    @property
    def cancel_request(self) -> Path:
        """The file whose presence asks the worker to stop."""
        return _folder() / f"{self.number}.cancel"

    def report(self) -> Report | None:
        """Read the report on its model, or return None if training has not finished."""
        return read_report(models_folder() / self.model)

    def save(self) -> None:
        write_atomic(_folder() / f"{self.number}.json", self.model_dump_json(indent=1) + "\n")

    def go_live(self) -> tuple[State, str]:
        """Promote its model, if that model's parent is still live. Returns how the job ends."""
        if not promote(self.model, self.parent):
            message = f"It passed against {self.parent}, but another model has gone live since."
            return "refused", message
        report = self.report()
        shots = ", ".join(title(shot).lower() for shot in report.new_shots) if report else ""
        stages = " and ".join(report.changed_stages) if report else ""
        news = f" It has learnt {shots}." * bool(shots) + f" It has a new {stages}." * bool(stages)
        return "promoted", f"{self.model} went live.{news}"

    def summary(self, with_commands: bool = True) -> str:
        if self.state == "running":
            return f"Job {self.number} is running. {self.step}: {self.done:.0%}."
        outcome = {"failed": "failed", "held": "waits for you"}.get(self.state, f"was {self.state}")
        commands = _COMMANDS.get(self.state) if with_commands else None
        return " ".join(filter(None, [f"Job {self.number} {outcome}.", self.message, commands]))


def worker_lock() -> FileLock:
    """Return the lock that a worker holds for as long as it lives."""
    return FileLock(_folder() / "worker.lock")


def read_job(number: int) -> Job:
    return Job.model_validate_json(read_retrying(_folder() / f"{number}.json"))


def all_jobs() -> list[Job]:
    """Return every job, oldest first."""
    with _locked_jobs() as jobs:
        return jobs


def latest_job() -> Job | None:
    return next(reversed(all_jobs()), None)


def new_labels(store: Store) -> int:
    """Count the labels that are new since the latest job, however that ended.

    So the same labels are not tried twice unasked. A label that was lost is not new, so a loss
    never starts a job.
    """
    earlier = load_snapshot(store, job.snapshot) if (job := latest_job()) else None
    return current_snapshot(store).new_since(earlier, store.vocabulary())


def start(store: Store, hub_flavour: str | None = None) -> Job:
    """Start a job on the labels as they stand, or resume one that was interrupted."""
    with _locked_jobs() as jobs:
        last = jobs[-1] if jobs else None
        if last and last.state == "running":
            raise CricShotError(f"Job {last.number} is still running, and one runs at a time.")
        if last and last.state == "interrupted":
            if hub_flavour not in (None, last.hub_flavour):
                raise CricShotError(f"Job {last.number} was interrupted. Cancel it first.")
            return _launch(last)
        snapshot = record_snapshot(store)
        if not snapshot.everything and not last:
            raise CricShotError(_NO_LABELS)
        names = (path.name.removeprefix(_NAME) for path in models_folder().glob(f"{_NAME}*"))
        taken = [0, *(job.number for job in jobs), *(int(n) for n in names if n.isdecimal())]
        number, parent = max(taken) + 1, live_model()
        job = Job(number=number, snapshot=snapshot.id, parent=parent, hub_flavour=hub_flavour)
        return _launch(job)


def cancel(number: int | None = None) -> Job:
    """Stop the latest job, or turn down its held model. `number` is the job that is meant.

    The worker stops at its next step. A killed one is started again to tidy up.
    """
    with _locked_jobs() as jobs:
        job = _latest(jobs, number, ("running", "interrupted", "held"), "is running")
        if job.state == "held":
            job.state, job.message = "cancelled", f"{job.parent} stays live."
            job.save()
            return job
        job.cancel_request.touch()
        return _launch(job) if job.state == "interrupted" else job


def approve(number: int | None = None) -> Job:
    """Make the latest job's held model live. `number` is the job that is meant."""
    with _locked_jobs() as jobs:
        job = _latest(jobs, number, ("held",), "is waiting for approval")
        job.state, job.message = job.go_live()
        if job.state != "promoted":
            raise CricShotError(f"{job.message} Fine-tune again, to build on that one.")
        job.save()
        return job


def use_model(source: str) -> str:
    """Make a model live without the checks of a promotion, and return its name.

    A folder or a Hub model is copied in, under a name of its own.
    """
    if source in named_models():
        read_config(find_bundle(source))
        choose(source)
        return source
    folder = find_bundle(source, PARENT_FILES)
    load_bundle(folder)
    remembered_clips(folder)
    # A loaded bundle's config has the newest format, which the copied weights may not.
    config = read_config(folder)
    name = free_name(re.sub(r"[^\w-]+", "-", config.name).strip("-")[:60] or "model")
    with new_folder(models_folder() / name) as copy:
        for file in BUNDLE_FILES:
            if (folder / file).is_file():
                shutil.copyfile(folder / file, copy / file)
        renamed = config.model_copy(update={"name": name})
        (copy / CONFIG).write_text(renamed.model_dump_json(indent=2) + "\n", encoding="utf-8")
    choose(name)
    return name


def _latest(jobs: list[Job], number: int | None, states: tuple[State, ...], wanted: str) -> Job:
    if not jobs or jobs[-1].state not in states:
        raise CricShotError(f"No job {wanted}.")
    if number not in (None, jobs[-1].number):
        raise CricShotError(f"Job {jobs[-1].number} has started since, so nothing was changed.")
    return jobs[-1]


def follow(job: Job) -> Iterator[Job]:
    """Yield the job's state a few times a second, until it has stopped."""
    while True:
        job = next(other for other in all_jobs() if other.number == job.number)
        yield job
        if job.state != "running":
            return
        time.sleep(0.3)


def _folder() -> Path:
    return workspace_folder("jobs")


@contextmanager
def _locked_jobs() -> Iterator[list[Job]]:
    """Yield the jobs. Meanwhile, nobody else starts one or tries the worker's lock."""
    _folder().mkdir(parents=True, exist_ok=True)
    with FileLock(_folder() / "starting.lock"):
        alive = _worker_is_alive()
        numbers = sorted(int(path.stem) for path in _folder().glob("[0-9]*.json"))
        jobs = list(map(read_job, numbers))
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
