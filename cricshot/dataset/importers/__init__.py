"""One reader for each way that clips arrive. Each returns records, and none touches the store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cricshot.dataset.labels import Annotation, Label, find_consensus
from cricshot.errors import DataError
from cricshot.shots import Shot

_CRICSHOT10K_NAME = re.compile(r"(vid\d+)_\d+", re.IGNORECASE)


@dataclass(frozen=True)
class ImportRecord:
    """One clip as an importer read it, before the store has seen it."""

    where: str
    """The file, line or task, for messages."""
    file: Path | None
    clip_id: str | None = None
    """In place of a file, for a clip that the store has; or the id of the file's original."""
    name: str | None = None
    source: str | None = None
    group: str | None = None
    fold: int | None = None
    annotation: Annotation | None = None
    """A label that says nothing of who gave it, with the shot as it was spelt.

    Its times are as a player shows the file.
    """
    annotator: str | None = None
    history: tuple[Label, ...] = ()
    """Labels that come with their own annotator and time."""
    player_clock: bool = False
    """Whether the marks in `history` are a player's times too, and not from the first frame."""

    @property
    def consensus(self) -> Annotation:
        """Its annotation, or else what its history agrees on."""
        return self.annotation or find_consensus(self.history).annotation


@dataclass
class ImportBatch:
    """All that an importer read from one source, with its problems and notes for the user."""

    source: str
    records: list[ImportRecord] = field(default_factory=list)
    own_shots: list[Shot] = field(default_factory=list)
    removed_shots: list[Shot] = field(default_factory=list)
    """Own shots that are no longer offered, which only overruled labels name."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    place: str = ""
    """The path or the Hub id. Importing from it again corrects what it said before."""
    restores: bool = False
    """Whether it brings back a clip that was removed."""

    @contextmanager
    def collecting(self, where: str) -> Iterator[None]:
        """Record a `DataError` as the problem of one line or task, so that the rest are read."""
        try:
            yield
        except DataError as error:
            self.problems.append(f"{where}: {error}")


def match_in_name(file: Path) -> str | None:
    """Return the match in a CricShot10k file's name, ``vid{match}_{n}``, or None for any other."""
    found = _CRICSHOT10K_NAME.fullmatch(file.stem)
    return found[1].lower() if found else None
