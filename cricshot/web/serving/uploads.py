"""Takes an upload into a folder of its own, if there is room for it."""

import logging
from contextlib import suppress

from anyio import to_thread
from gradio.route_utils import upload_fn
from gradio.routes import file_upload_statuses
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Message

from cricshot.web.serving.limits import PUBLIC_ALLOWANCE, Allowance
from cricshot.web.serving.scratch import scratch

_NO_ROOM = "The server is busy, and has no room on its disk for this file. Try again later."
_BROKEN = "The file did not arrive whole. Send it again."
_ENVELOPE_BYTES = 2**16
"""For the form that a file comes in."""


async def take_upload(request: Request, allowed: Allowance) -> Response:
    stated = request.headers.get("content-length", "")
    size = int(stated) if stated.isdecimal() else PUBLIC_ALLOWANCE.upload_bytes
    if size > allowed.upload_bytes + _ENVELOPE_BYTES:
        return _too_large(allowed.upload_bytes)
    request, upload_id = _cut_off(request, size), request.query_params.get("upload_id")
    folder = await to_thread.run_sync(scratch().reserve, size, allowed.held_bytes)
    if folder is None:
        return await _no_room(request)
    files = None
    try:
        progress = file_upload_statuses if upload_id else None
        files, _, _ = await upload_fn(
            request, folder, allowed.upload_bytes, upload_id, upload_progress=progress
        )
        return JSONResponse(files) if files else PlainTextResponse(_BROKEN, 400)
    except OSError as error:
        logging.getLogger(__name__).warning("An upload could not be saved: %s", error)
        return await _no_room(request)
    except (MultiPartException, HTTPException, ClientDisconnect, TypeError):
        return PlainTextResponse(_BROKEN, 400)
    finally:
        if not files:
            scratch().discard(folder)
        await to_thread.run_sync(scratch().arrived, folder)
        if upload_id:
            file_upload_statuses.set_done(upload_id)


def _too_large(limit: int) -> Response:
    reason = f"The file is larger than the limit of {limit // 2**20} MB."
    return PlainTextResponse(f"{reason} Trim it, or send a smaller copy.", 413)


def _cut_off(request: Request, size: int) -> Request:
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
    return PlainTextResponse(_NO_ROOM, 507)
