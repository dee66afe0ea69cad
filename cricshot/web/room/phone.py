"""All that a phone can reach: its page, and its own clips and answers."""

import asyncio
import re
import secrets
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from cricshot.web.room.room import TOO_LONG, Room
from cricshot.web.room.views import PHONE, html, whole_page
from cricshot.web.serving.fair_share import ROOM, Sender, address_of

_COOKIE = "cricshot-phone"
_HOLD_S = 2.0
"""A phone that waits is answered when its clip is, or with its place after this long."""
_CLOSED = "This room is closed. Scan the code on the screen again."
_NO_COOKIE = "This page needs its one cookie to keep your answers yours. Allow it, and reload."


def phone_app(open_room: Callable[[], Room | None]) -> Starlette:
    """The routes under ``/{token}/``, for whichever room is open."""

    def room_of(request: Request) -> Room:
        room, token = open_room(), request.path_params["token"]
        if not (room and token.isascii() and secrets.compare_digest(token, room.token)):
            raise HTTPException(404, _CLOSED)
        return room

    async def page(request: Request) -> Response:
        try:
            room_of(request)
        except HTTPException:
            return html(PHONE.closed(_CLOSED), 404)
        response = whole_page(PHONE, too_long=TOO_LONG)
        if not _phone_of(request):
            # With no path, it is for this room's address alone.
            response.set_cookie(_COOKIE, secrets.token_hex(16), path=None, httponly=True)
        return response

    async def state(request: Request) -> Response:
        room, phone = room_of(request), _sender_of(request).session
        if "wait" in request.query_params and (clip := room.pending.get(phone)):
            await (asyncio.wait([clip.task], timeout=_HOLD_S) if clip.task else asyncio.sleep(1))
        place = room.place_of(phone) if phone in room.pending else None
        return html(PHONE.state(room.answers_of(phone), room.wall, place))

    async def check(request: Request) -> Response:
        """A browser reads no refusal until it has sent everything, so it asks first."""
        room_of(request).check(_sender_of(request), _size(request.query_params.get("bytes")))
        return html("")

    async def send(request: Request) -> Response:
        room, headers = room_of(request), request.headers
        # The server holds a body to its stated length, unless it also comes in chunks.
        size = _size(None if "transfer-encoding" in headers else headers.get("content-length"))
        try:
            await room.receive(_sender_of(request), size, request.stream())
        except ClientDisconnect:
            return html("", 400)
        return html("", 202)

    async def share(request: Request) -> Response:
        phone, answer_id = _sender_of(request).session, request.path_params["answer"]
        room_of(request).share(phone, answer_id, agrees=request.method == "PUT")
        return html("")

    return Starlette(
        routes=[
            Route("/{token}/", page),
            Route("/{token}/state", state),
            Route("/{token}/clip", check),
            Route("/{token}/clip", send, methods=["POST"]),
            Route("/{token}/wall/{answer}", share, methods=["PUT", "DELETE"]),
        ]
    )


def _phone_of(request: Request) -> str | None:
    phone = request.cookies.get(_COOKIE, "")
    return phone if re.fullmatch("[0-9a-f]{32}", phone) else None


def _sender_of(request: Request) -> Sender:
    if not (phone := _phone_of(request)):
        raise HTTPException(403, _NO_COOKIE)
    return Sender(ROOM, address_of(request), phone)


def _size(stated: str | None) -> int:
    if not (stated and re.fullmatch("[0-9]{1,15}", stated)):
        raise HTTPException(411, "The clip's size must be stated.")
    return int(stated)
