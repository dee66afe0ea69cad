"""The store: SQLite, and each clip's file under the hash of its content."""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cricshot.database import Database
from cricshot.dataset.labels import Label, Verdict, now, standing, verdict
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError
from cricshot.files import replacing
from cricshot.home import home
from cricshot.shots import Shot
from cricshot.wording import printable

SCHEMA_VERSION = 1
_SCHEMA = Path(__file__).with_name("schema.sql")
_CLIPS = """
    SELECT id, suffix, clips.name, source, group_name, fold, duration_s, bytes
    FROM clips JOIN groups ON groups.name = group_name
"""


@dataclass(frozen=True)
class StoredClip:
    id: str
    suffix: str
    name: str
    """The name of the file as it was first imported."""
    source: str
    group: str
    fold: int
    duration_s: float
    bytes: int

    def __str__(self) -> str:
        return f"{self.name} ({self.id[:10]})"


class Store:
    """Every method is one transaction, so threads and processes may share a store."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home() / "store"
        self._database = Database(
            self.folder / "store.sqlite3", _SCHEMA, SCHEMA_VERSION, f"The store in {self.folder}"
        )
        self.id = self.setting("id")

    def path(self, clip: StoredClip) -> Path:
        return self.folder / "media" / clip.id[:2] / f"{clip.id}{clip.suffix}"

    def clips(self) -> list[StoredClip]:
        return [StoredClip(*row) for row in self._database.rows(f"{_CLIPS} ORDER BY clips.rowid")]

    def clip(self, clip_id: str) -> StoredClip | None:
        rows = self._database.rows(f"{_CLIPS} WHERE id = ?", clip_id)
        return StoredClip(*rows[0]) if rows else None

    def find(self, text: str) -> StoredClip:
        """The one clip with this file name, or whose id starts so."""
        found = [c for c in self.clips() if c.name == text or (text[5:] and c.id.startswith(text))]
        if len(found) != 1:
            count = f"{len(found)} clips are" if found else "No clip is"
            raise DataError(f"{count} called {text!r}. Give a file name, or the start of an id.")
        return found[0]

    def add_clip(self, clip: StoredClip, file: Path, fingerprint: bytes) -> None:
        """A group that is here already keeps its fold. The file is in place before its row is."""
        with self._database.writing() as database:
            if database.execute("SELECT 1 FROM clips WHERE id = ?", (clip.id,)).fetchone():
                return
            self._copy_in(clip, file)
            database.execute("DELETE FROM removed WHERE id = ?", (clip.id,))
            database.execute("INSERT OR IGNORE INTO groups VALUES (?, ?)", (clip.group, clip.fold))
            fields = [value for name, value in vars(clip).items() if name != "fold"]
            database.execute("INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?, ?)", fields)
            database.execute("INSERT INTO fingerprints VALUES (?, ?)", (clip.id, fingerprint))

    def keep_file(self, clip: StoredClip, file: Path) -> None:
        """Put a clip's file back, if it has gone missing."""
        if not self.path(clip).is_file():
            with self._database.writing():
                self._copy_in(clip, file)

    def regroup(self, group: str, into: str, fold: int) -> None:
        """`fold` is for a group that is new."""
        with self._database.writing() as database:
            database.execute("INSERT OR IGNORE INTO groups VALUES (?, ?)", (into, fold))
            database.execute("UPDATE clips SET group_name = ? WHERE group_name = ?", (into, group))

    def remove(self, clip: StoredClip) -> None:
        """Delete a clip with its labels. Its id is kept, so that an import does not undo this."""
        with self._database.writing() as database:
            database.execute("DELETE FROM clips WHERE id = ?", (clip.id,))
            database.execute("INSERT OR IGNORE INTO removed VALUES (?)", (clip.id,))
        self.path(clip).unlink(missing_ok=True)

    def removed(self) -> set[str]:
        return {clip_id for [clip_id] in self._database.rows("SELECT id FROM removed")}

    def fingerprints(self) -> dict[str, bytes]:
        return dict(self._database.rows("SELECT clip, content FROM fingerprints"))

    def folds(self) -> dict[str, int]:
        """Each group's fold."""
        return dict(self._database.rows("SELECT name, fold FROM groups"))

    def history(self, clip_id: str) -> list[Label]:
        with self._database.connected() as database:
            return _history(database, clip_id)

    def histories(self) -> dict[str, list[Label]]:
        """Each clip's labels, oldest first."""
        histories: dict[str, list[Label]] = defaultdict(list)
        for clip_id, *fields in self._database.rows(
            f"SELECT clip, {_LABEL} FROM labels ORDER BY number"
        ):
            histories[clip_id].append(_label(fields))
        return histories

    def verdicts(self) -> dict[StoredClip, Verdict]:
        clips, histories = self.clips(), self.histories()
        return {clip: verdict(histories[clip.id]) for clip in clips}

    def add_labels(self, clip_id: str, labels: Iterable[Label]) -> list[Label]:
        """Append those that change what their voice says, and return them.

        One that is older than its voice's latest entry is stale, as in an old export.
        """
        added = []
        with self._database.writing() as database:
            latest = {label.voice: label for label in standing(_history(database, clip_id))}
            for label in labels:
                before = latest.get(label.voice)
                if before and (before.says_the_same(label) or label.at < before.at):
                    continue
                fields = label.model_dump(mode="json") | {"clip": clip_id}
                database.execute(
                    f"INSERT INTO labels (clip, {_LABEL}) VALUES "
                    "(:clip, :voice, :annotator, :kind, :action, :reading, :quorum, :at)",
                    fields | {"reading": label.reading.model_dump_json(exclude_defaults=True)},
                )
                latest[label.voice] = label
                added.append(label)
        return added

    def vocabulary(self) -> Vocabulary:
        rows = self._database.rows("SELECT name, description FROM own_shots ORDER BY rowid")
        return Vocabulary([Shot(name, "own", text, orthodox=False) for name, text in rows])

    def add_shot(self, text: str, description: str) -> str:
        """A shot of the user's own, or a new description for one. Returns its name."""
        name = self.vocabulary().name_for_own(text)
        with self._database.writing() as database:
            database.execute(
                "INSERT INTO own_shots VALUES (?1, ?2) ON CONFLICT DO UPDATE SET description = ?2",
                (name, printable(" ".join(description.split()))),
            )
        return name

    def setting(self, name: str, default: str = "") -> str:
        rows = self._database.rows("SELECT value FROM settings WHERE name = ?", name)
        return str(rows[0][0]) if rows else default

    def set_setting(self, name: str, value: str) -> None:
        with self._database.writing() as database:
            database.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))

    def add_snapshot(self, snapshot_id: str, content: str) -> None:
        with self._database.writing() as database:
            fields = (snapshot_id, now().isoformat(), content)
            database.execute("INSERT OR IGNORE INTO snapshots VALUES (?, ?, ?)", fields)

    def snapshot_content(self, snapshot_id: str) -> str:
        rows = self._database.rows("SELECT content FROM snapshots WHERE id = ?", snapshot_id)
        if not rows:
            raise DataError(f"The store has no snapshot {snapshot_id}.")
        return str(rows[0][0])

    def _copy_in(self, clip: StoredClip, file: Path) -> None:
        # Nobody else is writing, so these are what a killed import left.
        for partial in self.path(clip).parent.glob(".*.partial"):
            partial.unlink()
        with replacing(self.path(clip)) as partial:
            shutil.copyfile(file, partial)


_LABEL = "voice, annotator, kind, action, reading, quorum, at"


def _history(database: sqlite3.Connection, clip_id: str) -> list[Label]:
    query = f"SELECT {_LABEL} FROM labels WHERE clip = ? ORDER BY number"
    return [_label(row) for row in database.execute(query, (clip_id,))]


def _label(row: Iterable[str]) -> Label:
    fields = dict(zip(_LABEL.split(", "), row, strict=True))
    return Label.model_validate(fields | {"reading": json.loads(fields["reading"])})
