"""Stands before Gradio, and lets in only the requests that our pages need.

Left alone, Gradio fetches any public address that a visitor names, runs handlers outside the
queue, takes screen recordings, and serves folders that the environment names.
"""

import json
import re
from collections.abc import Iterator

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cricshot.web.serving.limits import Allowance
from cricshot.web.serving.scratch import scratch
from cricshot.web.serving.uploads import take_upload

_API, _FILE = "/gradio_api/", "file="
_NEEDED = re.compile(
    r"(app_id|cancel|info|openapi\.json|reset|startup-events|theme\.css|upload_progress)/?"
    r"|(call|heartbeat|queue)/.+"
)
_THIS_MACHINE = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_PROXIES_ADD = ("forwarded", "x-forwarded-for", "x-forwarded-host")
_LARGEST_MESSAGE = 2**20
_ONLY_HERE = (
    "This page is for the machine that it runs on. To serve the demo through a proxy or a tunnel, "
    "start it with --public."
)
_ONLY_UPLOADS = "Only a file that was uploaded to this page can be used."
_RESTARTED = "If the server has been restarted, reload the page and upload the file again."


class Door:
    """A `private` page answers only this machine. Without `uploads`, none is taken."""

    def __init__(self, app: ASGIApp, private: bool, uploads: Allowance | None = None) -> None:
        self._app, self._private, self._uploads = app, private, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        answer = await self._answerer(Request(scope, receive))
        await answer(scope, receive, _unframed(send) if self._private else send)

    async def _answerer(self, request: Request) -> ASGIApp:
        if self._private and not _from_this_machine(request.headers):
            return PlainTextResponse(_ONLY_HERE, 403)
        _, is_api, route = request.scope["path"].partition(_API)
        if not is_api:
            return self._app
        if route.startswith(_FILE):
            allowed = scratch().serves(route.removeprefix(_FILE)) and "://" not in route
            return self._app if allowed else PlainTextResponse(_ONLY_UPLOADS, 403)
        if route == "upload" and request.method == "POST" and self._uploads:
            return await take_upload(request, self._uploads)
        if not _NEEDED.fullmatch(route):
            return Response(status_code=404)
        return await self._checked(request) if request.method == "POST" else self._app

    async def _checked(self, request: Request) -> ASGIApp:
        """Gradio would download a file that a message names by its address."""
        body = b""
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > _LARGEST_MESSAGE:
                    return PlainTextResponse("The request is too large.", 413)
            paths = list(_paths_in(json.loads(body)))
        except (ClientDisconnect, ValueError, RecursionError):
            return PlainTextResponse("The request is not JSON.", 400)
        if any("://" in path or not scratch().serves(path) for path in paths):
            # Gradio's page shows the `detail` of JSON, and a parser's exception for anything else.
            return JSONResponse({"detail": f"{_ONLY_UPLOADS} {_RESTARTED}"}, 403)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await request.receive()

        return lambda scope, _, send: self._app(scope, again, send)


def _from_this_machine(headers: Headers) -> bool:
    """A proxy reaches loopback too, and so does another site that is open in the user's browser."""
    host = headers.get("host", "")
    return (
        bool(_THIS_MACHINE.fullmatch(host))
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and not any(name in headers for name in _PROXIES_ADD)
    )


def _unframed(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["X-Frame-Options"] = "DENY"
        await send(message)

    return sending


def _paths_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if "path" in value:
            yield str(value["path"])
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _paths_in(part)
