"""What leaves the tab: downloads, and strokes for the store."""

import shutil
from collections.abc import Callable
from html import escape
from pathlib import Path
from zipfile import ZipFile

import gradio as gr

from cricshot.dataset.from_innings import send_checked, send_unsure
from cricshot.dataset.intake import Summary
from cricshot.dataset.store import Store
from cricshot.innings.view import View
from cricshot.progress import Progress
from cricshot.reports.innings.folder import CLIPS, LISTS, REEL
from cricshot.reports.innings.footage import write_clips, write_reel
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.parts import Parts
from cricshot.web.serving.scratch import scratch
from cricshot.wording import counted


class Sending:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def export(self, desk: Desk, given: Given, name: str) -> Updates:
        view, file = desk.view(self._parts.filter(given)), self._parts.file
        yield {file: None}
        with scratch().result() as folder:
            path = folder / name
            if name in LISTS:
                LISTS[name](path, view)
            elif name == REEL:
                write_reel(path, view, _shown())
            else:
                _zip_clips(path, view)
        yield {file: [str(made) for made in sorted(folder.iterdir())]}

    def send_checked(self, desk: Desk, given: Given) -> Given:
        return _send(send_checked, desk, "No stroke has a shot that you saved.", "in the data set")

    def send_unsure(self, desk: Desk, given: Given) -> Given:
        return _send(send_unsure, desk, "No stroke is unsure.", "in line for the next sync")


def _send(
    send: Callable[[Store, View, Progress], Summary], desk: Desk, nothing: str, where: str
) -> Given:
    summary = send(Store(), desk.view(), _shown())
    for problem in (*summary.unknown, *summary.problems):
        gr.Warning(escape(problem))
    total = summary.new_clips + summary.known_clips
    gr.Info(f"{counted(total, 'stroke')} {where} ({summary.new_clips} new)." if total else nothing)
    return {}


def _zip_clips(path: Path, view: View) -> None:
    write_clips(clips := path.with_name(CLIPS), view, _shown())
    with ZipFile(path, "w") as archive:
        for clip in sorted(clips.iterdir()):
            archive.write(clip, f"{CLIPS}/{clip.name}")
    shutil.rmtree(clips)


def _shown() -> Progress:
    bar = gr.Progress()
    return lambda step, done: bar(done, step)
