"""What the server holds of one visitor's work on an innings."""

import threading
from typing import Any

from cricshot.errors import DataError
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.library import Library
from cricshot.innings.shot_list import ShotList
from cricshot.innings.view import View
from cricshot.web.serving.limits import allowance
from cricshot.web.serving.scratch import scratch

Given = dict[Any, Any]
"""A handler's inputs, or its updates, by component."""


class Desk:
    """A `private` one works on this machine's shot lists. Any other has its own, for a while."""

    def __init__(self, private: bool) -> None:
        self.private, self.longest_s = private, allowance(private).scan_s
        self.library = Library(None if private else scratch().new_path(served=False))
        self.stop = threading.Event()
        self.shots: ShotList | None = None
        self.chosen_id: int | None = None

    def take_up(self, shots: ShotList | None) -> None:
        self.shots, self.chosen_id = shots, None

    def opened(self) -> ShotList:
        if self.shots is None or not self.shots.folder.is_dir():
            raise DataError("No innings is open. Upload a video first.")
        if not self.private:
            scratch().touch(self.library.folder)
        return self.shots

    def view(self, chosen: Filter | None = None) -> View:
        """It reads the whole list, so a handler asks once, and again only after a change."""
        return View.of(self.opened(), chosen)

    def entry(self) -> Entry:
        shots = self.opened()
        if self.chosen_id is None:
            raise DataError("Click on a stroke first.")
        return shots.entry(self.chosen_id)

    def close(self) -> None:
        self.stop.set()
        if not self.private:
            scratch().discard(self.library.folder)
