"""A Gradio page that reports to nobody, and deletes what its visitors leave behind."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

import gradio as gr
from anyio import to_thread

from cricshot.web.serving.settings import KEPT_S, limits_for
from cricshot.web.serving.storage import CLIP_CACHE, release_memory, temp_storage

Values = dict[Any, Any]
"""A handler's inputs, or its updates, by component."""
Updates = Iterator[Values]

PRIVATE: dict[str, Any] = {"api_visibility": "private"}


LAUNCH_OPTIONS: dict[str, Any] = {
    "enable_monitoring": False,
    "mcp_server": False,
    "pwa": False,
    "run_history": False,
    "show_error": False,
    "ssr_mode": False,
}
"""For launching or mounting. Several are on by default, or on a Space."""
_MOST_EVENTS = 1000
"""Quick events that wait in Gradio's own queue. Slow ones have a `JobQueue`."""
_POLL_S = 0.01
STATIC = Path(__file__).parents[1] / "static"
_CONNECTION = (STATIC / "connection.js").read_text(encoding="utf-8")


class Page(gr.Blocks):
    """A `private` one is for the machine that it runs on."""

    def __init__(self, title: str, private: bool) -> None:
        temp_storage()
        super().__init__(title=title, analytics_enabled=False, fill_width=True)
        self.private = private
        # On a Space, the page would fetch a badge and fonts from other hosts.
        self.space_id = None
        # Or a caller could skip the queue.
        self.api_open = False
        queue = self._queue
        queue.max_size = _MOST_EVENTS
        # Even with analytics off, it would keep 10,000 events and sum them up after each one.
        queue.ANALYTICS_MAX_EVENTS, queue.ANAYLTICS_CACHE_FREQUENCY = 1, sys.maxsize
        # It would wake a thousand times a second, and take the interpreter from the model.
        queue.sleep_when_free = _POLL_S

    def __enter__(self) -> Self:
        """Every page starts with the notice that speaks up when its server cannot be reached."""
        super().__enter__()
        gr.HTML(js_on_load=_CONNECTION, elem_id="connection")
        return self


_EVERY_S = 15


def cleanup_lifespan(page: Page) -> Callable[[object], AbstractAsyncContextManager[None]]:
    """A lifespan for the page's server."""

    async def rounds() -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            try:
                await clean_up(page)
            except Exception:
                # One bad round must not end all deletion.
                logging.getLogger(__name__).exception("Visitors' files could not be deleted.")

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        task = asyncio.create_task(rounds())
        try:
            yield
        finally:
            task.cancel()

    return lifespan


async def clean_up(page: Page) -> None:
    holder, long_ago = page.state_holder, datetime.now() - timedelta(seconds=KEPT_S)
    for name, session in list(holder.session_data.items()):
        # A copy of all that the visitor was last shown, which only Gradio's deep links read.
        session.config_values.clear()
        # A page that is still open needs its menus' choices. Its clips expire by themselves.
        if session.is_closed and holder.time_last_used[name] < long_ago:
            forget_session(page, name)
    for names in page.temp_file_sets:
        names.clear()
    await to_thread.run_sync(temp_storage().sweep, limits_for(page.private).held_bytes)
    CLIP_CACHE.drop_if_deleted()
    await to_thread.run_sync(release_memory)


def forget_session(page: gr.Blocks, name: str) -> None:
    """Gradio never does, until it has thousands. Call it on the server's event loop."""
    holder = page.state_holder
    holder.delete_state(name)
    holder.session_data.pop(name, None)
    holder.time_last_used.pop(name, None)
