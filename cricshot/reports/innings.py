"""Writes a shot list as CSV, JSON, Sportscode XML, WebVTT captions, video and an HTML report.

Each writer takes a `ShotListView`, so corrections and the filter reach them all.
"""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from jinja2 import Environment, PackageLoader, StrictUndefined

from cricshot.errors import DataError
from cricshot.innings import view as summary
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.view import ShotListView, shot_mix
from cricshot.progress import Progress, silent
from cricshot.shots import colour_of, title
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.vision.pixels import data_address
from cricshot.wording import clock, counted, percent, printable

COLUMNS = (
    *("number", "start_s", "contact_s", "end_s", "shot", "confidence", "status", "batter", "hand"),
    *("standing", "model_shot", "time", "video", "counted_as"),
)
# A spreadsheet would run a cell that starts so; some take the full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")

_NOT_IN_XML = str.maketrans("\ufffe\uffff", "??")
"""Beside the control characters. ElementTree writes them all, and no reader then takes the file."""

_NOT_IN_A_NAME = re.compile(r'[\s<>:"/\\|?*.]+')
_LONGEST_PART = 24
"""In characters, of which a file's name may have only 63 in some scripts."""

CHARTS_STYLE = Path(__file__).with_name("templates") / "charts.css"


def write_csv(path: Path, *views: ShotListView) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(COLUMNS) + writer.dialect.lineterminator)
        for view in views:
            for entry in view.entries:
                row = _row(view, entry) | {"video": view.state.name}
                writer.writerow(_as_text(row[column]) for column in COLUMNS)


def write_json(path: Path, view: ShotListView) -> None:
    state = view.state
    document = {
        "video": state.name,
        "sha256": view.shots.id,
        "first_frame_s": None if state.start_s is None else view.extent.start_s,
        "duration_s": round(view.extent.end_s, 3),
        "model": state.model,
        "finished": state.finished,
        "totals": {"shots": dict(shot_mix(view.named)), "unsure": len(view.unsure)},
        "strokes": _described(view, view.counted),
        "replays": _described(view, view.replays),
    }
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def _described(view: ShotListView, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [
        _row(view, entry)
        | {
            "replay_of_s": entry.prediction.replay_of_s if entry.kind == "replay" else None,
            "slow_motion": entry.prediction.seems_slow,
            "probabilities": entry.prediction.probabilities,
            "commentary": view.lines[entry.id],
        }
        for entry in entries
    ]


def _row(view: ShotListView, entry: Entry) -> dict[str, Any]:
    prediction = entry.prediction
    return {
        "number": view.numbers.get(entry.id),
        "start_s": prediction.start_s,
        "contact_s": prediction.contact_s,
        "end_s": prediction.end_s,
        "shot": entry.shot,
        "confidence": entry.confidence,
        "status": entry.status,
        "batter": entry.edits.batter,
        "hand": entry.hand,
        "standing": entry.kind,
        "model_shot": prediction.shot,
        "time": clock(prediction.contact_s),
        "counted_as": _counted_as(entry),
    }


def _counted_as(entry: Entry) -> str | None:
    """The column to sum up by, since ``shot`` holds guesses too."""
    if entry.kind != "stroke":
        return None
    return entry.category


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_sportscode(path: Path, view: ShotListView) -> None:
    root = Element("file")
    instances = SubElement(root, "ALL_INSTANCES")
    for number, entry in enumerate(view.entries, start=1):
        # A click on an instance plays just that, so it holds the run-up as a clip does.
        span = view.spans[entry.id]
        start_s, end_s = round(span.start_s, 3), round(min(span.end_s, view.extent.end_s), 3)
        instance = _add(
            instances, "instance", ID=number, start=start_s, end=end_s, code=entry.category
        )
        labels = {
            "Batter": entry.batter,
            "Hand": entry.hand,
            "Status": entry.status,
            "Best guess": entry.shot if entry.status == "uncertain" else "",
            "Not counted": "" if entry.kind == "stroke" else entry.kind,
        }
        for group, text in labels.items():
            if text:
                _add(instance, "label", group=group, text=text)
    rows = SubElement(root, "ROWS")
    for shot, _ in Counter(entry.category for entry in view.entries).most_common():
        red, green, blue = (257 * level for level in bytes.fromhex(colour_of(shot)[1:]))
        _add(rows, "row", code=shot, R=red, G=green, B=blue)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, tag: str, **fields: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in fields.items():
        SubElement(element, name).text = printable(str(value)).translate(_NOT_IN_XML)
    return element


def write_captions(path: Path, view: ShotListView) -> None:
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


def write_clips(folder: Path, view: ShotListView, progress: Progress = silent) -> None:
    video, entries = view.shots.video(), _some(view)
    folder.mkdir()
    for done, entry in enumerate(entries):
        progress("Cutting", done / len(entries))
        write_excerpts(video, [view.cuts[entry.id]], folder / clip_name(view, entry))


def write_reel(path: Path, view: ShotListView, progress: Progress = silent) -> None:
    """Its captions go beside it, where players look for them."""
    entries = _some(view)
    spans = [view.cuts[entry.id] for entry in entries]
    cut = write_excerpts(view.shots.video(), spans, path, progress=progress)
    joins = accumulate((span.end_s - span.start_s for span in cut), initial=0.0)
    lines = [view.lines[entry.id] for entry in entries]
    write_cues(
        path.with_suffix(".vtt"), zip((Span(*j) for j in pairwise(joins)), lines, strict=True)
    )


def clip_name(view: ShotListView, entry: Entry) -> str:
    """Such as ``007-pull-Rohit_Sharma.mp4``."""
    number = view.numbers.get(entry.id)
    start = f"{number:03}" if number else f"{entry.kind}-{entry.contact_s * 10:06.0f}"
    names = (printable(name[:_LONGEST_PART]) for name in (entry.shot, entry.batter))
    parts = (_NOT_IN_A_NAME.sub("_", name) for name in names)
    return "-".join([start, *filter(None, parts)]) + ".mp4"


def _some(view: ShotListView) -> list[Entry]:
    if not view.entries:
        raise DataError("No stroke passes the filter, so there is nothing to cut. Widen it.")
    return view.entries


def _towards(bearing: float, radius: float) -> tuple[float, float]:
    angle = math.radians(bearing)
    return round(radius * math.sin(angle), 1), round(-radius * math.cos(angle), 1)


def _sureness(entry: Entry) -> str:
    if entry.status == "checked":
        return "checked"
    return percent(entry.confidence)


def in_words(chosen: Filter) -> str:
    """A filter as a phrase, which is empty where it narrows nothing down."""
    parts = [
        ", ".join(map(title, chosen.shots)),
        ", ".join(chosen.batters),
        f"confidence from {chosen.least_confidence:.0%}" if chosen.least_confidence else "",
        "only the unsure" if chosen.unsure_only else "",
    ]
    return "; ".join(filter(None, parts))


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"summary": summary, "towards": _towards}
TEMPLATES.filters |= {
    "clock": clock,
    "colour": colour_of,
    "counted": counted,
    "data_address": data_address,
    "in_words": in_words,
    "percent": percent,
    "shot": title,
    "sureness": _sureness,
}


def write_report(path: Path, view: ShotListView) -> None:
    path.write_text(TEMPLATES.get_template("report.html").render(view=view), encoding="utf-8")
