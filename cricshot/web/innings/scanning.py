"""Opening a video or an earlier scan, and scanning it."""

import threading
from contextlib import closing
from pathlib import Path
from time import monotonic

import gradio as gr

from cricshot.classifier import stroke_finder
from cricshot.errors import CricShotError, DataError, VideoError
from cricshot.innings.scanner import HEADER_SLACK_S, scan
from cricshot.innings.shot_list import ShotList
from cricshot.pipeline import Pipeline
from cricshot.web.choices import Live
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.messages import OnList, Step
from cricshot.web.innings.parts import Parts, length, panel
from cricshot.web.serving.scratch import scratch
from cricshot.web.troubles import told
from cricshot.wording import clock


class Scanning:
    def __init__(self, parts: Parts, live: Live) -> None:
        self._parts, self._live = parts, live

    def list_saved(self, desk: Desk) -> Given:
        desk.library.empty_trash()
        lists = desk.library.lists()
        choices = [
            (f"{s.name} ({clock(s.duration_s, 0)})", list_id) for list_id, s in lists.items()
        ]
        return {self._parts.saved: gr.update(choices=choices, value=desk.shots and desk.shots.id)}

    def open_upload(self, desk: Desk, given: Given) -> Updates:
        """The box is emptied at once, so that the next file can be dropped on it."""
        parts = self._parts
        if not given[parts.upload]:
            return
        upload = Path(given[parts.upload])
        yield {parts.upload: None, parts.notice: panel("opening", upload.name)}
        try:
            shots = self._take_in(desk, upload)
        except (CricShotError, OSError) as error:
            yield {parts.notice: panel("refused", upload.name, told(error), desk.trashed)}
            return
        # A visitor has one scan at a time.
        if not desk.private and desk.is_open() and (old := desk.opened()).id != shots.id:
            desk.trash(old)
        updates = self._opened(desk, shots.id)
        yield updates if shots.state().finished else updates | self.ask(desk, given)

    def open_saved(self, desk: Desk, given: Given) -> Given:
        list_id = given[self._parts.saved]
        if not list_id or (desk.is_open() and desk.opened().id == list_id):
            return {}
        return self._opened(desk, list_id)

    def forget(self, desk: Desk, given: Given, on: OnList) -> Given:
        if desk.shots is None:
            return {}
        desk.trash(desk.opened(on.list_id))
        return self._opened(desk, None)

    def restore(self, desk: Desk, given: Given, on: Step) -> Given:
        """Undo the deletion of a scan. One that has taken its place goes to the trash in turn."""
        if (trashed := desk.trashed) is None or trashed.step != on.step:
            return {}
        if not trashed.place.is_dir():
            raise DataError("That scan has been erased by now. Upload its video again.")
        desk.trashed, list_id = None, trashed.place.name
        rival = desk.library.get(list_id) if desk.private else desk.shots
        if rival:
            desk.trash(rival)
        desk.library.restore(trashed.place)
        return self._opened(desk, list_id)

    def cancel(self, desk: Desk, given: Given) -> Given:
        desk.stop.set()
        return {self._parts.status: self._status(desk)}

    def ask(self, desk: Desk, given: Given) -> Given:
        """Ask for a scan, which then waits for its turn."""
        state = desk.opened().state()
        desk.stop.set()
        desk.stop = threading.Event()
        return {self._parts.status: panel("waiting", state), self._parts.asked: next(desk.serials)}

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

    def _take_in(self, desk: Desk, upload: Path) -> ShotList:
        try:
            stroke_finder(self._live())
            shots = desk.library.open(upload, keep=True)
        finally:
            # The list has its own copy, which is never served.
            scratch().discard(upload)
        if not desk.private and shots.state().duration_s > desk.longest_s:
            shots.delete()
            raise _too_long(desk)
        return shots

    def _opened(self, desk: Desk, list_id: str | None) -> Given:
        desk.stop.set()
        desk.take_up(desk.library.get(list_id))
        parts = self._parts
        cleared: Given = dict.fromkeys([parts.player, parts.file, parts.missed])
        texts = [parts.alike, parts.chosen, parts.done, parts.outcome, parts.time]
        cleared |= dict.fromkeys(texts, "")
        unfiltered = {
            parts.shots: [],
            parts.batters: [],
            parts.confidence: 0,
            parts.show: "Strokes",
        }
        cards = {parts.status: self._status(desk), parts.notice: panel("trashed", desk.trashed)}
        return cleared | unfiltered | self.list_saved(desk) | cards

    def _status(self, desk: Desk) -> str:
        if not desk.is_open():
            return panel("welcome")
        state, live = desk.opened().state(), self._live()
        if not state.finished:
            return panel("stopped", state, "")
        return panel("finished", state, isinstance(live, Pipeline) and live.id != state.model_id)


def _too_long(desk: Desk) -> VideoError:
    return VideoError(
        f"The video is longer than this page's limit of {length(desk.longest_s)}. "
        "Upload it in parts, or run CricShot on your own machine."
    )
