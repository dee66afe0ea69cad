"""Who does the work. A job runs in the command's process, and hands its heavy steps to a worker.

So only the command writes anything that lasts, and no database is ever opened over a network.
"""

import os
import socket
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from cricshot.errors import CricShotError, VideoError
from cricshot.files import naming_a_full_disk
from cricshot.wording import printable

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class ModelFacts:
    name: str
    labels: tuple[str, ...]
    fingerprint: str
    """Of all that decides an answer, but the video."""
    scan_id: str | None = None
    """As a shot list records it. None for a model that finds no stroke."""
    why_no_scan: str = ""


class Worker(Protocol):
    """Calls a module's function with the loaded model, and then the arguments."""

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result: ...

    def stream(
        self, work: Callable[..., Iterator[Result]], *arguments: Any
    ) -> Generator[Result]: ...


class Crew(Protocol):
    @property
    def facts(self) -> ModelFacts: ...

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        """In the items' order. Each worker gets at most `ahead` items past the one awaited."""


@dataclass(frozen=True)
class Alone:
    """This process, as a worker and as a crew of one."""

    model: object
    facts: ModelFacts

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with _as_one_files_fault():
            return work(self.model, *arguments)

    def stream(self, work: Callable[..., Iterator[Result]], *arguments: Any) -> Generator[Result]:
        with _as_one_files_fault():
            yield from work(self.model, *arguments)

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        for item in items:
            try:
                result: Result | CricShotError = job(self, item)
            except CricShotError as error:
                # Its traceback would hold on to the decoded frames.
                result = error.with_traceback(None)
            yield result


@contextmanager
def _as_one_files_fault() -> Iterator[None]:
    """Whatever one odd file sets off in a library, the other files are still wanted."""
    try:
        with naming_a_full_disk():
            yield
    except CricShotError:
        raise
    except Exception as error:
        cause = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])
        raise CricShotError(f"The file could not be worked on ({printable(cause)}).") from error


@dataclass(frozen=True)
class SharedFile:
    """A file as the command sees it, for a worker that may be on another machine."""

    path: Path
    size: int | None

    @classmethod
    def of(cls, path: str | Path) -> Self:
        return cls(Path(path).absolute(), _size(path))

    def here(self) -> Path:
        if self.size is not None and (size := _size(self.path)) != self.size:
            fault = "is not there" if size is None else "has changed, or is another file"
            raise VideoError(
                f"For the worker on {socket.gethostname()}, the file {fault}. Every worker needs "
                "the same videos at the same path."
            )
        return self.path


def _size(path: str | Path) -> int | None:
    """None for all but a regular file; the reader then names the cause."""
    try:
        return os.path.getsize(path) if os.path.isfile(path) else None  # noqa: PTH113, PTH202
    except OSError:
        return None
