"""One run of a page's camera, over a websocket, from Start to Stop.

The page sends frames, and any text to stop. It is sent JSON objects, with some of these keys:

    session    its session's id. Frames may now be sent.
    taken      the answer to each frame: how many so far have not been dropped.
    skeleton   the striker's keypoints, or null.
    verdict, tally, replay    HTML.
    problem    why the run has ended, as text.
"""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from cricshot.errors import CricShotError
from cricshot.live.session import Call
from cricshot.pipeline import Pipeline, stroke_finder
from cricshot.shots import colour_of, describe
from cricshot.templating import Template
from cricshot.web.inputs import Demo
from cricshot.web.live.frames import FrameReader
from cricshot.web.live.registry import SessionRegistry
from cricshot.web.live.session import CameraSession
from cricshot.web.serving import settings
from cricshot.web.serving.page import UNEXPECTED, error_message
from cricshot.web.serving.storage import CLIP_CACHE
from cricshot.wording import DOUBTS

LIVE = Template(
    Path(__file__).parent / "templates" / "live.html",
    DOUBTS=DOUBTS,
    colour_of=colour_of,
    describe=describe,
    settings=settings,
)
NO_FRAMES = "The camera was stopped, as no picture came from it. Keep this page in view."
TIME_IS_UP = (
    f"A session on this server may last {settings.LIVE_VISITOR_S // 60} minutes, so that others "
    "get a turn. Save or discard any strokes, and start another."
)


async def serve_camera(demo: Demo, registry: SessionRegistry, socket: WebSocket) -> None:
    """Get the model ready, find the page a place, and follow its camera until that stops."""

    def ready_pipeline() -> Pipeline:
        CLIP_CACHE.make_room()
        (pipeline := stroke_finder(demo.catalog.live())).warm_up()
        return pipeline

    # The speaker's cookie also comes from the same site's other ports and subdomains.
    origin, host = socket.headers.get("origin"), socket.headers.get("host")
    is_speaker = demo.page.is_speaker(socket) and (not origin or urlsplit(origin).netloc == host)
    with suppress(WebSocketDisconnect):
        await socket.accept()
        try:
            pipeline = await asyncio.to_thread(ready_pipeline)
            session = registry.start(socket.query_params.get("session", ""), pipeline, is_speaker)
            await _Run(socket, registry, session).serve()
        except WebSocketDisconnect:
            raise
        except Exception as error:
            await socket.send_json({"problem": _explained(error)})
        await socket.close()


def _explained(error: Exception) -> str:
    if isinstance(error, CricShotError | OSError):
        return error_message(error)
    logging.getLogger(__name__).error("A live session failed.", exc_info=error)
    return UNEXPECTED


class _Run:
    """Frames are received, followed and replayed apart, so that none waits for a later stage."""

    def __init__(self, socket: WebSocket, registry: SessionRegistry, session: CameraSession):
        self._socket, self._registry = socket, registry
        self._session, self._feed = session, session.feed
        self._loop, self._outbox = asyncio.get_running_loop(), asyncio.Queue[Any]()
        self._unreplayed: deque[Call] = deque(maxlen=1)

    async def serve(self) -> None:
        """Send the page all that there is for it, and then raise whatever ended the run."""
        receiving, working = map(asyncio.create_task, (self._receive(), self._work()))
        try:
            while message := await self._outbox.get():
                await self._socket.send_json(message)
        finally:
            self._feed.close()
            receiving.cancel()
            outcomes = await asyncio.gather(receiving, working, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome

    def _post(self, **message: object) -> None:
        """Send a message, from any thread. An empty one is the last."""
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, message)

    async def _receive(self) -> None:
        session, feed, reader = self._session, self._feed, FrameReader()
        began, count = time.monotonic(), 0
        left_s = None if session.is_speakers else settings.LIVE_VISITOR_S - session.followed_s
        self._post(session=session.id, tally=LIVE.tally(session.tally.copy()))
        try:
            async with asyncio.timeout(left_s) as limit:
                while frame := await asyncio.wait_for(self._frame(), settings.LIVE_SILENCE_S):
                    feed.put(*await asyncio.to_thread(reader.read, frame))
                    self._post(taken=(count := count + 1) - feed.dropped)
        except TimeoutError:
            raise CricShotError(TIME_IS_UP if limit.expired() else NO_FRAMES) from None
        finally:
            session.followed_s += time.monotonic() - began
            feed.close()

    async def _frame(self) -> bytes | None:
        return (await self._socket.receive()).get("bytes")

    async def _work(self) -> None:
        try:
            await self._loop.run_in_executor(self._registry.followers, self._follow)
        finally:
            # Its one thread takes this after the last stroke's replay.
            await self._loop.run_in_executor(self._registry.replayer, self._post)

    def _follow(self) -> None:
        for event in self._session.follow(self._feed):
            if isinstance(event, Call):
                self._unreplayed.append(event)
                tally = LIVE.tally(self._session.tally)
                self._post(verdict=LIVE.verdict(event.analysis), tally=tally)
                self._registry.replayer.submit(self._replay_newest)
            elif (points := event.keypoints) is None:
                self._post(skeleton=None)
            else:
                self._post(skeleton=np.nan_to_num(points).astype(float).round(4).tolist())

    def _replay_newest(self) -> None:
        if not self._unreplayed:
            return
        try:
            player = self._session.replay(self._unreplayed.pop())
        except Exception as error:
            player = LIVE.no_replay(_explained(error))
        # Or it would play under the name of a later stroke.
        if not self._unreplayed:
            self._post(replay=player)
