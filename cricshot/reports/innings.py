"""Writes a shot list as CSV, JSON, Sportscode XML, WebVTT captions, video and an HTML report.

Each writer takes a `ShotListView`, so corrections and the filter reach them all. `ExportFolder`
puts the files in place, and never over one that is not an export.
"""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from pydantic import TypeAdapter, ValidationError

from cricshot.errors import DataError
from cricshot.files import content_id, disk_full_errors, move, read_retrying, write_atomic
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.view import ShotListView, by_batter, field_maps, over_time, shot_mix, unplaced
from cricshot.progress import Progress, silent, track
from cricshot.shots import colour_of, title
from cricshot.templating import Template
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.vision.pixels import data_address
from cricshot.wording import clock, percent, printable

CSV, CLIPS = "shots.csv", "clips"
REEL, REEL_CAPTIONS = "highlights.mp4", "highlights.vtt"
_MANIFEST = ".cricshot-exports.json"
COLUMNS = (
    *("number", "start_s", "contact_s", "end_s", "shot", "confidence", "status", "batter", "hand"),
    *("standing", "model_shot", "time", "video", "counted_as", "maybe_replay_of_s"),
)
# A spreadsheet would run a cell that starts so; some take the full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")

_NOT_IN_XML = str.maketrans("\ufffe\uffff", "??")
"""ElementTree writes these, as it does control characters, and no reader then takes the file."""

_NOT_IN_A_NAME = re.compile(r'[\s<>:"/\\|?*.]+')
_LONGEST_PART = 24
"""A length in characters, of which a file's name may have only 63 in some scripts."""

_TEMPLATES = Path(__file__).with_name("templates")
CHARTS_STYLE = _TEMPLATES / "charts.css"


def write_csv(path: Path, *views: ShotListView) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(COLUMNS) + writer.dialect.lineterminator)
        for view in views:
            for row in table_rows(view):
                writer.writerow(_escape_formula(row[column]) for column in COLUMNS)


def table_rows(view: ShotListView) -> list[dict[str, Any]]:
    """Return a row of `COLUMNS` for each entry."""
    return [_row(view, entry) | {"video": view.state.name} for entry in view.entries]


def write_json(path: Path, view: ShotListView) -> None:
    path.write_text(json.dumps(json_document(view), indent=2) + "\n", encoding="utf-8")


def json_document(view: ShotListView) -> dict[str, Any]:
    """Return the content of ``shots.json``."""
    state = view.state
    return {
        "video": state.name,
        "sha256": view.shots.id,
        "first_frame_s": None if state.start_s is None else view.extent.start_s,
        "duration_s": round(view.extent.end_s, 3),
        "model": state.model,
        "finished": state.finished,
        "totals": {"shots": dict(shot_mix(view.named)), "unsure": len(view.unsure)},
        "strokes": [_json_row(view, entry) for entry in view.counted],
        "replays": [_json_row(view, entry) for entry in view.replays],
    }


def _json_row(view: ShotListView, entry: Entry) -> dict[str, Any]:
    return _row(view, entry) | {
        "replay_of_s": entry.replay_of_s,
        "slow_motion": entry.prediction.seems_slow,
        "probabilities": entry.prediction.probabilities,
        "commentary": view.lines[entry.id],
    }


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
        # This is the column to sum up by, since "shot" holds guesses too.
        "counted_as": entry.category if entry.kind == "stroke" else None,
        "maybe_replay_of_s": entry.maybe_replay_of_s,
    }


def _escape_formula(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_sportscode(path: Path, view: ShotListView) -> None:
    """Write a Sportscode XML timeline, with a row for each shot and one for the unsure."""
    root = Element("file")
    instances = SubElement(root, "ALL_INSTANCES")
    for number, entry in enumerate(view.entries, start=1):
        # A click on an instance plays just that, so it holds the run-up as a clip does.
        span = view.spans[entry.id]
        start_s, end_s = round(span.start_s, 3), round(min(span.end_s, view.extent.end_s), 3)
        instance = _add_element(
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
                _add_element(instance, "label", group=group, text=text)
    rows = SubElement(root, "ROWS")
    for shot, _ in Counter(entry.category for entry in view.entries).most_common():
        red, green, blue = (257 * level for level in bytes.fromhex(colour_of(shot)[1:]))
        _add_element(rows, "row", code=shot, R=red, G=green, B=blue)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add_element(parent: Element, tag: str, **fields: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in fields.items():
        SubElement(element, name).text = printable(str(value)).translate(_NOT_IN_XML)
    return element


def write_captions(path: Path, view: ShotListView) -> None:
    """Write the commentary as WebVTT captions for the video that was scanned."""
    _write_vtt(path, (view.spans[entry.id] for entry in view.entries), view)


def _write_vtt(path: Path, spans: Iterable[Span], view: ShotListView) -> None:
    """Write the commentary on each of a view's entries, at these times."""
    blocks = ["WEBVTT\n"]
    for number, (span, entry) in enumerate(zip(spans, view.entries, strict=True), start=1):
        # A model's labels may hold anything, and an empty line would end the cue.
        line = escape(printable(view.lines[entry.id]), quote=False)
        blocks.append(f"{number}\n{_vtt_time(span.start_s)} --> {_vtt_time(span.end_s)}\n{line}\n")
    path.write_text("\n".join(blocks), encoding="utf-8")


def _vtt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def write_clips(folder: Path, view: ShotListView, progress: Progress = silent) -> None:
    video, entries = view.shots.video(), _entries_to_cut(view)
    folder.mkdir()
    for entry in track(entries, "Cutting", progress):
        write_excerpts(video, [view.cuts[entry.id]], folder / clip_name(view, entry))


def write_reel(path: Path, view: ShotListView, progress: Progress = silent) -> None:
    """Write the strokes end to end, with captions beside the file, where players look for them."""
    spans = [view.cuts[entry.id] for entry in _entries_to_cut(view)]
    cut = write_excerpts(view.shots.video(), spans, path, progress=progress)
    joins = accumulate((span.end_s - span.start_s for span in cut), initial=0.0)
    _write_vtt(path.with_suffix(".vtt"), starmap(Span, pairwise(joins)), view)


def clip_name(view: ShotListView, entry: Entry) -> str:
    """Name a stroke's clip, such as ``007-pull-Rohit_Sharma.mp4``."""
    number = view.numbers.get(entry.id)
    start = f"{number:03}" if number else f"{entry.kind}-{entry.contact_s * 10:06.0f}"
    names = (printable(name[:_LONGEST_PART]) for name in (entry.shot, entry.batter))
    parts = (_NOT_IN_A_NAME.sub("_", name) for name in names)
    return "-".join([start, *filter(None, parts)]) + ".mp4"


def _entries_to_cut(view: ShotListView) -> list[Entry]:
    if not view.entries:
        raise DataError("No stroke passes the filter, so there is nothing to cut. Widen it.")
    return view.entries


def _towards(bearing: float, radius: float) -> tuple[float, float]:
    angle = math.radians(bearing)
    return round(radius * math.sin(angle), 1), round(-radius * math.cos(angle), 1)


def _confidence_text(entry: Entry) -> str:
    return "checked" if entry.status == "checked" else percent(entry.confidence)


def in_words(chosen: Filter) -> str:
    """Describe a filter in a phrase, which is empty where the filter narrows nothing down."""
    parts = [
        ", ".join(map(title, chosen.shots)),
        ", ".join(chosen.batters),
        f"confidence from {chosen.least_confidence:.0%}" if chosen.least_confidence else "",
        "only the unsure" if chosen.unsure_only else "",
        "only the possible replays" if chosen.maybe_replays_only else "",
    ]
    return "; ".join(filter(None, parts))


HELPERS = {"colour": colour_of, "data_address": data_address, "sureness": _confidence_text}
"""What every template that shows entries needs."""
_SUMMARIES = {f.__name__: f for f in (by_batter, field_maps, over_time, shot_mix, unplaced)}
CHARTS = Template(_TEMPLATES / "charts.html", towards=_towards, **HELPERS, **_SUMMARIES)
"""The macros that draw a view's charts as HTML and SVG, for the report and the Innings tab."""
_REPORT = Template(_TEMPLATES / "report.html", charts=CHARTS, in_words=in_words, **HELPERS)


def write_report(path: Path, view: ShotListView) -> None:
    """Write the charts and a picture of each stroke, in one HTML file with no script."""
    path.write_text(_REPORT.render(view=view), encoding="utf-8")


LISTS: dict[str, Callable[[Path, ShotListView], None]] = {
    CSV: write_csv,
    "shots.json": write_json,
    "shots.xml": write_sportscode,
    "shots.vtt": write_captions,
    "report.html": write_report,
}
"""The writer of each file that every scan exports, by its name."""


class ExportFolder:
    """A folder of exports, which keeps their hashes so that it overwrites only its own."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        """Check now, before the long work, that files or folders of these names can be written."""
        if folder.exists() and not folder.is_dir():
            raise DataError(f"{folder} is a file, and --out needs a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._names = folder, names
        self._old_files()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a place to write in. What it then holds takes over from the earlier exports."""
        with (
            disk_full_errors(self._folder),
            TemporaryDirectory(dir=self._folder, prefix=".partial-") as place,
        ):
            yield Path(place)
            files = [path for path in Path(place).rglob("*") if path.is_file()]
            new = {path.relative_to(place).as_posix(): content_id(path) for path in files}
            old, manifest = self._old_files(), _read_manifest(self._folder)
            # Both versions are recorded first, so that a crash leaves no file unaccounted for.
            manifest |= {name: [*manifest.get(name, ())[-1:], sha] for name, sha in new.items()}
            write_atomic(self._folder / _MANIFEST, json.dumps(manifest))
            for path in old:
                path.unlink()
            for name in new:
                (self._folder / name).parent.mkdir(exist_ok=True)
                move(Path(place, name), self._folder / name)

    def _old_files(self) -> list[Path]:
        manifest, places = _read_manifest(self._folder), map(self._folder.joinpath, self._names)
        paths = (path for place in places for path in (place, *place.rglob("[!.]*")))
        files = [path for path in paths if path.is_file()]
        for path in files:
            if content_id(path) not in manifest.get(path.relative_to(self._folder).as_posix(), ()):
                raise DataError(
                    f"{path} has been edited, or is not a scan's. Move it, or choose another "
                    "--out, so that nothing is lost."
                )
        return files


def export_names(clips: bool, reel: bool) -> list[str]:
    """List the files and folders that a scan exports, with or without the clips and the reel."""
    return [*LISTS, *[CLIPS] * clips, *[REEL, REEL_CAPTIONS] * reel]


def write_exports(folder: Path, names: list[str], view: ShotListView, progress: Progress) -> None:
    """Write the exports of these `export_names` into a folder, in place of any earlier ones."""
    with ExportFolder(folder, names).writing() as place:
        for name, write in LISTS.items():
            write(place / name, view)
        if CLIPS in names and view.entries:
            write_clips(place / CLIPS, view, progress)
        if REEL in names and view.entries:
            write_reel(place / REEL, view, progress)


def is_export(video: Path) -> bool:
    """Tell whether a scan wrote this clip or reel."""
    return any(video.relative_to(up).as_posix() in _read_manifest(up) for up in video.parents[:2])


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    """Each export's name, and the hashes that it may have."""
    try:
        return TypeAdapter(dict[str, list[str]]).validate_json(read_retrying(folder / _MANIFEST))
    except (FileNotFoundError, ValidationError):
        return {}
