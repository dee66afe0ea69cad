"""The guide to the built-in shots: each is played by the simulator, and answered by the model."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import gradio as gr
from anyio import to_thread

from cricshot.errors import CricShotError
from cricshot.models.registry import Classifier
from cricshot.pipeline import as_stroke_finder
from cricshot.shots import find_shot
from cricshot.video.reader import read_clip
from cricshot.web.inputs import Demo, ModelProvider
from cricshot.web.media import media_address
from cricshot.web.rendering import CARDS
from cricshot.web.replay import Replay, replay_area
from cricshot.web.serving.page import LATEST, error_message

OPENING = "cover_drive"
"""The shot on which the served page opens."""


class Entry(NamedTuple):
    """A shot's part of the guide, and the video that it plays."""

    html: str
    video: Path


class Guide:
    """Makes each entry once for each live model, on a thread of its own, and shares it.

    So no visitor takes a place in a queue for one, and a crowd causes no more work than one person.
    """

    def __init__(self, live: ModelProvider) -> None:
        self._live, self._lock = live, threading.Lock()
        self._worker = ThreadPoolExecutor(1, "cricshot-guide")
        self._model: Classifier | None = None
        self._entries: dict[str, Future[Entry]] = {}

    def entry(self, shot: str) -> Future[Entry]:
        """A built-in shot's entry. One that failed, or whose video is gone, is made again."""
        model = self._live()
        with self._lock:
            if model is not self._model:
                self._model, self._entries = model, {}
            made = self._entries.get(shot)
            if not made or (made.done() and (made.exception() or not made.result().video.exists())):
                made = self._entries[shot] = self._worker.submit(_make_entry, model, shot)
            return made


def _make_entry(model: Classifier, shot: str) -> Entry:
    # The server's start need not wait for the simulator to be imported.
    from cricshot.simulation.guide import video_of

    clip = read_clip(video := video_of(shot))
    if pipeline := as_stroke_finder(model):
        model = pipeline.without_gate()
    analysis = model.analyse(clip, video.name)
    replay = Replay(clip, analysis, video) if analysis.shot else None
    player = replay.player() if replay else CARDS.plain_player(media_address(video))
    return Entry(CARDS.guide(shot, analysis, player), replay.video if replay else video)


def add_guide(demo: Demo, opening: str | None) -> None:
    """Add the place of an entry, which a chip of `known_shots` fills. `opening`'s is begun now."""
    guide = Guide(demo.catalog.live)
    area = replay_area("guide.js", elem_id="guide", busy=CARDS.guide_busy(), opening=opening)
    if opening:
        guide.entry(opening)

    async def show(chosen: gr.EventData) -> str:
        if not (shot := find_shot(str(getattr(chosen, "shot", "")))):
            return ""
        try:
            made = asyncio.wrap_future(await to_thread.run_sync(guide.entry, shot.name))
            # A visitor who leaves must not cancel what others are waiting for.
            return (await asyncio.shield(made)).html
        except (CricShotError, OSError) as error:
            return CARDS.guide_failed(error_message(error))

    area.choose(show, None, area, concurrency_limit=None, **LATEST)
