"""A Gradio page that reports to nobody, deletes what visitors leave, and shows them no path."""

import asyncio
import errno
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Self

import gradio as gr
from anyio import to_thread
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from cricshot.errors import CricShotError, DiskFullError
from cricshot.templating import Template
from cricshot.web.serving import gradio_internals
from cricshot.web.serving.settings import KEPT_S, limits_for, speaker_key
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
    # It uses system fonts, where Gradio's own themes download theirs.
    "theme": gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(body_text_color_subdued="*neutral_500"),
    "enable_monitoring": False,
    "mcp_server": False,
    "pwa": False,
    "run_history": False,
    "show_error": False,
    "ssr_mode": False,
}
"""Our theme, and Gradio's features that are off. Several are on by default, or on a Space."""
STATIC, TEMPLATES = (Path(__file__).parents[1] / name for name in ("static", "templates"))
PAGE = Template(TEMPLATES / "page.html")
SPEAKER_COOKIE = "cricshot-speaker"
_CLEANUP_INTERVAL_S = 15
_DISK_FULL = "The server's disk is full, so this could not be finished. Try again later."
UNEXPECTED = (
    "Something went wrong on the server, and its log says what. Try again, or reload the page."
)


def read_scripts(*names: str | Path) -> str:
    """Join files of static/ into one script, in which ``GRADIO`` names Gradio's own parts."""
    scripts = "".join((STATIC / name).read_text(encoding="utf-8") for name in names)
    return f"const GRADIO = {json.dumps(gradio_internals.BROWSER)};\n{scripts}"


class Page(gr.Blocks):
    """The blocks of one of our pages. A `private` page is for the machine that it runs on."""

    def __init__(self, title: str, private: bool) -> None:
        temp_storage()
        super().__init__(title=title, analytics_enabled=False, fill_width=True)
        self.private, self.speaker_key = private, speaker_key()
        self.routes: list[BaseRoute] = [
            Route("/leave/{session}", partial(self._mark, is_closed=True), methods=["POST"]),
            Route("/return/{session}", partial(self._mark, is_closed=False), methods=["POST"]),
        ]
        """What is served beside Gradio's own routes, and behind the same filter."""
        self.resources = ExitStack()
        """What is closed with the page."""
        self.chores: list[Callable[[], None]] = []
        """What is called on the event loop after each sweep of old files."""
        gradio_internals.configure(self)

    def is_speaker(self, request: HTTPConnection) -> bool:
        """Whether a request is from whoever runs the page. A private one is reached by no other."""
        return self.private or self.has_key(request.cookies.get(SPEAKER_COOKIE, ""))

    def has_key(self, key: str) -> bool:
        return key.isascii() and secrets.compare_digest(key, self.speaker_key)

    async def _mark(self, request: Request, is_closed: bool) -> Response:
        gradio_internals.mark_session(self, request.path_params["session"], is_closed)
        return Response(status_code=204)

    def close(self, verbose: bool = True) -> None:
        self.resources.close()
        super().close(verbose)

    def __enter__(self) -> Self:
        """Every page starts with the notice that speaks up when its server cannot be reached."""
        super().__enter__()
        script, lost, back = read_scripts("connection.js"), PAGE.server_lost(), PAGE.server_back()
        gr.HTML(js_on_load=script, elem_id="connection", lost=lost, back=back)
        return self

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        """Keep cleaning up for as long as the page's server runs."""
        task = asyncio.create_task(self._keep_cleaning_up())
        try:
            yield
        finally:
            task.cancel()

    async def _keep_cleaning_up(self) -> None:
        while True:
            await asyncio.sleep(_CLEANUP_INTERVAL_S)
            try:
                await self.clean_up()
            except Exception:
                # One bad round must not end all deletion.
                logging.getLogger(__name__).exception("Visitors' files could not be deleted.")

    async def clean_up(self) -> None:
        """Delete the files and the state that visitors have left for too long."""
        gradio_internals.prune_sessions(self, KEPT_S)
        await to_thread.run_sync(temp_storage().sweep, limits_for(self.private).held_bytes)
        CLIP_CACHE.drop_if_deleted()
        for chore in self.chores:
            chore()
        await to_thread.run_sync(release_memory)


def error_message(error: CricShotError | OSError) -> str:
    """The sentence that a visitor is shown. An OSError's own goes to the log."""
    if not isinstance(error, OSError):
        return str(error)
    logging.getLogger(__name__).warning("%s", error)
    if isinstance(error, DiskFullError) or error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _DISK_FULL
    return f"A file could not be used ({error.strerror or 'the log says why'}). Try again."


@contextmanager
def showing_errors() -> Iterator[None]:
    """Turn any error into a message on the page. Gradio takes a message for HTML."""
    try:
        yield
    except (CricShotError, OSError) as error:
        raise gr.Error(escape(error_message(error), quote=False), print_exception=False) from error
    except gr.Error:
        raise
    except Exception as error:
        raise gr.Error(UNEXPECTED) from error
