"""Workers on Ray. Each loads the model once, and one that dies is replaced."""

import os
import socket
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError

from cricshot.archive.cluster import Seat
from cricshot.archive.crew import Alone, Item, ModelFacts, Result, Worker
from cricshot.errors import CricShotError, ServiceError, VideoError

ATTEMPTS = 2
"""A worker may die through no fault of its file, as when its machine is taken away."""
KILLS_WORKERS = "The file ended its worker twice, by a crash or for lack of memory."


class _Actor:
    def load(self, load: Callable[[int], Alone], threads: int) -> tuple[str, ModelFacts]:
        if not ray.get_gpu_ids():
            # The machine's GPUs, if it has any, are reserved by others.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._worker = load(threads)
        return socket.gethostname(), self._worker.facts

    def run(self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        return self._worker.run(work, *arguments)

    def stream(
        self, work: Callable[..., Iterator[Result]], arguments: tuple[Any, ...]
    ) -> Iterator[Result]:
        yield from self._worker.stream(work, *arguments)


class _LostError(Exception):
    """Not a `CricShotError`, which a job may take for its file's fault."""


@contextmanager
def _remotely() -> Iterator[None]:
    try:
        yield
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, CricShotError):
            raise cause from None
        raise _LostError(str(cause).strip().rpartition("\n")[2]) from error


class _Remote:
    def __init__(self, seat: Seat) -> None:
        self.seat, self.lost = seat, False
        actor: Any = ray.remote(num_cpus=seat.threads, num_gpus=seat.gpus)(_Actor)
        self.actor = actor.remote()

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with _remotely():
            result: Result = ray.get(self.actor.run.remote(work, arguments))
        return result

    def stream(self, work: Callable[..., Iterator[Result]], *arguments: Any) -> Generator[Result]:
        results = self.actor.stream.remote(work, arguments)
        try:
            with _remotely():
                yield from map(ray.get, results)
        except GeneratorExit:
            # It would go on to the end of its video, with the next file waiting behind it.
            self.dismiss()
            raise

    def dismiss(self) -> None:
        self.lost = True
        ray.kill(self.actor)


class RayCrew:
    """A thread for each worker runs the jobs. `load` is called on a worker, with its threads."""

    def __init__(self, load: Callable[[int], Alone], seats: Sequence[Seat]) -> None:
        self._load, self._seats = ray.put(load), seats
        self._jobs, self._hiring = ThreadPoolExecutor(len(seats)), ThreadPoolExecutor(len(seats))
        self._changed = threading.Condition()
        self._hired: list[_Remote] = []
        self._idle: deque[_Remote] = deque()
        self._first: tuple[str, ModelFacts] | None = None
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        for seat in self._seats:
            self._hire(seat)
        return self

    def __exit__(self, *_: object) -> None:
        self._fail(ServiceError("The run was stopped."))
        for worker in self._hired:
            worker.dismiss()
        # No thread may be inside Ray when it shuts down.
        self._jobs.shutdown(cancel_futures=True)
        self._hiring.shutdown(cancel_futures=True)

    @property
    def facts(self) -> ModelFacts:
        """Waits for the first worker."""
        with self._once(lambda: self._first):
            assert self._first
            return self._first[1]

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        waiting: deque[Future[Result | CricShotError]] = deque()
        for item in items:
            waiting.append(self._jobs.submit(self._attempt, job, item))
            if len(waiting) > ahead * len(self._seats):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _attempt(self, job: Callable[[Worker, Item], Result], item: Item) -> Result | CricShotError:
        for _ in range(ATTEMPTS):
            worker = self._take()
            try:
                return job(worker, item)
            except CricShotError as error:
                return error
            except _LostError:
                worker.dismiss()
            finally:
                self._release(worker)
        return VideoError(KILLS_WORKERS)

    def _take(self) -> _Remote:
        """A worker that died while it was idle does not count against the next file."""
        while True:
            with self._once(lambda: self._idle):
                worker = self._idle.popleft()
            try:
                worker.run(_is_there)
            except _LostError:
                self._hire(worker.seat)
            else:
                return worker

    def _release(self, worker: _Remote) -> None:
        with self._changed:
            if worker.lost:
                self._hire(worker.seat)
            else:
                self._idle.append(worker)
                self._changed.notify_all()

    def _hire(self, seat: Seat, attempts: int = ATTEMPTS) -> None:
        """It gets no file until it has loaded, so one that waits for room holds nothing up."""
        with self._changed:
            if not self._failure:
                self._hired.append(_Remote(seat))
                self._hiring.submit(self._admit, self._hired[-1], attempts)

    def _admit(self, worker: _Remote, attempts: int) -> None:
        try:
            with _remotely():
                host, facts = ray.get(worker.actor.load.remote(self._load, worker.seat.threads))
            with self._changed:
                self._first = first_host, first = self._first or (host, facts)
            if facts != first:
                raise ServiceError(
                    f"The workers on {first_host} and {host} would answer differently. Give both "
                    "the same CricShot, backbone, pose model and kind of device."
                )
            self._release(worker)
        except _LostError as error:
            worker.dismiss()
            if attempts > 1:
                self._hire(worker.seat, attempts - 1)
            else:
                advice = "Each needs this CricShot installed, and about 1.5 GB of memory."
                self._fail(ServiceError(f"A worker could not start ({error}). {advice}"))
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    @contextmanager
    def _once(self, is_so: Callable[[], object]) -> Iterator[None]:
        """Raises what has stopped the whole run, if something has."""
        with self._changed:
            self._changed.wait_for(lambda: self._failure or is_so())
            if self._failure:
                raise self._failure
            yield


def _is_there(model: object) -> None:
    """Only a living worker returns from this."""
