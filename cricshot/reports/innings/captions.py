"""WebVTT captions, with a line of commentary for each stroke."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from cricshot.innings.view import View
from cricshot.video.excerpts import Span
from cricshot.wording import printable


def write_captions(path: Path, view: View) -> None:
    """For the video that was scanned."""
    write_cues(path, [(view.spans[entry.id], view.lines[entry.id]) for entry in view.entries])


def write_cues(path: Path, cues: Iterable[tuple[Span, str]]) -> None:
    blocks = [
        f"{number}\n{_stamp(span.start_s)} --> {_stamp(span.end_s)}\n{_one_line(line)}\n"
        for number, (span, line) in enumerate(cues, start=1)
    ]
    path.write_text("\n".join(["WEBVTT\n", *blocks]), encoding="utf-8")


def _one_line(text: str) -> str:
    """A model's labels may hold anything, and an empty line would end the cue."""
    return escape(printable(text), quote=False)


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
