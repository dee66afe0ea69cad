"""Lets a browser play a video from where it lies, by an address that tells nothing of the place.

An address cannot be guessed, so only a visitor who was sent it can fetch the file.
"""

import hmac
import os
import secrets
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from cricshot.web.serving.storage import temp_storage

_SECRET = secrets.token_bytes(32)
_HEADERS = {"Cache-Control": "private", "X-Content-Type-Options": "nosniff"}
_offered: dict[str, Path] = {}


def media_type(video: Path) -> str | None:
    """A video's type by its content, if a browser may play it, and by `Clip.player_times`."""
    with video.open("rb") as file:
        start = file.read(8)
    if start.endswith(b"ftyp"):
        return "video/mp4"
    return "video/webm" if start.startswith(b"\x1a\x45\xdf\xa3") else None


def media_address(video: Path) -> str:
    """Offer a video for as long as it exists. The address is relative to the page's root."""
    for token, path in _offered.copy().items():
        if not path.is_file():
            _offered.pop(token, None)
    token = hmac.digest(_SECRET, os.fsencode(video), "sha256")[:16].hex()
    _offered[token] = video
    return f"media/{token}"


def _fetch(request: Request) -> Response:
    video = _offered.get(request.path_params["token"])
    if not (video and video.is_file() and (kind := media_type(video))):
        return Response(status_code=404)
    temp_storage().touch(video)
    return FileResponse(
        video, 200, _HEADERS, kind, filename=video.name, content_disposition_type="inline"
    )


MEDIA_ROUTE = Route("/media/{token}", _fetch)
"""Serves each `media_address`, in any range of bytes."""
