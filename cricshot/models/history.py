"""Which model is live on this machine, and which were before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from cricshot.errors import ModelError
from cricshot.files import read_retrying, write_atomic
from cricshot.workspace import workspace_folder

DEFAULT_MODEL = "cricshot"


class Event(BaseModel):
    action: Literal["promoted", "chosen", "rolled back"]
    model: str
    """The one that is live after it."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class _History(BaseModel):
    format_version: Literal[1] = 1
    events: list[Event] = []


def models_folder() -> Path:
    return workspace_folder("models")


def events() -> list[Event]:
    path = _path()
    try:
        return _History.model_validate_json(read_retrying(path)).events
    except (FileNotFoundError, NotADirectoryError):
        return []
    except ValidationError as error:
        raise ModelError(f"{path} is damaged, or needs a newer CricShot.") from error


def live_model() -> str:
    return _line(events())[-1]


def previous_model() -> str | None:
    """The one that a rollback would make live."""
    return next(iter(_line(events())[-2:-1]), None)


def own_models() -> dict[str, Path]:
    folders = {event.model: models_folder() / event.model for event in events()}
    return {name: folder for name, folder in folders.items() if folder.is_dir()}


def promote(name: str, parent: str) -> bool:
    """Make a model live in place of its parent. False if another has taken the parent's place."""
    with _editing() as history:
        if any(event.model == name for event in history):
            return True
        if _line(history)[-1] != parent:
            return False
        history.append(Event(action="promoted", model=name))
        return True


def choose(name: str) -> None:
    with _editing() as history:
        if _line(history)[-1] != name:
            history.append(Event(action="chosen", model=name))


def return_to(name: str, live: str) -> None:
    """Make a model that has been live before live again, if the `live` one still is."""
    with _editing(live) as history:
        if name != DEFAULT_MODEL and name not in own_models():
            raise ModelError(f"{name} is no longer in {models_folder()}.")
        history.append(Event(action="chosen", model=name))


def roll_back(live: str | None = None) -> str:
    """Undo the latest promotion or choice that still stands. Returns the model that is now live.

    `live` is the model that the user means to leave. If another is live, nothing changes.
    """
    with _editing(live) as history:
        line = _line(history)
        if len(line) == 1:
            raise ModelError(f"There is nothing to roll back: {line[0]} is the first model.")
        history.append(Event(action="rolled back", model=line[-2]))
        return line[-2]


def _line(history: list[Event]) -> list[str]:
    """From the shipped model to the live one, without those that were rolled back."""
    line = [DEFAULT_MODEL]
    for event in history:
        line = line[:-1] if event.action == "rolled back" else [*line, event.model]
    return line


@contextmanager
def _editing(live: str | None = None) -> Iterator[list[Event]]:
    models_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(models_folder() / "history.lock"):
        history = _History(events=events())
        if live not in (None, now_live := _line(history.events)[-1]):
            raise ModelError(f"{now_live} is live now, and not {live}, so nothing was changed.")
        yield history.events
        write_atomic(_path(), history.model_dump_json(indent=1) + "\n")


def _path() -> Path:
    return models_folder() / "history.json"
