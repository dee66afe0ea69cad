"""Deletes what visitors have left behind, on disk and in Gradio's memory."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime, timedelta

import gradio as gr
from anyio import to_thread

from cricshot.web.serving.limits import KEPT_S, allowance
from cricshot.web.serving.memory import give_back_memory
from cricshot.web.serving.page import Page
from cricshot.web.serving.scratch import scratch
from cricshot.web.visit import NEWEST

_EVERY_S = 15


def keeping_house(page: Page) -> Callable[[object], AbstractAsyncContextManager[None]]:
    """A lifespan for the page's server."""

    async def rounds() -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            try:
                await tidy(page)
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


async def tidy(page: Page) -> None:
    holder, long_ago = page.state_holder, datetime.now() - timedelta(seconds=KEPT_S)
    for name, session in list(holder.session_data.items()):
        # A copy of all that the visitor was last shown, which only Gradio's deep links read.
        session.config_values.clear()
        # A page that is still open needs its menus' choices. Its clips expire by themselves.
        if session.is_closed and holder.time_last_used[name] < long_ago:
            forget_session(page, name)
    for names in page.temp_file_sets:
        names.clear()
    await to_thread.run_sync(scratch().sweep, allowance(page.private).held_bytes)
    NEWEST.drop_if_deleted()
    await to_thread.run_sync(give_back_memory)


def forget_session(page: gr.Blocks, name: str) -> None:
    """Gradio never does, until it has thousands. Call it on the server's event loop."""
    holder = page.state_holder
    holder.delete_state(name)
    holder.session_data.pop(name, None)
    holder.time_last_used.pop(name, None)
