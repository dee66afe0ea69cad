"""Middleware that lets only the requests that our pages need reach Gradio, and takes uploads.

Left alone, Gradio fetches any public address that a visitor names, runs handlers outside the
queue, takes screen recordings, and serves folders that the environment names.
"""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress

from anyio import to_thread
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from cricshot.web.serving import gradio_internals as internals
from cricshot.web.serving.settings import PUBLIC_LIMITS, Limits
from cricshot.web.serving.storage import temp_storage

_THIS_MACHINE = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_PROXIES_ADD = ("forwarded", "x-forwarded-for", "x-forwarded-host")
_LARGEST_MESSAGE = 2**20
_ONLY_HERE = (
    "This page is for the machine that it runs on. To serve the demo through a proxy or a tunnel, "
    "start it with --public."
)
_ONLY_UPLOADS = "Only a file that was uploaded to this page can be used."
_RESTARTED = "If the server has been restarted, reload the page and upload the file again."


class RequestFilter:
    """ASGI middleware. A `private` page answers only this machine; `uploads` allows uploads."""

    def __init__(self, app: ASGIApp, private: bool, uploads: Limits | None = None) -> None:
        self._app, self._private, self._uploads = app, private, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            answer = await self._route(Request(scope, receive))
        # A browser lets any site open a websocket, and leaves it to the server to read the Origin.
        elif scope["type"] == "websocket" and self._is_stranger(Headers(scope=scope)):
            answer = WebSocketClose(WS_1008_POLICY_VIOLATION)
        await answer(scope, receive, _deny_framing(send) if self._private else send)

    def _is_stranger(self, headers: Headers) -> bool:
        return self._private and not from_this_machine(headers)

    async def _route(self, request: Request) -> ASGIApp:
        if self._is_stranger(request.headers):
            return PlainTextResponse(_ONLY_HERE, 403)
        _, is_api, route = request.scope["path"].partition(internals.API_PREFIX)
        if not is_api:
            return self._app
        if route.startswith(internals.FILE_ROUTE):
            allowed = temp_storage().serves(route.removeprefix(internals.FILE_ROUTE))
            return self._app if allowed else PlainTextResponse(_ONLY_UPLOADS, 403)
        if route == internals.UPLOAD_ROUTE and request.method == "POST" and self._uploads:
            return await receive_upload(request, self._uploads)
        if not internals.NEEDED_ROUTES.fullmatch(route):
            return Response(status_code=404)
        return await self._check_body(request) if request.method == "POST" else self._app

    async def _check_body(self, request: Request) -> ASGIApp:
        """Refuse a message that names any file but an upload, which Gradio would go and fetch."""
        body = b""
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > _LARGEST_MESSAGE:
                    return PlainTextResponse("The request is too large.", 413)
            paths = list(_paths_in(json.loads(body)))
        except (ClientDisconnect, ValueError, RecursionError):
            return PlainTextResponse("The request is not JSON.", 400)
        if not all(map(temp_storage().serves, paths)):
            # Gradio's page shows the `detail` of JSON, and a parser's exception for anything else.
            return JSONResponse({"detail": f"{_ONLY_UPLOADS} {_RESTARTED}"}, 403)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await request.receive()

        return lambda scope, _, send: self._app(scope, again, send)


def from_this_machine(headers: Headers) -> bool:
    """Whether a request is the user's own. A proxy reaches loopback too, as does another site."""
    host = headers.get("host", "")
    return (
        bool(_THIS_MACHINE.fullmatch(host))
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and not any(name in headers for name in _PROXIES_ADD)
    )


def _deny_framing(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).setdefault("X-Frame-Options", "DENY")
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


NO_ROOM = "The server is busy, and has no room on its disk for this file. Try again later."
BROKEN = "The file did not arrive whole. Send it again."
_ENVELOPE_BYTES = 2**16
"""For the form that a file comes in."""


async def receive_upload(request: Request, limits: Limits) -> Response:
    """Save an upload in a folder of its own, if there is room for it."""
    stated = request.headers.get("content-length", "")
    size = int(stated) if stated.isdecimal() else PUBLIC_LIMITS.upload_bytes
    if size > limits.upload_bytes + _ENVELOPE_BYTES:
        reason = f"The file is larger than the limit of {limits.upload_bytes // 2**20} MB."
        return PlainTextResponse(f"{reason} Trim it, or send a smaller copy.", 413)
    request = _limit_body(request, size)
    folder = await to_thread.run_sync(temp_storage().reserve, size, limits.held_bytes)
    if folder is None:
        return await _no_room(request)
    files = None
    try:
        files = await internals.save_upload(request, folder, limits.upload_bytes)
        return JSONResponse(files) if files else PlainTextResponse(BROKEN, 400)
    except OSError as error:
        logging.getLogger(__name__).warning("An upload could not be saved: %s", error)
        return await _no_room(request)
    except (MultiPartException, HTTPException, ClientDisconnect, TypeError):
        return PlainTextResponse(BROKEN, 400)
    finally:
        if not files:
            temp_storage().discard(folder)
        await to_thread.run_sync(temp_storage().arrived, folder)


def _limit_body(request: Request, size: int) -> Request:
    """A body of no stated length gets no more room than was set aside for it."""

    async def receive() -> Message:
        nonlocal size
        if size < 0:
            raise ClientDisconnect
        message = await request.receive()
        size -= len(message.get("body", b""))
        if not message.get("more_body"):
            size = -1
        return message

    return Request(request.scope, receive)


async def _no_room(request: Request) -> Response:
    # A browser reads no answer until it has sent everything.
    with suppress(ClientDisconnect):
        while (await request.receive()).get("more_body"):
            pass
    return PlainTextResponse(NO_ROOM, 507)
