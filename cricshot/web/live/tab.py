"""Adds the Live tab and its routes, and hands a saved session to the Innings tab."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute

from cricshot.errors import DataError
from cricshot.innings.shot_list import Library
from cricshot.vision.keypoints import GRIP, HEAD, LINKS
from cricshot.web.inputs import Demo
from cricshot.web.live.connection import LIVE, serve_camera
from cricshot.web.live.registry import SessionRegistry
from cricshot.web.replay import replay_area
from cricshot.web.serving.page import QUIET, showing_errors
from cricshot.web.serving.settings import LIVE_SIDE

_STATIC = Path(__file__).parent / "static"
LIVE_STYLE = _STATIC / "live.css"
_GONE = "That session is no longer held, as it was left for too long or the server was restarted."
_TELL_PAGE = "() => document.getElementById('live').dispatchEvent(new Event('{}'))"


class LiveTab:
    """The stage, whose script speaks to the server by itself until a session is saved."""

    def __init__(self, demo: Demo) -> None:
        page, self._private, self._registry = demo.page, demo.page.private, SessionRegistry()
        page.routes += [
            WebSocketRoute("/live", partial(serve_camera, demo, self._registry)),
            Route("/live/{session}", self._keep_or_discard, methods=["PUT", "DELETE"]),
        ]
        page.chores.append(self._registry.prune)
        page.resources.callback(self._registry.close)
        self._stage = replay_area(
            *(_STATIC / name for name in ("frames.js", "view.js", "live.js")),
            html_template=LIVE.stage(page.private),
            apply_default_css=False,
            body={"links": LINKS, "head": HEAD, "grip": GRIP},
            side=LIVE_SIDE,
            gone=_GONE,
        )

    def offer_innings(self, tabs: gr.Tabs, innings: gr.Tab, box: gr.File) -> None:
        """Let Save put a session's video in the Innings tab's upload `box`.

        On a private page that finds the saved shot list. A public page writes nothing to this
        machine's library, so there the video is scanned as any visitor's upload is.
        """

        async def save(asked: gr.EventData) -> tuple[str, Any]:
            with showing_errors():
                if not (session := self._registry.find(str(getattr(asked, "session", "")))):
                    raise DataError(_GONE)
                video = await asyncio.to_thread(session.save, Library() if self._private else None)
            self._registry.discard(session)
            return str(video), gr.update(selected=innings.id)

        saving = self._stage.save(save, None, [box, tabs], **QUIET)
        saving.success(None, js=_TELL_PAGE.format("saved"), **QUIET)
        saving.failure(None, js=_TELL_PAGE.format("unsaved"), **QUIET)

    async def _keep_or_discard(self, request: Request) -> Response:
        if not (session := self._registry.find(request.path_params["session"])):
            return Response(status_code=404)
        if request.method == "DELETE":
            await asyncio.wrap_future(self._registry.discard(session))
        return Response(status_code=204)
