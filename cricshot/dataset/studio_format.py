"""Label Studio's tasks and results, in and out. Its export and its API share this form."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from cricshot.dataset.labels import LABEL_STUDIO, Count, Label, Reading
from cricshot.errors import DataError
from cricshot.workspace import workspace_folder

VIDEO, SHOT, HAND, PHASE, FAULTS = "video", "shot", "hand", "phase", "faults"
MARKS = ("start", "contact", "end")
CLIP, FPS = "cricshot_clip", "fps"
"""The keys of a task's data that hold the clip's id and its frame rate."""
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (1970, 9999))
Form = TypeVar("Form", bound=BaseModel)


def upload_name(clip_id: str) -> str:
    """What a clip's video is uploaded as. The server puts a random prefix before it."""
    return f"cricshot-{clip_id[:16]}.mp4"


def delete_uploads(clip_ids: Iterable[str], home: Path | None = None) -> None:
    """Delete these clips' videos from the local server's disk, where it leaves them for good."""
    names = set(map(upload_name, clip_ids))
    for file in workspace_folder("label-studio", home).glob("data/media/upload/*/*.mp4"):
        if file.name.partition("-")[2] in names:
            file.unlink(missing_ok=True)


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


class Annotation(BaseModel):
    completed_by: int | _User | None = None
    result: list[_Result] | None = None
    was_cancelled: bool = False
    updated_at: AwareDatetime


class Task(BaseModel):
    """Drafts and predictions are left out on purpose: nobody has submitted them."""

    id: int
    created_at: Annotated[AwareDatetime, Field(gt=_EARLIEST, lt=_LATEST)]
    data: dict[str, Any]
    annotations: list[Any]
    """Read only when asked for, so that an odd one does not hide its task."""
    overlap: Count = 1

    @property
    def voice_prefix(self) -> str:
        """A new server or project uses the same ids again, but not at the same microsecond."""
        return f"{LABEL_STUDIO}{self.created_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}/{self.id}/"

    @property
    def fps(self) -> float | None:
        try:
            return fps if 0.001 < (fps := float(self.data[FPS])) < 1000 else None
        except (KeyError, OverflowError, TypeError, ValueError):
            return None

    def marks(self) -> set[str]:
        """The names on its timelines."""
        results = (
            r for fields in self.annotations for r in parsed(Annotation, fields).result or ()
        )
        return {name.casefold() for result in results for name in result.value.timelinelabels}

    def labels(self, team: str = "") -> list[Label]:
        """Each annotator's latest say, with the shot as it was spelt. A skip undoes no answer.

        `team` tells another server's annotators from ours, as both count their users from 1.
        """
        latest: dict[str, Label] = {}
        annotations = [parsed(Annotation, fields) for fields in self.annotations]
        for annotation in sorted(annotations, key=lambda a: (not a.was_cancelled, a.updated_at)):
            user = annotation.completed_by
            number = user.id if isinstance(user, _User) else user
            results = None if annotation.was_cancelled else annotation.result
            label = Label(
                voice=f"{self.voice_prefix}{number}",
                annotator=f"annotator {number}{f' of {team}' if team else ''}",
                action="given" if results else "skipped",
                reading=_reading(results, self.fps) if results else Reading(),
                quorum=self.overlap,
                at=annotation.updated_at,
            )
            latest[label.voice] = label
        return list(latest.values())


def parsed(form: type[Form], fields: object) -> Form:
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "it"
        raise DataError(f"{place} is not as Label Studio writes it ({fault['msg']})") from error


def to_results(reading: Reading, fps: float) -> list[dict[str, Any]]:
    """Timeline frames count from 1, and a range includes its end."""
    chosen: dict[str, list[Any]] = {
        SHOT: [reading.shot],
        HAND: [reading.hand],
        FAULTS: list(reading.faults),
    }
    results = [
        _result(name, name, "choices", {"choices": choices})
        for name, choices in chosen.items()
        if any(choices)
    ]
    for name, time_s in zip(
        MARKS, (reading.start_s, reading.contact_s, reading.end_s), strict=True
    ):
        if time_s is not None:
            frame = round(time_s * fps) + 1
            value = {"ranges": [{"start": frame, "end": frame}], "timelinelabels": [name]}
            results.append(_result(name, PHASE, "timelinelabels", value))
    return results


def _result(result_id: str, control: str, kind: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"id": result_id, "from_name": control, "to_name": VIDEO, "type": kind, "value": value}


def _reading(results: list[_Result], fps: float | None) -> Reading:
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
    return Reading.model_validate(
        {
            "shot": shots[0],
            "hand": next((side for side in ("right", "left") if hand.startswith(side)), None),
            "faults": sorted(choices.get(FAULTS, [])),
            **times,
        }
    )
