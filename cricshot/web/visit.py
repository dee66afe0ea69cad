"""What the server holds of one visitor's clip."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.classifier import Classifier
from cricshot.errors import VideoError
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.survey import Survey


@dataclass(frozen=True)
class Visit:
    """It holds no pixels, since a decoded clip is large and visitors are many."""

    path: str
    analysis: Analysis
    survey: Survey | None = None
    """Only our own models make one."""

    def is_kept(self) -> bool:
        return Path(self.path).is_file()


def still_here(visit: Visit | None) -> Visit:
    if visit is None or not visit.is_kept():
        raise gr.Error("The clip is no longer held. Upload it again.", print_exception=False)
    return visit


def open_clip(path: str) -> Clip:
    """The newest clip stays decoded, for the questions that follow an answer."""
    file = Path(path)
    return _decoded(path, file.stat().st_mtime_ns if file.is_file() else None)


@lru_cache(maxsize=1)
def _decoded(path: str, changed: int | None) -> Clip:
    return read_clip(path)


def classify_upload(classifier: Classifier, path: str | None) -> Analysis:
    """The result names the file, and not the folder in which the server keeps it."""
    if path is None:
        return Analysis.failure("", classifier.name, VideoError("No video was sent."))
    name = Path(path).name
    try:
        return classifier.analyse(read_clip(path), name)
    except VideoError as error:
        return Analysis.failure(name, classifier.name, error)
