"""Runs a job for each of many items: in this process, on a pool of processes, or on Ray."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from queue import PriorityQueue
from typing import Any, Protocol, Self, TypeVar

from cricshot.batch.worker import (
    LocalWorker,
    ModelInfo,
    PackedModel,
    Process,
    RemoteWorker,
    Result,
    Worker,
    WorkerLostError,
)
from cricshot.errors import CricShotError, ServiceError, VideoError
from cricshot.extras import require
from cricshot.runtime.device import gpu_count
from cricshot.runtime.threads import thread_count

Item = TypeVar("Item")
Launcher = Callable[[], Process]
"""Starts the process for one place in a pool, and starts another each time that it dies."""

ATTEMPTS = 2
"""A worker may die through no fault of its file, as when its machine is taken away."""


class Executor(Protocol):
    """Calls jobs in this process, and lends each a `Worker` for its heavy steps."""

    @property
    def model(self) -> ModelInfo: ...

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        """Yield results in the items' order, with at most `ahead` waiting for each worker."""


@contextmanager
def make_executor(
    model: str | None, workers: int | None = None, ray_address: str | None = None
) -> Iterator[Executor]:
    """Use this process, or `workers` new ones, or a running Ray cluster."""
    if not (workers or ray_address):
        yield SerialExecutor(LocalWorker.load(model))
        return
    places: AbstractContextManager[Sequence[Launcher]]
    if ray_address:
        require("ray", "--ray")
        from cricshot.batch.cluster import ray_processes

        places = ray_processes(ray_address, workers)
    else:
        places = local_processes(workers or 1)
    load = PackedModel.read(model).load
    with places as launchers, _sigterm_as_interrupt(), PoolExecutor(load, launchers) as executor:
        yield executor


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Clean up on SIGTERM as on Ctrl-C. Ray's own handler would print a stack trace."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@dataclass(frozen=True)
class SerialExecutor:
    """Does one job after another, with the model in this process."""

    worker: LocalWorker

    @property
    def model(self) -> ModelInfo:
        return self.worker.model

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        return (_outcome(job, item, self.worker) for item in items)


def _outcome(
    job: Callable[[Worker, Item], Result], item: Item, worker: Worker
) -> Result | CricShotError:
    try:
        return job(worker, item)
    except CricShotError as error:
        # Its traceback would hold on to the decoded frames.
        return error.with_traceback(None)


@dataclass(order=True)
class _Task:
    """One item's job. The lowest number goes first, so a task that is put back is the next."""

    number: int
    job: Callable[[Worker], Any] | None = field(default=None, compare=False)
    """None tells a thread to end."""
    result: Future[Any] = field(default_factory=Future, compare=False)
    deaths: int = field(default=0, compare=False)


class PoolExecutor:
    """Shares jobs among remote workers, with a thread for each, and replaces a worker that dies.

    A worker gets no job until it has loaded, so one that waits for room holds nothing up.
    """

    def __init__(self, load: Callable[[], LocalWorker], launchers: Sequence[Launcher]) -> None:
        self._load = load
        self._threads = [threading.Thread(target=self._serve, args=[each]) for each in launchers]
        self._tasks: PriorityQueue[_Task] = PriorityQueue()
        self._processes: list[Process] = []
        self._first_worker: Future[RemoteWorker] = Future()
        self._ending: Future[Exception] = Future()
        """Gets whatever has ended the whole run."""
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end(ServiceError("The run was stopped."))
        for thread in self._threads:
            thread.join()

    @property
    def model(self) -> ModelInfo:
        """Wait for the first worker, and describe its model."""
        return self._await(self._first_worker).model

    def map(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result | CricShotError]:
        waiting: deque[Future[Result | CricShotError]] = deque()
        for number, item in enumerate(items):
            self._tasks.put(task := _Task(number, partial(_outcome, job, item)))
            waiting.append(task.result)
            if len(waiting) > ahead * len(self._threads):
                yield self._await(waiting.popleft())
        while waiting:
            yield self._await(waiting.popleft())

    def _await(self, future: Future[Result]) -> Result:
        either: list[Future[Any]] = [future, self._ending]
        wait(either, return_when=FIRST_COMPLETED)
        if self._ending.done():
            raise self._ending.result()
        return future.result()

    def _serve(self, launch: Launcher) -> None:
        try:
            while True:
                process, worker = self._start(launch)
                with suppress(WorkerLostError):
                    while (task := self._tasks.get()).job:
                        self._attempt(task, task.job, worker)
                    return
                process.stop()
        except Exception as error:
            self._end(error)

    def _start(self, launch: Launcher, attempts: int = ATTEMPTS) -> tuple[Process, RemoteWorker]:
        with self._lock:
            if self._ending.done():
                raise self._ending.result()
            self._processes.append(process := launch())
        try:
            worker = RemoteWorker(process, self._load)
        except WorkerLostError as error:
            process.stop()
            if attempts > 1:
                return self._start(launch, attempts - 1)
            advice = "Each needs this CricShot installed, and about 1.5 GB of memory."
            raise ServiceError(f"A worker could not start ({error}). {advice}") from error
        with self._lock:
            if not self._first_worker.done():
                self._first_worker.set_result(worker)
        if worker.model != (first := self._first_worker.result()).model:
            raise ServiceError(
                f"The workers on {first.host} and {worker.host} would answer differently. Give "
                "both the same CricShot, pose model and kind of device."
            )
        return process, worker

    def _attempt(self, task: _Task, job: Callable[[Worker], Any], worker: RemoteWorker) -> None:
        try:
            # A worker that died while it was idle does not count against the next file.
            worker.ping()
            task.deaths += 1
            task.result.set_result(job(worker))
        except WorkerLostError:
            if task.deaths < ATTEMPTS:
                self._tasks.put(task)
            else:
                cause = "The file ended its worker twice, by a crash or for lack of memory."
                task.result.set_result(VideoError(cause))
            raise

    def _end(self, cause: Exception) -> None:
        with self._lock:
            if self._ending.done():
                return
            self._ending.set_result(cause)
        for _ in self._threads:
            self._tasks.put(_Task(-1))
        for process in self._processes:
            process.stop()


@contextmanager
def local_processes(count: int) -> Iterator[list[Launcher]]:
    """Share this machine's cores and GPUs among `count` processes."""
    threads, gpus = max(1, thread_count() // count), gpu_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = (visible.split(",") if visible else [*map(str, range(gpus))])[:gpus] or [""]
    # What a killed worker leaves in its temporary folder goes with this one.
    with tempfile.TemporaryDirectory(prefix="cricshot-", ignore_cleanup_errors=True) as scratch:
        shared = {"OMP_NUM_THREADS": str(threads), "TMPDIR": scratch}
        yield [
            partial(_LocalProcess, shared | {"CUDA_VISIBLE_DEVICES": cards[i % len(cards)]})
            for i in range(count)
        ]


class _LocalProcess:
    """A process pool of one, since a death breaks a whole pool and does not say whose it was."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        spawn = multiprocessing.get_context("spawn")
        lifeline, self._lifeline = spawn.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(1, spawn, _prepare_process, (environment, lifeline))
        self._stopping = threading.Lock()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._pool.submit(function, *arguments).result()

    def stop(self) -> None:
        with self._stopping:
            self._lifeline.close()
            self._pool.shutdown()


def _prepare_process(environment: Mapping[str, str], lifeline: Connection) -> None:
    """Leave Ctrl-C to the command, and end when it closes the lifeline or is itself killed."""
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_the_command() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=end_with_the_command, daemon=True).start()
