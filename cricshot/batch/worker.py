"""A worker: a loaded model that does the heavy steps of a job, in this process or in another.

Jobs themselves run in the command's process. So only the command writes anything that lasts, and no
database is ever opened over a network.

This module imports no numerical library, since a new process imports it before its threads are set.
"""

import os
import socket
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from cricshot.errors import ArgumentError, CricShotError, ModelError, VideoError
from cricshot.files import content_id, digest, disk_full_errors, source_digest
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.shots import find_shot, spelling_key
from cricshot.wording import printable

if TYPE_CHECKING:
    from cricshot.models.bundle import ModelSource
    from cricshot.models.registry import Classifier

Result = TypeVar("Result")
_MODEL_FILES = (CONFIG, WEIGHTS)


@dataclass(frozen=True)
class ModelInfo:
    """What a job needs to know of a model that another process may hold."""

    name: str
    labels: tuple[str, ...]
    fingerprint: str
    """A digest of all that decides an answer, except the video."""
    scan_id: str = ""
    """The model as a shot list records it. Empty if it finds no stroke, and so cannot scan."""
    why_no_scan: str = ""

    def find_label(self, text: str) -> str:
        """Return one of the model's labels, or a shot of the taxonomy, however it is spelt."""
        own, known = {spelling_key(label): label for label in self.labels}, find_shot(text)
        if name := own.get(spelling_key(text)) or (known and known.name):
            return name
        labels = ", ".join(self.labels)
        raise ArgumentError(printable(f"{text!r} is not a shot. The model knows: {labels}."))


@dataclass(frozen=True)
class LocalWorker:
    """A worker whose model is in this process."""

    classifier: "Classifier"
    model: ModelInfo

    @classmethod
    def load(cls, source: "ModelSource | None") -> Self:
        """Load a model by its name, folder or Hub id. None stands for the live one."""
        from cricshot.models.registry import find_model, load_model
        from cricshot.pipeline import stroke_finder

        classifier = load_model(folder := find_model(source))
        try:
            scan_id, why_no_scan = stroke_finder(classifier).id, ""
        except ModelError as error:
            scan_id, why_no_scan = "", str(error)
        fingerprint = _fingerprint(folder, scan_id)
        model = ModelInfo(classifier.name, classifier.labels, fingerprint, scan_id, why_no_scan)
        return cls(classifier, model)

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with _as_one_files_error():
            return work(self.classifier, *arguments)

    def stream(self, work: Callable[..., Iterator[Result]], *arguments: Any) -> Generator[Result]:
        with _as_one_files_error():
            yield from work(self.classifier, *arguments)


def _fingerprint(bundle: Path, scan_id: str) -> str:
    """Digest the bundle, the pose model, the kind of device and every file of this package.

    The bundle or the package names the backbone's revision. `scan_id` says if pose is available.
    """
    from cricshot.runtime.device import best_device
    from cricshot.vision.pose import MODEL_SHA256

    try:
        pose = content_id(Path(os.environ["CRICSHOT_POSE_MODEL"]).expanduser())
    except (KeyError, OSError):
        pose = MODEL_SHA256
    files = (content_id(bundle / name) for name in _MODEL_FILES)
    return digest(*files, source_digest(), pose, scan_id, best_device().partition(":")[0])


@contextmanager
def _as_one_files_error() -> Iterator[None]:
    """Whatever one odd file sets off in a library, the other files are still wanted."""
    try:
        with disk_full_errors():
            yield
    except CricShotError:
        raise
    except Exception as error:
        cause = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])
        raise CricShotError(f"The file could not be worked on ({printable(cause)}).") from error


@dataclass(frozen=True)
class PackedModel:
    """A bundle's content, for workers that share no disk with the command.

    It is read once, so a worker that starts late has it though another model has gone live.
    """

    folder: Path
    files: Mapping[str, bytes]

    @classmethod
    def read(cls, source: "ModelSource | None") -> Self:
        from cricshot.models.registry import find_model

        folder = find_model(source)
        try:
            return cls(folder, {name: (folder / name).read_bytes() for name in _MODEL_FILES})
        except OSError as error:
            raise ModelError(f"{error.filename} is missing or damaged.") from error

    def load(self) -> LocalWorker:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            for name, content in self.files.items():
                Path(scratch, name).write_bytes(content)
            try:
                return LocalWorker.load(Path(scratch))
            except ModelError as error:
                raise ModelError(str(error).replace(scratch, str(self.folder))) from None


class Process(Protocol):
    """Another process, on this machine or on a cluster, that keeps its state between calls."""

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result: ...

    def stop(self) -> None:
        """End the process at once. A call in progress, on any thread, then raises."""


class WorkerLostError(Exception):
    """A worker's process has died. It is no `CricShotError`, which a job takes for its file's."""


class RemoteWorker:
    """A worker whose model is in another process."""

    def __init__(self, process: Process, load: Callable[[], LocalWorker]) -> None:
        """Wait until the process has called `load`."""
        self._process = process
        self.host, self.model = self._call(_load, load)

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        result: Result = self._call(_run, work, *arguments)
        return result

    def stream(self, work: Callable[..., Iterator[Result]], *arguments: Any) -> Generator[Result]:
        """Ask for one result at a time, so that the worker stops when its reader does."""
        self._call(_start_stream, work, *arguments)
        while results := self._call(_next_of_stream):
            yield results[0]

    def ping(self) -> None:
        """Raise `WorkerLostError` if the process has died."""
        self._call(os.getpid)

    def _call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return self._process.call(function, *arguments)
        except CricShotError:
            raise
        except Exception as error:
            raise WorkerLostError(str(error).strip().rpartition("\n")[2]) from error


Worker = LocalWorker | RemoteWorker
"""`run` and `stream` call a module-level function with the model, and then the arguments."""

_remote = SimpleNamespace()
"""In a `Process`: its `LocalWorker`, and the stream that is being read."""


def _load(load: Callable[[], LocalWorker]) -> tuple[str, ModelInfo]:
    _remote.worker = load()
    return socket.gethostname(), _remote.worker.model


def _run(work: Callable[..., Any], *arguments: Any) -> Any:
    return _remote.worker.run(work, *arguments)


def _start_stream(work: Callable[..., Any], *arguments: Any) -> None:
    _remote.stream = _remote.worker.stream(work, *arguments)


def _next_of_stream() -> tuple[Any, ...]:
    return next(zip(_remote.stream), ())


@dataclass(frozen=True)
class SharedFile:
    """A file as the command sees it, for a worker that may be on another machine."""

    path: Path
    size: int | None

    @classmethod
    def of(cls, path: str | Path) -> Self:
        return cls(Path(path).absolute(), _size(path))

    def here(self) -> Path:
        """Return the path, if this machine has the same file there."""
        if self.size is not None and (size := _size(self.path)) != self.size:
            fault = "is not there" if size is None else "has changed, or is another file"
            raise VideoError(
                f"For the worker on {socket.gethostname()}, the file {fault}. Every worker needs "
                "the same videos at the same path."
            )
        return self.path


def _size(path: str | Path) -> int | None:
    """Return None for all but a regular file. The reader then names the cause."""
    try:
        return os.path.getsize(path) if os.path.isfile(path) else None  # noqa: PTH113, PTH202
    except OSError:
        return None
