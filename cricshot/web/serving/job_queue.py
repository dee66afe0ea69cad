"""Bounded queues for slow work, which tell each waiting visitor their place.

Gradio's own bound is on all events together, so a crowd would stop pages from loading.
"""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Callable, Collection, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import wraps
from itertools import count, takewhile
from typing import Any, TypeVar

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.web.serving import gradio_internals
from cricshot.web.serving.page import LATEST, PAGE, Updates, Values, showing_errors
from cricshot.web.serving.settings import CLIP_PLACES, EXPORT_PLACES, SCAN_PLACES
from cricshot.web.serving.storage import temp_storage

T = TypeVar("T")
BUSY = "The server is busy: its queue is full. Try again in a minute."


class BusyError(CricShotError):
    """The queue is full."""


class JobQueue:
    """Runs one job at a time, in order. Use it on the event loop, so waiting holds no thread."""

    def __init__(self, name: str, places: int) -> None:
        self.name, self._places = name, places
        self._waiting: dict[asyncio.Event, object] = {}
        """Each place in order of arrival, and whose it is."""
        # Each thread that runs a model grows a heap and a team of helper threads of its own.
        self._worker = ThreadPoolExecutor(1, f"cricshot-{name}")

    def join(self, visitor: object = None) -> asyncio.Event:
        """Take a place, and return the event that is set when its turn comes.

        It is given up however the task ends, where a generator's `finally` waits for the collector.
        """
        if len(self._waiting) >= self._places:
            raise BusyError(BUSY)
        turn, task = asyncio.Event(), asyncio.current_task()
        assert task
        task.add_done_callback(lambda _: self.leave(turn))
        self._waiting[turn] = visitor
        next(iter(self._waiting)).set()
        return turn

    def leave(self, turn: asyncio.Event) -> None:
        self._waiting.pop(turn, None)
        if self._waiting:
            next(iter(self._waiting)).set()

    def ahead_of(self, turn: asyncio.Event) -> int:
        """How many jobs of other visitors come before this one."""
        earlier = takewhile(lambda other: other is not turn, self._waiting)
        return sum(self._waiting[other] != self._waiting[turn] for other in earlier)

    def work(self, step: Callable[[], T]) -> asyncio.Future[T]:
        """Run a step on the queue's thread. The context tells Gradio whose event it is."""
        return asyncio.wrap_future(self._worker.submit(copy_context().run, step))

    async def run(self, job: Callable[[], T]) -> T:
        """Wait for a turn, and do the job. Raises `BusyError` at once if there is no place."""
        turn = self.join()
        try:
            await turn.wait()
            return await self.work(job)
        finally:
            self.leave(turn)


UNLIMITED: dict[str, Any] = {"concurrency_limit": None, "show_progress": "hidden"}
"""For an event that waits in a `JobQueue`, and so must not wait in Gradio's queue first."""
SUPERSEDED = (
    "That was not done, as you have opened another video or model since asking. Ask again, or "
    "reload the page."
)
_LEAST_FREE_BYTES = 2**20
_NOTICE_INTERVAL_S = 1.0
"""Each word to a visitor costs the server time, and a shorter wait is not worth one."""
_REMIND_EVERY = 5
"""Gradio finds out that a visitor has left only when they are told something."""
_NEAR = 5
"""Those this near the front hear of every move, and the rest only with a reminder."""
_SCRIPT = """
// A Space stretches its frame to the whole page, whose foot is then out of sight.
element.closest("#queue-notice").classList.toggle("framed", window.self !== window.top);
element.addEventListener("click", ({ target }) => {
  if (target.matches("button")) props.value = "";
});"""


class Scheduler:
    """A page's queues, and its notice of a visitor's place. Make it inside the page."""

    def __init__(self, private: bool) -> None:
        self._private = private
        self.clips = JobQueue("clips", CLIP_PLACES)
        # A scan may run for an hour, so neither clips nor corrections queue behind it.
        self.scans = JobQueue("scans", SCAN_PLACES)
        self.exports = JobQueue("exports", EXPORT_PLACES)
        self._notice = gr.HTML(js_on_load=_SCRIPT, elem_id="queue-notice")
        self._numbers = count()

    def hidden_button(self) -> gr.Button:
        """A button that a card's own presses, by naming its `elem_id` in `data-press`."""
        return gr.Button(visible="hidden", elem_id=f"hidden-{next(self._numbers)}")

    def event(
        self,
        queue: JobQueue,
        handler: Callable[..., Updates],
        inputs: set[Any],
        outputs: Collection[Any],
        wanted: Callable[[Values], bool] = lambda _: True,
        again: str | None = None,
        about: Callable[[Values], object] = lambda _: None,
        failed: Callable[[Values], Values] = lambda _: {},
    ) -> dict[str, Any]:
        """The arguments of a Gradio event that runs `handler` in `queue`.

        It leaves the queue once it is no longer `wanted`, and is refused if the clip or the innings
        that it is `about` has changed during its wait. If it is turned away or fails, `failed`
        gives its last updates, and a full queue offers the hidden button whose id is `again`.
        """
        notice = self._notice

        @wraps(handler)
        async def queued(values: Values, *event: gr.EventData) -> AsyncIterator[Values]:
            if not wanted(values):
                yield {notice: gr.skip()}
                return
            subject = about(values)
            try:
                turn = queue.join(gradio_internals.session_id())
            except BusyError:
                yield failed(values) | {notice: PAGE.queue_full(again)}
                raise gr.Error(BUSY, visible=False, print_exception=False) from None
            announced = None
            for tick in count():
                with suppress(TimeoutError):
                    await asyncio.wait_for(turn.wait(), _NOTICE_INTERVAL_S)
                if turn.is_set() or not wanted(values):
                    break
                place = queue.ahead_of(turn)
                if not tick % _REMIND_EVERY or (place != announced and place <= _NEAR):
                    announced = place
                    yield {notice: PAGE.waiting(place, queue.name, self._private) if place else ""}
            yield {notice: ""}
            if not turn.is_set():
                return
            # Gradio read the visitor's state before the wait, and another job may have changed it.
            fresh = values | gradio_internals.current_states(inputs)
            if about(fresh) != subject:
                raise gr.Error(SUPERSEDED, print_exception=False)
            try:
                async for updates in _run_steps(queue, handler(fresh, *event)):
                    yield updates
            except gr.Error:
                yield failed(values) | {notice: gr.skip()}
                raise
            # Gradio sends the last updates again as the event ends, when they may be out of date.
            yield {notice: gr.skip()}

        wiring = {"fn": queued, "inputs": inputs, "outputs": [*outputs, notice]}
        return wiring | LATEST | UNLIMITED


async def _run_steps(queue: JobQueue, steps: Updates) -> AsyncIterator[Values]:
    task = asyncio.current_task()
    assert task and isinstance(steps, Generator)
    # Gradio just stops asking when a visitor leaves, and a scan would keep its lock.
    task.add_done_callback(lambda _: queue.work(steps.close))
    with showing_errors():
        # Gradio writes pictures itself, and would not say why it had failed.
        if temp_storage().free_bytes() < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        while (updates := await queue.work(lambda: next(steps, None))) is not None:
            yield updates
