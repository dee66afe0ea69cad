"""Reads and writes Label Studio's tasks, which have one form in its API and its JSON export."""

import json
import re
from collections.abc import Container
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from cricshot.dataset.importers import ImportBatch, ImportRecord, match_in_name
from cricshot.dataset.importers.tables import VideoLocator, read_text
from cricshot.dataset.labels import LABEL_STUDIO, Annotation, Count, Label
from cricshot.errors import DataError
from cricshot.video.files import SUFFIXES
from cricshot.wording import counted, listed

VIDEO, SHOT, HAND, PHASE, FAULTS = "video", "shot", "hand", "phase", "faults"
TIMELINE_MARKS = ("start", "contact", "end")
CLIP, FPS = "cricshot_clip", "fps"
"""The keys of a task's data that hold the clip's id and its frame rate."""
NAME, MATCH, GUESS = "name", "match", "guess"
"""The keys of a task's data that are there for people to read in the list of tasks."""
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (1970, 9999))
_UPLOAD = re.compile(r".*/upload/\d+/[0-9a-f]{8}-")
Form = TypeVar("Form", bound=BaseModel)


class _Range(BaseModel):
    start: Count
    end: Count


class _Value(BaseModel):
    choices: list[str] = []
    timelinelabels: list[str] = []
    ranges: list[_Range] = []


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = _Value()


class _User(BaseModel):
    id: int


class _Submission(BaseModel):
    completed_by: int | _User | None = None
    result: list[_Result] | None = None
    was_cancelled: bool = False
    updated_at: AwareDatetime


class Task(BaseModel):
    """A Label Studio task, without drafts and predictions, since nobody has submitted those."""

    id: int
    created_at: Annotated[AwareDatetime, Field(gt=_EARLIEST, lt=_LATEST)]
    data: dict[str, Any]
    annotations: list[Any]
    """These are parsed only when asked for, so that an odd one does not hide its task."""
    overlap: Count = 1

    @property
    def voter_prefix(self) -> str:
        """The start of its voters' names. It holds a time, as a new server uses ids again."""
        return f"{LABEL_STUDIO}{self.created_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}/{self.id}/"

    @property
    def fps(self) -> float | None:
        """The task's frame rate, or None if it has none that is plausible."""
        try:
            return fps if 0.001 < (fps := float(self.data[FPS])) < 1000 else None
        except (KeyError, OverflowError, TypeError, ValueError):
            return None

    def marks(self) -> set[str]:
        """Return the names of the marks on its timelines."""
        results = (r for a in self.annotations for r in parsed(_Submission, a).result or ())
        return {name.casefold() for result in results for name in result.value.timelinelabels}

    def labels(self, team: str = "") -> list[Label]:
        """Return each annotator's latest label, with the shot as spelt. A skip undoes no answer.

        `team` tells another server's annotators from ours, as both count their users from 1.
        """
        latest: dict[str, Label] = {}
        annotations = [parsed(_Submission, fields) for fields in self.annotations]
        for given in sorted(annotations, key=lambda a: (not a.was_cancelled, a.updated_at)):
            user = given.completed_by
            number = user.id if isinstance(user, _User) else user
            results = None if given.was_cancelled else given.result
            label = Label(
                voter=f"{self.voter_prefix}{number}",
                annotator=f"annotator {number}{f' of {team}' if team else ''}",
                action="given" if results else "skipped",
                annotation=_annotation(results, self.fps) if results else Annotation(),
                quorum=self.overlap,
                at=given.updated_at,
            )
            latest[label.voter] = label
        return list(latest.values())


def parsed(form: type[Form], fields: object) -> Form:
    """Validate Label Studio's JSON as a model, or raise DataError with the first fault."""
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "it"
        raise DataError(f"{place} is not as Label Studio writes it ({fault['msg']})") from error


def to_results(annotation: Annotation, fps: float) -> list[dict[str, Any]]:
    """Write an annotation as Label Studio's results, in which frames count from 1."""
    chosen = {SHOT: (annotation.shot,), HAND: (annotation.hand,), FAULTS: annotation.faults}
    results = [
        _result(name, name, "choices", {"choices": list(choices)})
        for name, choices in chosen.items()
        if any(choices)
    ]
    for mark, time_s in annotation.marks.items():
        name, frame = mark.removesuffix("_s"), round(time_s * fps) + 1
        value = {"ranges": [{"start": frame, "end": frame}], "timelinelabels": [name]}
        results.append(_result(name, PHASE, "timelinelabels", value))
    return results


def _result(result_id: str, control: str, kind: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"id": result_id, "from_name": control, "to_name": VIDEO, "type": kind, "value": value}


def _annotation(results: list[_Result], fps: float | None) -> Annotation:
    choices = {r.from_name: r.value.choices for r in results if r.value.choices}
    # Another team's project may call its one question something else.
    others = [names for control, names in choices.items() if control not in (HAND, FAULTS)]
    shots = choices.get(SHOT) or [name for names in others for name in names]
    if len(shots) != 1:
        raise DataError(f"an annotation chooses {' and '.join(shots) or 'no shot'}, and not one")
    hand = "".join(choices.get(HAND, [])).casefold()
    # Where a mark was made twice, the later one is the correction.
    ranges = {
        name.casefold(): result.value.ranges[-1]
        for result in results
        for name in result.value.timelinelabels
        if result.value.ranges
    }
    frames = {
        "start_s": (span := ranges.get("start")) and span.start,
        "contact_s": (span := ranges.get("contact")) and (span.start + span.end) / 2,
        "end_s": (span := ranges.get("end")) and span.end,
    }
    times = {name: round(max(n - 1, 0) / fps, 4) for name, n in frames.items() if n and fps}
    side = next((side for side in ("right", "left") if hand.startswith(side)), None)
    faults = sorted(choices.get(FAULTS, []))
    return Annotation.model_validate({"shot": shots[0], "hand": side, "faults": faults, **times})


def read_export(path: Path, locator: VideoLocator, stored: Container[str]) -> ImportBatch:
    """Read Label Studio's JSON export. Videos are found by name, and no address is fetched."""
    try:
        tasks = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}).") from error
    tasks = tasks if isinstance(tasks, list) else [tasks]
    if not any(isinstance(task, dict) and "annotations" in task for task in tasks):
        raise DataError(f"{path} is not a Label Studio export. Export as JSON, not as JSON-MIN.")
    batch, without_rate, unread = ImportBatch(path.stem), [], set[str]()
    for place, fields in enumerate(tasks, 1):
        where = f"task {fields.get('id', place) if isinstance(fields, dict) else place}"
        with batch.collecting(where):
            task = parsed(Task, fields)
            batch.records.append(_task_record(where, task, locator, stored, path.stem))
            if task.marks() and not task.fps:
                without_rate.append(where)
            unread |= task.marks() - {*TIMELINE_MARKS}
    if unread:
        names = ", ".join(map(repr, sorted(unread)))
        batch.notes.append(f"Marks not read: {names}. Only {', '.join(TIMELINE_MARKS)} are.")
    if without_rate:
        count = counted(len(without_rate), "task")
        batch.notes.append(
            f"Timeline marks were left out of {count} with no fps: {listed(without_rate)}."
        )
    return batch


def _task_record(
    where: str, task: Task, locator: VideoLocator, stored: Container[str], team: str
) -> ImportRecord:
    if (clip_id := str(task.data.get(CLIP))) in stored:
        return ImportRecord(where, None, clip_id, history=tuple(task.labels()))
    file = locator.find(_file_name(task))
    history = tuple(task.labels(team))
    return ImportRecord(where, file, group=match_in_name(file), history=history, player_clock=True)


def _file_name(task: Task) -> str:
    for value in (task.data.get(VIDEO), *task.data.values()):
        try:
            address = urlsplit(str(value))
        except ValueError:
            continue
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        if Path(name).suffix.lower() in SUFFIXES:
            return _UPLOAD.sub("", name)
    raise DataError("it names no video")
