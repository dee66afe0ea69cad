"""A queue of bounded length for slow work, which is done one job at a time.

Gradio's own bound is on all events together, so a crowd would stop pages from loading.
"""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Callable, Collection, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import wraps
from itertools import count, takewhile
from typing import Any, TypeVar

import gradio as gr
from gradio.context import LocalContext

from cricshot.errors import CricShotError
from cricshot.web.errors import showing_errors
from cricshot.web.serving.page import PRIVATE, Updates, Values
from cricshot.web.serving.settings import CLIP_PLACES, CUT_PLACES, SCAN_PLACES
from cricshot.web.serving.storage import temp_storage

T = TypeVar("T")
BUSY = "The server is busy: its queue is full. Try again in a minute."


class BusyError(CricShotError):
    """The queue is full."""


class JobQueue:
    """To be used from the server's event loop, so waiting holds no thread."""

    def __init__(self, name: str, places: int) -> None:
        self.name, self._places = name, places
        self._waiting: dict[asyncio.Event, object] = {}
        """Each place in order of arrival, and whose it is."""
        # Each thread that runs a model grows a heap and a team of helper threads of its own.
        self._worker = ThreadPoolExecutor(1, f"cricshot-{name}")

    def join(self, visitor: object = None) -> asyncio.Event:
        """Returns what is set at the caller's turn. The place is given up when its task ends.

        That holds however the task ends, where a generator's `finally` waits for the collector.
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
element.closest("#turn").classList.toggle("framed", window.self !== window.top);
element.addEventListener("click", ({ target }) => {
  if (target.matches("button")) props.value = "";
});"""


class Scheduler:
    """Make it inside the page, which gains a notice that stays in view."""

    def __init__(self, private: bool) -> None:
        self._private = private
        self.clips = JobQueue("clips", CLIP_PLACES)
        # A scan may run for an hour, so neither clips nor corrections queue behind it.
        self.scans, self.exports = JobQueue("scans", SCAN_PLACES), JobQueue("exports", CUT_PLACES)
        self._notice = gr.HTML(js_on_load=_SCRIPT, elem_id="turn")
        self._numbers = count()

    def hidden_button(self) -> gr.Button:
        """A button that a card's own presses, by naming its `elem_id` in `data-press`."""
        return gr.Button(visible="hidden", elem_id=f"hidden-{next(self._numbers)}")

    def event(
        self,
        queue: JobQueue,
        handler: Callable[..., Updates],
        inputs: Collection[Any],
        outputs: Collection[Any],
        wanted: Callable[..., bool] = lambda *_: True,
        again: str | None = None,
        about: Callable[..., object] = lambda *_: None,
        failed: Callable[..., Values] = lambda *_: {},
    ) -> dict[str, Any]:
        """The arguments of an event. It leaves the queue once it is no longer `wanted`.

        It is refused if the clip or the innings that it is `about` has changed during its wait.
        If it is turned away or fails, `failed` gives its last updates.
        """
        notice = self._notice

        @wraps(handler)
        async def queued(*values: Any) -> AsyncIterator[dict[Any, Any]]:
            if not wanted(*values):
                yield {notice: gr.skip()}
                return
            subject = about(*values)
            try:
                turn = queue.join(_session_id())
            except BusyError:
                yield failed(*values) | {notice: _busy(again)}
                raise gr.Error(BUSY, visible=False, print_exception=False) from None
            told = None
            for tick in count():
                with suppress(TimeoutError):
                    await asyncio.wait_for(turn.wait(), _NOTICE_INTERVAL_S)
                if turn.is_set() or not wanted(*values):
                    break
                place = queue.ahead_of(turn)
                if not tick % _REMIND_EVERY or (place != told and place <= _NEAR):
                    told = place
                    yield {notice: _waiting_card(place, queue, self._private)}
            yield {notice: ""}
            if not turn.is_set():
                return
            fresh = _with_fresh_state(values, inputs)
            if about(*fresh) != subject:
                raise gr.Error(SUPERSEDED, print_exception=False)
            try:
                async for updates in _steps(queue, handler(*fresh)):
                    yield updates
            except gr.Error:
                yield failed(*values) | {notice: gr.skip()}
                raise
            # Gradio sends the last updates again as the event ends, when they may be out of date.
            yield {notice: gr.skip()}

        wiring = {"fn": queued, "inputs": inputs, "outputs": [*outputs, notice]}
        return wiring | {"trigger_mode": "always_last"} | UNLIMITED | PRIVATE


async def _steps(queue: JobQueue, steps: Updates) -> AsyncIterator[dict[Any, Any]]:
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


def _session_id() -> str:
    request = LocalContext.request.get()
    assert request and request.session_hash
    return request.session_hash


def _with_fresh_state(values: Sequence[Any], inputs: Collection[Any]) -> list[Any]:
    """Gradio read the visitor's state before the wait, and an earlier job may have changed it."""
    page = LocalContext.blocks.get()
    assert page
    session = page.state_holder[_session_id()]
    fresh = {part: session[part._id] for part in inputs if isinstance(part, gr.State)}
    if isinstance(inputs, set):
        return [values[0] | fresh, *values[1:]]
    values = [fresh.get(part, value) for part, value in zip(inputs, values, strict=False)]
    return [*values, *values[len(inputs) :]]


def _waiting_card(place: int, queue: JobQueue, private: bool) -> str:
    if not place:
        return ""
    # A private page's other jobs are its one user's: from another window, or before a reload.
    heading = "Finishing earlier work first" if private else f"You are number {place} in the queue"
    return f"""
    <section class="card working waiting" role="status">
      <h2>{heading}</h2>
      <p class="quiet">It takes {queue.name} one at a time. Keep this page open.</p>
    </section>"""


def _busy(again: str | None) -> str:
    retry = f'<button data-press="{again}">Try again</button>' if again else ""
    return f"""
    <section class="card uncertain busy" role="alert">
      <h2>The server is busy</h2>
      <p>Its queue is full. Try again in a minute.</p>
      {retry}<button>Close</button>
    </section>"""
