"""A queue of bounded length for slow work, which is done one job at a time.

Gradio's own bound is on all events together, so a crowd would stop pages from loading.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import takewhile
from typing import TypeVar

from cricshot.errors import CricShotError

T = TypeVar("T")
BUSY = "The server is busy: its queue is full. Try again in a minute."


class BusyError(CricShotError):
    """The queue is full."""


class Line:
    """To be used from the server's event loop, so waiting holds no thread."""

    def __init__(self, name: str, places: int) -> None:
        self.name, self._places = name, places
        self._turns: dict[asyncio.Event, object] = {}
        """Each place in order of arrival, and whose it is."""
        # Each thread that runs a model grows a heap and a team of helper threads of its own.
        self._worker = ThreadPoolExecutor(1, f"cricshot-{name}")

    def join(self, visitor: object = None) -> asyncio.Event:
        """Returns what is set at the caller's turn. The place is given up when its task ends.

        That holds however the task ends, where a generator's `finally` waits for the collector.
        """
        if len(self._turns) >= self._places:
            raise BusyError(BUSY)
        turn, task = asyncio.Event(), asyncio.current_task()
        assert task
        task.add_done_callback(lambda _: self.leave(turn))
        self._turns[turn] = visitor
        next(iter(self._turns)).set()
        return turn

    def leave(self, turn: asyncio.Event) -> None:
        self._turns.pop(turn, None)
        if self._turns:
            next(iter(self._turns)).set()

    def ahead_of(self, turn: asyncio.Event) -> int:
        """How many jobs of other visitors come before this one."""
        earlier = takewhile(lambda other: other is not turn, self._turns)
        return sum(self._turns[other] != self._turns[turn] for other in earlier)

    def work(self, step: Callable[[], T]) -> asyncio.Future[T]:
        """On the queue's thread. The context tells Gradio whose event it is."""
        return asyncio.wrap_future(self._worker.submit(copy_context().run, step))

    async def run(self, job: Callable[[], T]) -> T:
        """Waits for a turn, and does the job. Raises `BusyError` at once if there is no place."""
        turn = self.join()
        try:
            await turn.wait()
            return await self.work(job)
        finally:
            self.leave(turn)
