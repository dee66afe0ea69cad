"""One job of a `JobQueue`: its threads, which can be paused, and its claim on memory."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from enum import IntEnum
from typing import TypeVar

from cricshot.errors import CricShotError
from cricshot.runtime.threads import PausablePool
from cricshot.web.serving.fair_share import Sender
from cricshot.web.serving.settings import MEDIUM_CLIP_S, SHORT_CLIP_S

T = TypeVar("T")
BUSY = "The server is busy: its queue is full. Try again in a minute."
CURRENT_JOB: ContextVar["Job | None"] = ContextVar("job", default=None)


class BusyError(CricShotError):
    """The queue is full."""


class Size(IntEnum):
    """The class of a job's clip. A queue opens one medium and one long clip at a time."""

    SHORT, MEDIUM, LONG = range(3)

    @classmethod
    def of(cls, seconds: float) -> "Size":
        return cls((seconds > SHORT_CLIP_S) + (seconds > MEDIUM_CLIP_S))


class Worker:
    """The thread on which a job's steps run, and the pool on which its frames do."""

    def __init__(self, name: str) -> None:
        self.pool = PausablePool()
        self.thread = ThreadPoolExecutor(1, f"cricshot-{name}", self.pool.adopt_thread)

    def close(self) -> None:
        self.thread.shutdown(wait=False)
        self.pool.shutdown(wait=False)


class Job:
    """A place in a queue. `on_change` is called on the event loop when it has to wait again."""

    def __init__(self, sender: Sender, on_change: Callable[[], None]) -> None:
        self.sender, self.size = sender, Size.SHORT
        self.worker: Worker | None = None
        self.is_active = False
        """Whether it is running or paused, and not waiting to start or to open its clip."""
        self.is_dropped = False
        self.called = asyncio.get_running_loop().create_future()
        """Done once it has been started, or turned away."""
        self.resources = ExitStack()
        """What is closed on its thread, after its last step."""
        self._on_change, self._admitted = on_change, threading.Event()

    async def work(self, step: Callable[[], T]) -> T:
        """Run a step once the job has started. The context tells Gradio whose event it is."""
        await asyncio.shield(self.called)
        if self.is_dropped or not self.worker:
            raise BusyError(BUSY)
        (context := copy_context()).run(CURRENT_JOB.set, self)
        return await asyncio.wrap_future(self.worker.thread.submit(context.run, step))

    def claim(self, size: Size) -> None:
        """Wait, on the job's thread, until it may hold a clip of this size."""
        if size > self.size:
            self._admitted.clear()
            if not self.is_dropped:
                self.called.get_loop().call_soon_threadsafe(self._wait_again, size)
                self._admitted.wait()
            if self.is_dropped:
                raise BusyError(BUSY)

    def admit(self) -> None:
        self.is_active = True
        self._admitted.set()
        self.call()

    def call(self) -> None:
        if not self.called.done():
            self.called.set_result(None)

    def drop(self) -> None:
        """Give it no further step or clip. A step that is under way goes on. For any thread."""
        self.is_dropped = True
        self._admitted.set()

    def _wait_again(self, size: Size) -> None:
        self.size, self.is_active = size, False
        self._on_change()
