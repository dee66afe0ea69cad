"""What the server holds of one visitor's work on an innings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from cricshot.errors import CricShotError, DataError
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.library import Library
from cricshot.innings.shot_list import ShotList
from cricshot.innings.view import View

Given = dict[Any, Any]
"""A handler's inputs, or its updates, by component."""


class Desk:
    """A `private` one works on this machine's shot lists. Any other has its own, for a while."""

    def __init__(self, private: bool) -> None:
        self._temporary = None if private else TemporaryDirectory(prefix="cricshot-innings-")
        self.library = Library(Path(self._temporary.name) if self._temporary else None)
        self.stop = threading.Event()
        self.shots: ShotList | None = None
        self.chosen_id: int | None = None

    def take_up(self, shots: ShotList | None) -> None:
        self.shots, self.chosen_id = shots, None

    def view(self, chosen: Filter | None = None) -> View:
        if self.shots is None or not self.shots.folder.is_dir():
            raise DataError("No innings is open. Upload a video first.")
        return View.of(self.shots, chosen)

    def entry(self) -> Entry:
        shots = self.view().shots
        if self.chosen_id is None:
            raise DataError("Click on a stroke first.")
        return shots.entry(self.chosen_id)

    def close(self) -> None:
        self.stop.set()
        if self._temporary:
            self._temporary.cleanup()


@contextmanager
def telling() -> Iterator[None]:
    """Shows the visitor what they can put right. Gradio takes a message for HTML."""
    try:
        yield
    except CricShotError as error:
        raise gr.Error(escape(str(error)), print_exception=False) from error
    except OSError as error:
        raise gr.Error(f"A file could not be used ({error.strerror}).") from error
