"""What only the speaker can reach: the wall, and the opening and closing of the room."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import urljoin, urlsplit

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route

from cricshot.errors import CricShotError
from cricshot.web.room import listener
from cricshot.web.room.phone import phone_app
from cricshot.web.room.room import Room
from cricshot.web.room.views import WALL, html, whole_page
from cricshot.web.serving.page import SPEAKER_COOKIE, Page
from cricshot.web.serving.request_filter import from_this_machine

_NOT_THE_SPEAKER = "The wall is the speaker's. Open the link that the server gave at its start."
_Endpoint = Callable[[Request], Awaitable[Response]]


class Wall:
    """A page's one room, which stays closed until the speaker opens it.

    For a speaker at this machine, phones get a listener of their own. For one who came through a
    proxy, or to a Space, they use the page's address as the speaker did.
    """

    def __init__(self, page: Page, new_room: Callable[[], Room]) -> None:
        self._page, self._new_room = page, new_room
        self._room: Room | None = None
        self._listener: listener.Listener | None = None
        self._url, self._phones = "", phone_app(lambda: self._room)
        actions = {"open": self._open, "clear": self._clear, "close": self._close}
        routes = [Route(f"/{a}", self._guarded(f), methods=["POST"]) for a, f in actions.items()]
        routes += [Route("/", self._enter), Route("/state", self._guarded(self._state))]
        page.routes += [Mount("/wall", Starlette(routes=routes)), Mount("/room", self._phones)]
        page.resources.callback(lambda: self._listener.close() if self._listener else None)

    def _guarded(self, endpoint: _Endpoint) -> _Endpoint:
        async def guarded(request: Request) -> Response:
            # A cookie also goes with requests from the same site's other ports and subdomains.
            is_own = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
            if not (is_own and self._page.is_speaker(request)):
                raise HTTPException(403, _NOT_THE_SPEAKER)
            return await endpoint(request)

        return guarded

    async def _enter(self, request: Request) -> Response:
        """The key moves into a cookie, since the room can read the address bar."""
        if self._page.has_key(key := request.query_params.get("key", "")):
            response = RedirectResponse("./", 303)
            is_secure = request.url.scheme == "https"
            response.set_cookie(SPEAKER_COOKIE, key, httponly=True, secure=is_secure)
            return response
        if not self._page.is_speaker(request):
            return html(WALL.closed(_NOT_THE_SPEAKER), 403)
        return whole_page(WALL)

    async def _state(self, request: Request) -> Response:
        if self._room:
            return html(WALL.open_room(self._room, self._url))
        is_here = from_this_machine(request.headers)
        return html(WALL.closed_room(listener.networks() if is_here else {}))

    async def _open(self, request: Request) -> Response:
        if not self._room:
            try:
                base = self._address_for_phones(request)
            except CricShotError as error:
                raise HTTPException(409, str(error)) from error
            self._room = self._new_room()
            self._url = f"{base}{self._room.token}/"
        return html("")

    def _address_for_phones(self, request: Request) -> str:
        if not from_this_machine(request.headers):
            # Only the browser knows what a proxy calls this server.
            seen_at = request.query_params.get("page", "")
            if urlsplit(seen_at).scheme not in ("http", "https"):
                raise CricShotError("The page is out of date. Reload it, and try again.")
            return urljoin(seen_at, "../room/")
        if (address := request.query_params.get("network", "")) not in listener.networks():
            raise CricShotError("This machine is no longer on that network. Choose another.")
        self._listener = listener.Listener(self._phones, address)
        return self._listener.url

    async def _clear(self, _: Request) -> Response:
        if self._room:
            self._room.wall.clear()
        return html("")

    async def _close(self, _: Request) -> Response:
        room, serving, self._room, self._listener = self._room, self._listener, None, None
        if room:
            room.close()
        if serving:
            serving.close()
            await asyncio.shield(serving.serving)
        return html("")
