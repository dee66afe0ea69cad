"""What leaves the tab: downloads, and strokes for the store."""

import shutil
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

import gradio as gr

from cricshot.dataset.feedback import Outcome, SendResult, send_checked, send_unsure
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from cricshot.innings.view import ShotListView
from cricshot.progress import Progress
from cricshot.reports.export_folder import CLIPS, LISTS, REEL
from cricshot.reports.innings import in_words, write_clips, write_reel
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Given, edition
from cricshot.web.innings.parts import Parts, panel
from cricshot.web.serving.scratch import scratch
from cricshot.wording import clock, counted

_SENT: dict[Outcome, str] = {
    "added": "Added to the data set",
    "updated": "Label updated",
    "unchanged": "In the data set already",
    "withdrawn": "Label withdrawn, as it is deleted, a replay or no longer checked",
    "queued": "Put in line for the next sync",
    "waiting": "In line already",
    "answered": "Not sent, as the annotators have answered",
    "removed": "Not sent, as you removed it from the data set",
    "hidden": "Changed since it was sent, but left alone as the filter hides it",
}


class Sending:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def export(self, desk: Desk, given: Given, name: str) -> Updates:
        parts = self._parts
        view = desk.view(parts.filter(given))
        yield {parts.file: None, parts.outcome: ""}
        with scratch().result() as folder:
            path = folder / name
            if name in LISTS:
                LISTS[name](path, view)
            elif name == REEL:
                write_reel(path, view, _shown())
            else:
                _zip_clips(path, view)
        if edition(desk.view(view.filter)) != edition(view):
            raise DataError(f"The list changed while {name} was being made. Ask for it again.")
        desk.offered = edition(view)
        narrowed = f" (filter: {words})" if (words := in_words(view.filter)) else ""
        line = f"{name} is ready, with {counted(len(view.entries), 'stroke')}{narrowed}."
        if not view.state.finished:
            line += " The scan has not finished, so later strokes are missing."
        yield {
            parts.file: [str(made) for made in sorted(folder.iterdir())],
            parts.outcome: panel("outcome", [line]),
        }

    def send_checked(self, desk: Desk, given: Given) -> Given:
        nothing = "No stroke that the filter shows is checked. Save a stroke's shot to check it."
        return self._send(send_checked, desk, given, nothing)

    def send_unsure(self, desk: Desk, given: Given) -> Given:
        return self._send(send_unsure, desk, given, "No stroke that the filter shows is unsure.")

    def _send(
        self,
        send: Callable[[Store, ShotListView, Progress], SendResult],
        desk: Desk,
        given: Given,
        nothing: str,
    ) -> Given:
        view = desk.view(self._parts.filter(given))
        delivery = send(Store(), view, _shown())
        lines = [
            f"{words}: {counted(len(entries), 'stroke')} "
            f"({', '.join(clock(entry.contact_s) for entry in entries)})."
            for outcome, words in _SENT.items()
            if (entries := delivery.strokes.get(outcome))
        ]
        lines += [f"Not sent: {problem}" for problem in delivery.problems]
        desk.offered = desk.offered or edition(view)
        return {self._parts.outcome: panel("outcome", lines or [nothing])}


def _zip_clips(path: Path, view: ShotListView) -> None:
    write_clips(clips := path.with_name(CLIPS), view, _shown())
    with ZipFile(path, "w") as archive:
        for clip in sorted(clips.iterdir()):
            archive.write(clip, f"{CLIPS}/{clip.name}")
    shutil.rmtree(clips)


def _shown() -> Progress:
    bar = gr.Progress()
    return lambda step, done: bar(done, step)
