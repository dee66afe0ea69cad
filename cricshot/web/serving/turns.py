"""Puts a page's slow handlers in a queue, and tells each visitor where they stand."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Callable, Collection, Generator, Sequence
from contextlib import suppress
from functools import wraps
from itertools import count
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from cricshot.web.events import PRIVATE, Updates, Values
from cricshot.web.serving.limits import CLIP_PLACES, CUT_PLACES, SCAN_PLACES
from cricshot.web.serving.line import BUSY, BusyError, Line
from cricshot.web.serving.scratch import scratch
from cricshot.web.troubles import telling

UNLIMITED: dict[str, Any] = {"concurrency_limit": None, "show_progress": "hidden"}
"""For an event that waits in a `Line`, and so must not wait in Gradio's queue first."""
OVERTAKEN = (
    "That was not done, as you have opened another video or model since asking. Ask again, or "
    "reload the page."
)
_LEAST_FREE_BYTES = 2**20
_NEWS_S = 1.0
"""Each word to a visitor costs the server time, and a shorter wait is not worth one."""
_REMINDER = 5
"""Gradio finds out that a visitor has left only when they are told something."""
_NEAR = 5
"""Those this near the front hear of every move, and the rest only with a reminder."""
_SCRIPT = """
// A Space stretches its frame to the whole page, whose foot is then out of sight.
element.closest("#turn").classList.toggle("framed", window.self !== window.top);
element.addEventListener("click", ({ target }) => {
  if (target.matches("button")) props.value = "";
});"""


class Turns:
    """Make it inside the page, which gains a notice that stays in view."""

    def __init__(self, private: bool) -> None:
        self._private = private
        self.clips = Line("clips", CLIP_PLACES)
        # A scan may run for an hour, so neither clips nor corrections queue behind it.
        self.scans, self.cuts = Line("scans", SCAN_PLACES), Line("exports", CUT_PLACES)
        self._notice = gr.HTML(js_on_load=_SCRIPT, elem_id="turn")
        self._numbers = count()

    def hidden_button(self) -> gr.Button:
        """A button that a card's own presses, by naming its `elem_id` in `data-press`."""
        return gr.Button(visible="hidden", elem_id=f"hidden-{next(self._numbers)}")

    def event(
        self,
        line: Line,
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
        async def in_turn(*given: Any) -> AsyncIterator[dict[Any, Any]]:
            if not wanted(*given):
                yield {notice: gr.skip()}
                return
            subject = about(*given)
            try:
                turn = line.join(_visitor())
            except BusyError:
                yield failed(*given) | {notice: _busy(again)}
                raise gr.Error(BUSY, visible=False, print_exception=False) from None
            told = None
            for look in count():
                with suppress(TimeoutError):
                    await asyncio.wait_for(turn.wait(), _NEWS_S)
                if turn.is_set() or not wanted(*given):
                    break
                place = line.ahead_of(turn)
                if not look % _REMINDER or (place != told and place <= _NEAR):
                    told = place
                    yield {notice: _waiting(place, line, self._private)}
            yield {notice: ""}
            if not turn.is_set():
                return
            fresh = _with_fresh_state(given, inputs)
            if about(*fresh) != subject:
                raise gr.Error(OVERTAKEN, print_exception=False)
            try:
                async for updates in _steps(line, handler(*fresh)):
                    yield updates
            except gr.Error:
                yield failed(*given) | {notice: gr.skip()}
                raise
            # Gradio sends the last updates again as the event ends, when they may be out of date.
            yield {notice: gr.skip()}

        wiring = {"fn": in_turn, "inputs": inputs, "outputs": [*outputs, notice]}
        return wiring | {"trigger_mode": "always_last"} | UNLIMITED | PRIVATE


async def _steps(line: Line, steps: Updates) -> AsyncIterator[dict[Any, Any]]:
    task = asyncio.current_task()
    assert task and isinstance(steps, Generator)
    # Gradio just stops asking when a visitor leaves, and a scan would keep its lock.
    task.add_done_callback(lambda _: line.work(steps.close))
    with telling():
        # Gradio writes pictures itself, and would not say why it had failed.
        if scratch().free_bytes() < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        while (updates := await line.work(lambda: next(steps, None))) is not None:
            yield updates


def _visitor() -> str:
    request = LocalContext.request.get()
    assert request and request.session_hash
    return request.session_hash


def _with_fresh_state(given: Sequence[Any], inputs: Collection[Any]) -> list[Any]:
    """Gradio read the visitor's state before the wait, and an earlier job may have changed it."""
    page = LocalContext.blocks.get()
    assert page
    session = page.state_holder[_visitor()]
    fresh = {part: session[part._id] for part in inputs if isinstance(part, gr.State)}
    if isinstance(inputs, set):
        return [given[0] | fresh, *given[1:]]
    values = [fresh.get(part, value) for part, value in zip(inputs, given, strict=False)]
    return [*values, *given[len(inputs) :]]


def _waiting(place: int, line: Line, private: bool) -> str:
    if not place:
        return ""
    # A private page's other jobs are its one user's: from another window, or before a reload.
    heading = "Finishing earlier work first" if private else f"You are number {place} in the queue"
    return f"""
    <section class="card working waiting" role="status">
      <h2>{heading}</h2>
      <p class="quiet">It takes {line.name} one at a time. Keep this page open.</p>
    </section>"""


def _busy(again: str | None) -> str:
    retry = f'<button data-press="{again}">Try again</button>' if again else ""
    return f"""
    <section class="card uncertain busy" role="alert">
      <h2>The server is busy</h2>
      <p>Its queue is full. Try again in a minute.</p>
      {retry}<button>Close</button>
    </section>"""
