"""The strokes as video, with their sound: a clip of each, or one highlight reel."""

import re
from itertools import accumulate, pairwise
from pathlib import Path

from cricshot.errors import DataError
from cricshot.innings.entries import Entry
from cricshot.innings.view import View
from cricshot.progress import Progress, silent
from cricshot.reports.innings.captions import write_cues
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.wording import printable

_NOT_IN_A_NAME = re.compile(r'[\s<>:"/\\|?*.]+')
_LONGEST_PART = 24
"""In characters, of which a file's name may have only 63 in some scripts."""


def write_clips(folder: Path, view: View, progress: Progress = silent) -> None:
    video, entries = view.shots.video(), _some(view)
    folder.mkdir()
    for done, entry in enumerate(entries):
        progress("Cutting", done / len(entries))
        write_excerpts(video, [view.cuts[entry.id]], folder / clip_name(view, entry))


def write_reel(path: Path, view: View, progress: Progress = silent) -> None:
    """Its captions go beside it, where players look for them."""
    entries = _some(view)
    spans = [view.cuts[entry.id] for entry in entries]
    cut = write_excerpts(view.shots.video(), spans, path, progress=progress)
    joins = accumulate((span.end_s - span.start_s for span in cut), initial=0.0)
    lines = [view.lines[entry.id] for entry in entries]
    write_cues(
        path.with_suffix(".vtt"), zip((Span(*j) for j in pairwise(joins)), lines, strict=True)
    )


def clip_name(view: View, entry: Entry) -> str:
    """Such as ``007-pull-Rohit_Sharma.mp4``."""
    number = view.numbers.get(entry.id)
    start = f"{number:03}" if number else f"{entry.standing}-{entry.find.contact_s * 10:06.0f}"
    names = (printable(name[:_LONGEST_PART]) for name in (entry.shot, entry.batter))
    parts = (_NOT_IN_A_NAME.sub("_", name) for name in names)
    return "-".join([start, *filter(None, parts)]) + ".mp4"


def _some(view: View) -> list[Entry]:
    if not view.entries:
        raise DataError("No stroke passes the filter, so there is nothing to cut. Widen it.")
    return view.entries
