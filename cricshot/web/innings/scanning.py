"""Opening a video or an earlier scan, and scanning it."""

import threading
from contextlib import closing
from pathlib import Path
from time import monotonic

import gradio as gr

from cricshot.classifier import stroke_finder
from cricshot.errors import CricShotError, VideoError
from cricshot.innings.scanner import HEADER_SLACK_S, scan
from cricshot.pipeline import Pipeline
from cricshot.web.choices import Live
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.parts import Parts, length, panel
from cricshot.web.serving.scratch import scratch
from cricshot.web.troubles import told
from cricshot.wording import clock

"""A video may run a little longer than its header says, and a false header a lot longer."""


class Scanning:
    def __init__(self, parts: Parts, live: Live) -> None:
        self._parts, self._live = parts, live

    def list_saved(self, desk: Desk) -> Given:
        lists = desk.library.lists()
        choices = [
            (f"{s.name} ({clock(s.duration_s, 0)})", list_id) for list_id, s in lists.items()
        ]
        return {self._parts.saved: gr.update(choices=choices, value=desk.shots and desk.shots.id)}

    def open_upload(self, desk: Desk, given: Given) -> Given:
        upload = Path(given[self._parts.upload])
        try:
            stroke_finder(self._live())
            shots = desk.library.open(upload, keep=True)
        finally:
            # The list has its own copy, which is never served.
            scratch().discard(upload)
        if not desk.private:
            if shots.state().duration_s > desk.longest_s:
                shots.delete()
                raise _too_long(desk)
            # A visitor has no way back to an earlier scan.
            if desk.shots and desk.shots.id != shots.id and desk.shots.folder.is_dir():
                desk.stop.set()
                desk.shots.delete()
        return self._opened(desk, shots.id)

    def open_saved(self, desk: Desk, given: Given) -> Given:
        list_id = given[self._parts.saved]
        if not list_id or (desk.shots and desk.shots.id == list_id):
            return {}
        return self._opened(desk, list_id)

    def forget(self, desk: Desk, given: Given) -> Given:
        desk.stop.set()
        desk.opened().delete()
        return self._opened(desk, None) | {self._parts.upload: None}

    def cancel(self, desk: Desk, given: Given) -> Given:
        desk.stop.set()
        return {self._parts.status: self._status(desk)}

    def ask(self, desk: Desk, given: Given, again: bool) -> Given:
        """Comes before the wait for a turn. Unless `again`, a scanned video is only opened."""
        state = desk.opened().state()
        if state.finished and not again:
            return {}
        desk.stop.set()
        desk.stop = threading.Event()
        return {self._parts.status: panel("waiting", state)}

    def scan(self, desk: Desk, given: Given) -> Updates:
        parts, stop = self._parts, desk.stop
        if stop.is_set():
            return
        shots, pipeline = desk.opened(), stroke_finder(self._live())
        began, first, state = monotonic(), None, shots.state()
        yield {parts.status: panel("scanning", state, None, None)}
        try:
            with closing(scan(shots, pipeline)) as shares:
                for share in shares:
                    if stop.is_set():
                        break
                    if (state := shots.state()).scanned_s > desk.longest_s + HEADER_SLACK_S:
                        raise _too_long(desk)
                    began, first = (monotonic(), share) if first is None else (began, first)
                    rate = (share - first) / (monotonic() - began + 1e-3)
                    left_s = (1 - share) / rate if rate else None
                    yield {
                        parts.status: panel("scanning", state, share, left_s),
                        parts.found: len(shots.entries()),
                    }
        except (CricShotError, OSError) as error:
            if not stop.is_set():
                yield {parts.status: panel("stopped", state, told(error))}
            return
        if desk.stop is stop:
            yield {parts.status: self._status(desk)}

    def _opened(self, desk: Desk, list_id: str | None) -> Given:
        desk.stop.set()
        desk.take_up(desk.library.get(list_id))
        parts = self._parts
        cleared = {
            parts.player: None,
            parts.file: None,
            parts.alike: "",
            parts.chosen: panel("hint"),
        }
        unfiltered = {
            parts.shots: [],
            parts.batters: [],
            parts.confidence: 0,
            parts.show: "Strokes",
        }
        return cleared | unfiltered | self.list_saved(desk) | {parts.status: self._status(desk)}

    def _status(self, desk: Desk) -> str:
        if desk.shots is None:
            return panel("welcome")
        state, live = desk.shots.state(), self._live()
        if not state.finished:
            return panel("stopped", state, "")
        return panel("finished", state, isinstance(live, Pipeline) and live.id != state.model_id)


def _too_long(desk: Desk) -> VideoError:
    return VideoError(f"The video is longer than this page's limit of {length(desk.longest_s)}.")
