"""All that the pages rely on of Gradio's private parts, on the server and in the browser.

tests/web/test_gradio_internals.py fails when a release of Gradio moves any of them.
"""

import re
import sys
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import gradio as gr
from gradio import networking, utils
from gradio.context import LocalContext
from gradio.route_utils import upload_fn
from gradio.routes import file_upload_statuses
from starlette.requests import Request

API_PREFIX, FILE_ROUTE, UPLOAD_ROUTE = "/gradio_api/", "file=", "upload"
NEEDED_ROUTES = re.compile(
    r"(app_id|cancel|info|openapi\.json|reset|startup-events|theme\.css|upload_progress)/?"
    r"|(call|heartbeat|queue)/.+"
)
"""The other routes under `API_PREFIX` that the pages and Gradio's client call."""

BROWSER: dict[str, Any] = {
    "config": "gradio_config",
    "session": "__gradio_session_hash__",
    "selectors": {
        "toast": ".toast-body",
        "errorText": ".toast-body.error .toast-message-text",
        "closeToast": ".toast-close",
        "fullUploadBox": ".block:has(> .file-preview-holder)",
        # Only a box that takes uploads has this button. Its label depends on the language.
        "clearUpload": ".icon-button-wrapper > button",
    },
    "messages": {
        "lost": ["Connection errored", "Connection to the server", "Server stopped"],
        "unreadable": "Could not parse server",
        "status": "HTTP ",
        "tooLarge": "File(s) exceed the maximum allowed size of ",
    },
}
"""What our scripts know as ``GRADIO``: its globals' names, its markup, and how its errors begin."""
STYLED = ("divider", "html-container", "status-tracker", "toast-title", "Trim video")
"""Names in Gradio's markup whose look static/style.css overrides."""

_MOST_EVENTS = 1000
"""Quick events that wait in Gradio's own queue. Slow ones have a `JobQueue`."""
_POLL_S = 0.01


def configure(page: gr.Blocks) -> None:
    """Set what Gradio would otherwise decide from the environment, or has no option for."""
    # On a Space, the page would fetch a badge and fonts from other hosts.
    page.space_id = None
    # Or a caller could skip the queue.
    page.api_open = False
    queue = page._queue
    queue.max_size = _MOST_EVENTS
    # Even with analytics off, it would keep 10,000 events and sum them up after each one.
    queue.ANALYTICS_MAX_EVENTS, queue.ANAYLTICS_CACHE_FREQUENCY = 1, sys.maxsize
    # It would wake a thousand times a second, and take the interpreter from the model.
    queue.sleep_when_free = _POLL_S
    utils.diff = _replacement
    # Each tab would hold one of a browser's six connections, only to show that it is still open.
    utils.connect_heartbeat = lambda config, blocks, fns=None: False
    # A launch would fail on a busy machine, unless the page came within three seconds.
    networking.url_ok = lambda url: True


def configure_websockets(page: gr.Blocks, most_bytes: int) -> None:
    """Bound the messages of a page that has been launched. They are JPEG, so none is deflated."""
    page.server.config.ws_max_size, page.server.config.ws_per_message_deflate = most_bytes, False


def _replacement(old: Any, new: Any) -> list[Any]:
    """The edit between two of a generator's updates, as a whole new value.

    A browser makes Gradio's finer edits in the earlier update, and so loses it if it has been too
    busy to show that yet.
    """
    return [] if old == new else [["replace", [], new]]


def without_ffmpeg(video: gr.Video) -> gr.Video:
    """Make a video input give its file as it is. Gradio would run ffmpeg to drop the sound."""
    video.preprocess = lambda payload: payload.path if payload else None
    return video


def session_id() -> str:
    """The id of the visitor whose event is being handled."""
    request = LocalContext.request.get()
    assert request and request.session_hash
    return request.session_hash


def current_request() -> tuple[gr.Blocks, Request]:
    """The page of that event, and the HTTP request that asked for it."""
    page, request = LocalContext.blocks.get(), LocalContext.request.get()
    assert page and request and request.request
    return page, request.request


def current_states(components: Iterable[Any]) -> dict[gr.State, Any]:
    """That visitor's values of the states among `components`, as they are by now."""
    page = LocalContext.blocks.get()
    assert page
    session = page.state_holder[session_id()]
    return {part: session[part._id] for part in components if isinstance(part, gr.State)}


def forget_session(page: gr.Blocks, name: str) -> None:
    """Drop a visitor's state, which Gradio keeps until it has thousands. For the event loop."""
    page.state_holder.delete_state(name)
    page.state_holder.session_data.pop(name, None)
    page.state_holder.time_last_used.pop(name, None)


def mark_session(page: gr.Blocks, name: str, is_closed: bool) -> None:
    """Note whether a visitor's page is closed, which Gradio would learn from its heartbeat."""
    if session := page.state_holder.session_data.get(name):
        session.is_closed = is_closed


def prune_sessions(page: gr.Blocks, idle_s: float) -> None:
    """Drop the closed sessions that have been idle this long, and records that nothing reads."""
    holder, long_ago = page.state_holder, datetime.now() - timedelta(seconds=idle_s)
    for name, session in list(holder.session_data.items()):
        # A copy of all that the visitor was last shown, which only Gradio's deep links read.
        session.config_values.clear()
        # A page that is still open needs its menus' choices. Its clips expire by themselves.
        if session.is_closed and holder.time_last_used[name] < long_ago:
            forget_session(page, name)
    for names in page.temp_file_sets:
        names.clear()


async def save_upload(request: Request, folder: Path, most_bytes: int) -> list[str]:
    """Write a request's files under `folder` as Gradio does, with progress. Returns the paths."""
    upload_id = request.query_params.get("upload_id")
    progress = file_upload_statuses if upload_id else None
    try:
        files, _, _ = await upload_fn(
            request, folder, most_bytes, upload_id, upload_progress=progress
        )
        return list(files)
    finally:
        if upload_id:
            file_upload_statuses.set_done(upload_id)
