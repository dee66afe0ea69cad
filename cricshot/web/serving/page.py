"""A Gradio page that reports to nobody, and deletes what its visitors leave behind."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, Self

import gradio as gr
from anyio import to_thread

from cricshot.templating import Template
from cricshot.web.serving import gradio_internals
from cricshot.web.serving.settings import KEPT_S, limits_for
from cricshot.web.serving.storage import CLIP_CACHE, release_memory, temp_storage

Values = dict[Any, Any]
"""A handler's inputs, or its updates, by component."""
Updates = Iterator[Values]

PRIVATE: dict[str, Any] = {"api_visibility": "private"}
"""Event options: it is not an endpoint of the API."""
QUIET: dict[str, Any] = PRIVATE | {"show_progress": "hidden"}
"""Event options: nor does Gradio draw its progress."""
LATEST: dict[str, Any] = QUIET | {"trigger_mode": "always_last"}
"""Event options: and of the triggers that come while it runs, only the last is kept."""
LAUNCH_OPTIONS: dict[str, Any] = {
    "enable_monitoring": False,
    "mcp_server": False,
    "pwa": False,
    "run_history": False,
    "show_error": False,
    "ssr_mode": False,
}
"""Gradio's features that are turned off. Several are on by default, or on a Space."""
STATIC, TEMPLATES = (Path(__file__).parents[1] / name for name in ("static", "templates"))
PAGE = Template(TEMPLATES / "page.html")
_CLEANUP_INTERVAL_S = 15


def read_scripts(*names: str) -> str:
    """Join files of static/ into one script, in which ``GRADIO`` names Gradio's own parts."""
    scripts = "".join((STATIC / name).read_text(encoding="utf-8") for name in names)
    return f"const GRADIO = {json.dumps(gradio_internals.BROWSER)};\n{scripts}"


class Page(gr.Blocks):
    """The blocks of one of our pages. A `private` page is for the machine that it runs on."""

    def __init__(self, title: str, private: bool) -> None:
        temp_storage()
        super().__init__(title=title, analytics_enabled=False, fill_width=True)
        self.private = private
        gradio_internals.configure(self)

    def __enter__(self) -> Self:
        """Every page starts with the notice that speaks up when its server cannot be reached."""
        super().__enter__()
        script, lost, back = read_scripts("connection.js"), PAGE.server_lost(), PAGE.server_back()
        gr.HTML(js_on_load=script, elem_id="connection", lost=lost, back=back)
        return self


def cleanup_lifespan(page: Page) -> Callable[[object], AbstractAsyncContextManager[None]]:
    """A lifespan for the page's server, during which `clean_up` runs again and again."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(_CLEANUP_INTERVAL_S)
            try:
                await clean_up(page)
            except Exception:
                # One bad round must not end all deletion.
                logging.getLogger(__name__).exception("Visitors' files could not be deleted.")

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            task.cancel()

    return lifespan


async def clean_up(page: Page) -> None:
    """Delete the files and the state that visitors have left for too long."""
    gradio_internals.prune_sessions(page, KEPT_S)
    await to_thread.run_sync(temp_storage().sweep, limits_for(page.private).held_bytes)
    CLIP_CACHE.drop_if_deleted()
    await to_thread.run_sync(release_memory)
