"""The store: SQLite, and each clip's file under the hash of its content."""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cricshot.database import Database
from cricshot.dataset.labels import (
    Consensus,
    Label,
    Vocabulary,
    as_name,
    find_consensus,
    latest_labels,
    now,
)
from cricshot.errors import DataError
from cricshot.files import atomic_file
from cricshot.shots import Shot
from cricshot.wording import counted, printable
from cricshot.workspace import workspace_folder

TEAM_SERVER = "team_server"
"""The setting that holds the address of a Label Studio elsewhere that has been sent clips."""
_SCHEMA = Path(__file__).with_name("schema.sql")
_MIGRATIONS = [
    """ALTER TABLE own_shots ADD former_names TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE own_shots ADD removed INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE unsynced_removals (id TEXT PRIMARY KEY);"""
]
_LABEL = "voice, annotator, kind, action, reading, quorum, at"
_CLIPS = """
    SELECT id, suffix, clips.name, source, group_name, fold, duration_s, bytes
    FROM clips JOIN groups ON groups.name = group_name
"""


@dataclass(frozen=True)
class StoredClip:
    """A clip in the store. Its id is the SHA-256 of its original file."""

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
    """Clips and all their labels. Each method is one transaction, so processes may share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or workspace_folder("store")
        file, subject = self.folder / "store.sqlite3", f"The store in {self.folder}"
        self._database = Database(file, _SCHEMA, _MIGRATIONS, subject)
        self.id = self.setting("id")

    def path(self, clip: StoredClip) -> Path:
        return self.folder / "media" / clip.id[:2] / f"{clip.id}{clip.suffix}"

    def clips(self) -> list[StoredClip]:
        return [StoredClip(*row) for row in self._database.rows(f"{_CLIPS} ORDER BY clips.rowid")]

    def clip_ids(self) -> set[str]:
        return set(self._database.column("SELECT id FROM clips"))

    def clip(self, clip_id: str) -> StoredClip | None:
        rows = self._database.rows(f"{_CLIPS} WHERE id = ?", clip_id)
        return StoredClip(*rows[0]) if rows else None

    def find(self, text: str) -> StoredClip:
        """Return the one clip that has this file name, or whose id starts with the text."""
        found = [c for c in self.clips() if c.name == text or (text[5:] and c.id.startswith(text))]
        if not found:
            raise DataError(f"No clip is called {text!r}. Give a file name, or the start of an id.")
        if len(found) > 1:
            ids = ", ".join(f"{clip.id[:10]} (of {clip.group})" for clip in found)
            raise DataError(f"{len(found)} clips are called {text!r}. Give one's id: {ids}.")
        return found[0]

    def add_clip(self, clip: StoredClip, file: Path, fingerprint: bytes) -> None:
        """Copy the file in, and then add its rows. A group that exists keeps its fold."""
        with self._database.writing() as database:
            if database.execute("SELECT 1 FROM clips WHERE id = ?", (clip.id,)).fetchone():
                return
            self._copy_in(clip, file)
            database.execute("DELETE FROM removed WHERE id = ?", (clip.id,))
            database.execute("INSERT OR IGNORE INTO groups VALUES (?, ?)", (clip.group, clip.fold))
            fields = [value for name, value in vars(clip).items() if name != "fold"]
            database.execute("INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?, ?)", fields)
            database.execute("INSERT INTO fingerprints VALUES (?, ?)", (clip.id, fingerprint))

    def replace_file(self, clip: StoredClip, file: Path, name: str) -> None:
        """Give a clip another file of the same pictures, or one in place of a file that is lost."""
        with self._database.writing() as database:
            update = "UPDATE clips SET name = ?, bytes = ? WHERE id = ?"
            if database.execute(update, (name, file.stat().st_size, clip.id)).rowcount:
                self._copy_in(clip, file)

    def regroup(self, group: str, into: str, fold: int) -> None:
        """Move a group's clips into another group, which gets the `fold` if it is new."""
        with self._database.writing() as database:
            database.execute("INSERT OR IGNORE INTO groups VALUES (?, ?)", (into, fold))
            database.execute("UPDATE clips SET group_name = ? WHERE group_name = ?", (into, group))

    def remove(self, clip: StoredClip) -> list[str]:
        """Delete a clip with its labels, and say where a copy of it may remain.

        Its id is kept, so that an import does not undo this.
        """
        with self._database.writing() as database:
            database.execute("DELETE FROM clips WHERE id = ?", (clip.id,))
            for table in ("removed", "unsynced_removals"):
                database.execute(f"INSERT OR IGNORE INTO {table} VALUES (?)", (clip.id,))
        self.path(clip).unlink(missing_ok=True)
        delete_uploads([clip.id], home=self.folder.parent)
        if server := self.setting(TEAM_SERVER):
            return [
                f"The next sync deletes any task of it at {server}, but Label Studio never deletes "
                f"a file. Ask whoever runs it to delete media/upload/*/*-{upload_name(clip.id)}."
            ]
        return []

    def removed(self) -> set[str]:
        """Return the ids of the clips that the user has removed."""
        return set(self._database.column("SELECT id FROM removed"))

    @contextmanager
    def syncing_removals(self) -> Iterator[set[str]]:
        """Yields the clips whose tasks must go: the removed, and those imported again since."""
        ids = self._database.column("SELECT id FROM unsynced_removals")
        yield self.removed().union(ids)
        if ids:
            with self._database.writing() as database:
                database.executemany("DELETE FROM unsynced_removals WHERE id = ?", zip(ids))

    def fingerprints(self, clip_ids: Iterable[str]) -> dict[str, bytes]:
        """Return these clips' serialised fingerprints, by id."""
        chosen = "clip IN (SELECT value FROM json_each(?))"
        query = f"SELECT clip, content FROM fingerprints WHERE {chosen} ORDER BY rowid"
        return dict(self._database.rows(query, json.dumps(list(clip_ids))))

    def folds(self) -> dict[str, int]:
        """Return each group's fold."""
        return dict(self._database.rows("SELECT name, fold FROM groups"))

    def history(self, clip_id: str) -> list[Label]:
        """Return a clip's labels, oldest first."""
        with self._database.connected() as database:
            return _histories(database, clip_id)[clip_id]

    def histories(self) -> dict[str, list[Label]]:
        """Return each clip's labels, oldest first, by its id."""
        with self._database.connected() as database:
            return _histories(database)

    def consensus(self, clip_id: str) -> Consensus:
        return find_consensus(self.history(clip_id))

    def consensuses(self) -> dict[StoredClip, Consensus]:
        clips, histories = self.clips(), self.histories()
        return {clip: find_consensus(histories[clip.id]) for clip in clips}

    def add_labels(self, clip_id: str, labels: Iterable[Label]) -> list[Label]:
        """Append and return the labels that change a voter's answer or lower its quorum.

        One that is older than its voter's latest entry is stale, as in an old export. A shot that
        was removed comes back if the clip now needs it.
        """
        added = []
        with self._database.writing() as database:
            history = _histories(database, clip_id)[clip_id]
            latest = {label.voter: label for label in latest_labels(history)}
            for label in labels:
                before = latest.get(label.voter)
                if before and (label.repeats(before) or label.at < before.at):
                    continue
                fields = label.model_dump(mode="json") | {"clip": clip_id}
                database.execute(
                    f"INSERT INTO labels (clip, {_LABEL}) VALUES "
                    "(:clip, :voice, :annotator, :kind, :action, :reading, :quorum, :at)",
                    fields | {"reading": label.annotation.model_dump_json(exclude_defaults=True)},
                )
                latest[label.voter] = label
                added.append(label)
            if added:
                needed = find_consensus(_histories(database, clip_id)[clip_id]).shots
                restore = "UPDATE own_shots SET removed = 0 WHERE name = ? AND removed"
                database.executemany(restore, zip(needed))
        return added

    def vocabulary(self) -> Vocabulary:
        with self._database.connected() as database:
            return _vocabulary(database)

    def add_shot(self, text: str, description: str, former_names: Sequence[str] = ()) -> str:
        """Add a shot of the user's own, or describe one anew. Returns its name."""
        with self._database.writing() as database:
            vocabulary = _vocabulary(database)
            name = vocabulary.name_for_own(text)
            free = [as_name(former) for former in former_names if not vocabulary.find(former)]
            database.execute(
                "INSERT INTO own_shots VALUES (?1, ?2, ?3, 0) ON CONFLICT DO UPDATE "
                "SET removed = 0, description = coalesce(nullif(?2, ''), description)",
                (name, printable(" ".join(description.split())), json.dumps(free)),
            )
        return name

    def rename_shot(self, old: str, new: str) -> str:
        """Rename a shot of the user's own. Its labels follow, and its old name is still read."""
        with self._database.writing() as database:
            vocabulary = _vocabulary(database)
            shot, name = vocabulary.own_shot(old), as_name(new)
            if (taken := vocabulary.find(name)) not in (None, shot.name):
                raise DataError(f"{new!r} is taken, by {taken}. Choose another name.")
            former = [text for text in (*shot.aliases, shot.name) if text != name]
            database.execute(
                "UPDATE own_shots SET name = ?, former_names = ? WHERE name = ?",
                (name, json.dumps(former), shot.name),
            )
        return name

    def remove_shot(self, text: str) -> None:
        """Stop offering a shot of the user's own, if no label that counts names it."""
        with self._database.writing() as database:
            name = _vocabulary(database).own_shot(text).name
            if using := [str(clip) for clip, v in self.consensuses().items() if name in v.shots]:
                raise DataError(
                    f"{name} is the label of {counted(len(using), 'clip')}: {', '.join(using)}. "
                    "Correct those on the annotation page, or remove them, and try again."
                )
            database.execute("UPDATE own_shots SET removed = 1 WHERE name = ?", (name,))

    def setting(self, name: str, default: str = "") -> str:
        found = self._database.column("SELECT value FROM settings WHERE name = ?", name)
        return str(found[0]) if found else default

    def set_setting(self, name: str, value: str) -> None:
        self._database.rows("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def setdefault(self, name: str, value: str) -> str:
        """Return a setting, after giving it this value if it has none."""
        if not self.setting(name):
            self._database.rows("INSERT OR IGNORE INTO settings VALUES (?, ?)", name, value)
        return self.setting(name)

    def add_snapshot(self, snapshot_id: str, content: str) -> None:
        insert = "INSERT OR IGNORE INTO snapshots VALUES (?, ?, ?)"
        self._database.rows(insert, snapshot_id, now().isoformat(), content)

    def snapshot_content(self, snapshot_id: str) -> str:
        found = self._database.column("SELECT content FROM snapshots WHERE id = ?", snapshot_id)
        if not found:
            raise DataError(f"The store has no snapshot {snapshot_id}.")
        return str(found[0])

    def _copy_in(self, clip: StoredClip, file: Path) -> None:
        # Nobody else is writing, so these are what a killed import left.
        for partial in self.path(clip).parent.glob(".*.partial"):
            partial.unlink()
        with atomic_file(self.path(clip)) as partial:
            shutil.copyfile(file, partial)


def upload_name(clip_id: str) -> str:
    """Return the name of a clip's video in Label Studio, which puts a random prefix before it."""
    return f"cricshot-{clip_id[:16]}.mp4"


def delete_uploads(clip_ids: Iterable[str], home: Path | None = None) -> None:
    """Delete these clips' videos from the local server's disk, where it leaves them for good."""
    names = set(map(upload_name, clip_ids))
    for file in workspace_folder("label-studio", home).glob("data/media/upload/*/*.mp4"):
        if file.name.partition("-")[2] in names:
            file.unlink(missing_ok=True)


def _histories(database: sqlite3.Connection, clip_id: str | None = None) -> dict[str, list[Label]]:
    """Read the labels of one clip or of all, with each renamed shot under its present name."""
    renames = dict(database.execute("SELECT value, name FROM own_shots, json_each(former_names)"))
    where, values = ("", []) if clip_id is None else ("WHERE clip = ?", [clip_id])
    query = f"SELECT clip, {_LABEL} FROM labels {where} ORDER BY number"
    histories: dict[str, list[Label]] = defaultdict(list)
    for clip, *row in database.execute(query, values).fetchall():
        fields = dict(zip(_LABEL.split(", "), row, strict=True))
        annotation = json.loads(fields["reading"])
        if annotation.get("shot") in renames:
            annotation["shot"] = renames[annotation["shot"]]
        histories[clip].append(Label.model_validate(fields | {"reading": annotation}))
    return histories


def _vocabulary(database: sqlite3.Connection) -> Vocabulary:
    shots: tuple[list[Shot], list[Shot]] = [], []
    query = "SELECT name, description, former_names, removed FROM own_shots ORDER BY rowid"
    for name, description, former, removed in database.execute(query):
        aliases = tuple(json.loads(former))
        shots[removed].append(Shot(name, "own", description, orthodox=False, aliases=aliases))
    return Vocabulary(*shots)
