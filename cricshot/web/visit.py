"""What the server holds of one visitor's clip."""

from dataclasses import dataclass
from pathlib import Path

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.survey import Survey
from cricshot.web.serving.memory import give_back_memory
from cricshot.web.serving.scratch import scratch
from cricshot.web.troubles import NOT_HELD

_LONG_FRAMES = 100
"""A shorter clip's memory is kept for the next one, which is quicker."""


@dataclass(frozen=True)
class Visit:
    """It holds no pixels, since a decoded clip is large and visitors are many."""

    path: str
    model: str
    """What stands for it in the page's menu."""
    analysis: Analysis
    survey: Survey | None = None
    """Only our own models make one."""

    def is_kept(self) -> bool:
        return Path(self.path).is_file()


def still_here(visit: Visit | None) -> Visit:
    if visit is None or not visit.is_kept():
        raise gr.Error(NOT_HELD, print_exception=False)
    return visit


class _Newest:
    """The newest clip stays decoded, for the questions that follow an answer.

    One can take 300 MB, so only work in the queue for clips may open another.
    """

    def __init__(self) -> None:
        self._held: tuple[Path, int | None, Clip] | None = None

    def open(self, path: str) -> Clip:
        file = Path(path)
        scratch().touch(file)
        changed = file.stat().st_mtime_ns if file.is_file() else None
        if (held := self._held) and held[:2] == (file, changed):
            return held[2]
        # Or two would be in memory while the new one is read.
        del held
        self.drop()
        clip = read_clip(path)
        self._held = (file, changed, clip)
        return clip

    def drop(self) -> None:
        held, self._held = self._held, None
        if held and len(held[2]) > _LONG_FRAMES:
            del held
            give_back_memory()

    def drop_if_deleted(self) -> None:
        if (held := self._held) and not held[0].is_file():
            del held
            self.drop()


NEWEST = _Newest()
