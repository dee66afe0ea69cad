"""Fine-tuning on Hugging Face Jobs, which costs money and so is only ever asked for by name.

The clips, the parent and this very code travel in a private data set repository: the clips
stripped, and their sources and groups under pseudonyms. The job puts its result there, and the
repository is deleted afterwards.
"""

import re
import shutil
import sys
import time
from functools import cached_property
from importlib.metadata import requires
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi, JobInfo, get_token

from annotation.jobs import CancelledError, UnfinishedError
from cricshot.dataset.pseudonyms import Pseudonyms
from cricshot.dataset.snapshot import Snapshot
from cricshot.dataset.store import Store
from cricshot.errors import DataError, DiskFullError, ServiceError, VideoError
from cricshot.files import new_folder
from cricshot.finetuning.candidate import finetune
from cricshot.finetuning.upgrade import has_released_stages
from cricshot.hub import hub_errors, redact_token, upload
from cricshot.models.bundle import SHIPPED
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import PARENT_FILES
from cricshot.progress import Progress, ProgressPrinter, track
from cricshot.reports.candidate import Report, read_report
from cricshot.video.stripping import write_stripped

IMAGE, TIMEOUT = "python:3.11", "2h"
POLL_S = 5
_RESULT, _SNAPSHOT, _PARENT = "result", "snapshot.json", "parent"
_LABEL = "cricshot"
_PACKAGES = ("annotation", "cricshot")
_SOURCE_SUFFIXES = (".py", ".html", ".md", ".sql", ".toml", ".safetensors")
_SETTINGS = dict.fromkeys(
    ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK", "PYTHONUNBUFFERED"), "1"
)
_UNFINISHED = ("SCHEDULING", "RUNNING")
_Files = dict[str, Path | bytes]
"""Files or their content, by their paths in the repository."""
# The repository and the model's name arrive as arguments, and are never part of the script.
_SCRIPT = """\
set -eu
apt-get update -qq && apt-get install -y -qq libgl1 libglib2.0-0
pip install --quiet huggingface_hub
hf download "$1" --repo-type dataset --local-dir work
cd work
pip install --quiet -r requirements.txt
python -m annotation.hub_job "$1" "$2"
"""


class _JobFailedError(ServiceError):
    """The job has ended without a result, so waiting longer is of no use."""


class _SentSnapshot(Snapshot, frozen=True):
    """A snapshot without names, which goes by the id of the one in the store."""

    original: str

    @cached_property
    def id(self) -> str:
        return self.original


class HubJob:
    """One fine-tuning run on Hugging Face Jobs."""

    def __init__(self, tag: str, flavour: str, resumed: bool) -> None:
        """`tag` finds the job again after a restart, so that it is never paid for twice."""
        self._api, self._tag, self._flavour = HfApi(), tag, flavour
        self._may_be_running = resumed

    @cached_property
    def _repository(self) -> str:
        return f"{self._api.whoami()['name']}/cricshot-job-{self._tag}"

    def finetune(
        self, parent: Path, snapshot: Snapshot, media: Path, out: Path, progress: Progress
    ) -> Report:
        """Start or rejoin the run, wait for it, and write its model to `out`.

        Raises `UnfinishedError` if the Hub or the disk fails while paid work may be there.
        """
        try:
            with hub_errors("The job could not be started"):
                job = self._find()
                self._may_be_running = job is not None
                if job is None:
                    with TemporaryDirectory() as scratch:
                        clips = _anonymised_clips(snapshot, media, Path(scratch), progress)
                        progress("Uploading the clips", 0)
                        self._upload(parent, clips)
                    progress("Starting the job", 0)
                    job, self._may_be_running = self._start(out.name), True
            print(f"The job is at {job.url}")
            self._wait(job, progress)
            with hub_errors("The job's result could not be fetched"):
                report = self._fetch(out)
        except (CancelledError, DataError, DiskFullError, ServiceError) as error:
            if self._may_be_running and not isinstance(error, CancelledError | _JobFailedError):
                raise UnfinishedError(
                    f"{error} Look for cricshot-job-{self._tag} there."
                ) from error
            self._clean_up()
            raise
        self._clean_up()
        return report

    def _find(self) -> JobInfo | None:
        return next(iter(self._api.list_jobs(labels={_LABEL: self._tag})), None)

    def _upload(self, parent: Path, clips: _Files) -> None:
        root = Path(__file__).parents[1]
        code = (p.relative_to(root) for name in _PACKAGES for p in (root / name).rglob("*"))
        sources = (p for p in code if p.suffix in _SOURCE_SUFFIXES and "weights" not in p.parts)
        files: _Files = {
            **{path.as_posix(): root / path for path in sources},
            **{f"{_PARENT}/{n}": parent / n for n in PARENT_FILES if (parent / n).exists()},
            **clips,
            "requirements.txt": _requirements().encode(),
        }
        if has_released_stages(parent):
            shipped = (f"{DEFAULT_MODEL}/{name}" for name in PARENT_FILES)
            files |= {f"weights/{name}": SHIPPED / name for name in shipped}
        self._api.create_repo(self._repository, repo_type="dataset", private=True, exist_ok=True)
        if not self._api.dataset_info(self._repository).private:
            raise ServiceError(f"{self._repository} is public, so no clip was uploaded to it.")
        upload(self._api, self._repository, files, repo_type="dataset")

    def _start(self, model: str) -> JobInfo:
        return self._api.run_job(
            image=IMAGE,
            command=["bash", "-c", _SCRIPT, "cricshot", self._repository, model],
            env=_SETTINGS,
            secrets={"HF_TOKEN": get_token()},
            flavor=self._flavour,
            timeout=TIMEOUT,
            labels={_LABEL: self._tag},
        )

    def _wait(self, job: JobInfo, progress: Progress) -> None:
        """An outage does not end the wait, since the job goes on without us."""
        shown, status = 0, job.status
        while True:
            progress(f"On Hugging Face Jobs ({self._flavour})", 0)
            try:
                with hub_errors("The job could not be looked at"):
                    status = self._api.inspect_job(job_id=job.id).status
                    lines = list(self._api.fetch_job_logs(job_id=job.id))
                for line in lines[shown:]:
                    print(redact_token(line, get_token()))
                shown = max(shown, len(lines))
            except ServiceError as error:
                print(error)
            if status.stage == "COMPLETED":
                return
            if status.stage not in _UNFINISHED:
                ending = f"The job ended as {status.stage} ({status.message})."
                raise _JobFailedError(redact_token(ending, get_token()))
            time.sleep(POLL_S)

    def _fetch(self, out: Path) -> Report:
        with TemporaryDirectory() as scratch, new_folder(out) as folder:
            self._api.snapshot_download(
                self._repository,
                repo_type="dataset",
                allow_patterns=f"{_RESULT}/*",
                local_dir=scratch,
            )
            for path in Path(scratch, _RESULT).glob("*"):
                shutil.copy(path, folder)
            if not (report := read_report(folder)):
                raise _JobFailedError("The job finished, but left no result.")
        return report

    def _clean_up(self) -> None:
        """Stop paying and take the clips off the Hub."""
        try:
            with hub_errors(f"Check that cricshot-job-{self._tag} is gone from the Hub"):
                if (job := self._find()) and job.status.stage in _UNFINISHED:
                    self._api.cancel_job(job_id=job.id)
                self._api.delete_repo(self._repository, repo_type="dataset", missing_ok=True)
        except ServiceError as error:
            print(error)


def _requirements() -> str:
    """List the packages of CricShot and of its train extra, with any markers of platform."""
    lines = [re.sub(r"(;| and) extra == .train.$", "", line) for line in requires("cricshot") or ()]
    return "\n".join(line for line in lines if "extra ==" not in line)


def _anonymised_clips(snapshot: Snapshot, media: Path, scratch: Path, progress: Progress) -> _Files:
    """Return each clip's pictures, and the snapshot that lists them without names."""
    files: _Files = {}
    # A snapshot that was recorded in a store of version 1 holds real names.
    names, entries = Pseudonyms(Store(media)), {}
    for entry in track(snapshot.everything, "Stripping the clips", progress):
        try:
            copy = write_stripped(media / entry.file, scratch / entry.clip)
        except VideoError as error:
            raise DataError(f"{entry.clip[:10]}: {error} Import it again, or remove it.") from error
        # The Hub allows 10,000 files in a folder.
        file = f"media/{entry.clip[:2]}/{copy.name}"
        source, group, files[file] = names.of(entry.source), names.of(entry.group), copy
        entries[entry.clip] = entry.replace(file=file, source=source, group=group)
    shots, no_shots = (
        tuple(entries[entry.clip] for entry in part)
        for part in (snapshot.entries, snapshot.no_shots)
    )
    sent = _SentSnapshot(
        store=snapshot.store, entries=shots, no_shots=no_shots, original=snapshot.id
    )
    return files | {_SNAPSHOT: sent.model_dump_json().encode()}


def _work_on_the_hub(repository: str, model: str) -> None:
    snapshot, out = _SentSnapshot.model_validate_json(Path(_SNAPSHOT).read_bytes()), Path(model)
    finetune(Path(_PARENT), snapshot, Path.cwd(), out, ProgressPrinter())
    with hub_errors("The result could not be uploaded"):
        results = {f"{_RESULT}/{path.name}": path for path in out.iterdir()}
        upload(HfApi(), repository, results, repo_type="dataset")


if __name__ == "__main__":
    _work_on_the_hub(*sys.argv[1:])
