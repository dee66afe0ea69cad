"""The answers that `classify` has given, so that a run which was stopped need not start again."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from pydantic import BaseModel

from cricshot.database import Database
from cricshot.errors import DataError
from cricshot.files import content_id
from cricshot.workspace import workspace_folder

SCHEMA_VERSION = 1
_SCHEMA = Path(__file__).with_name("schema.sql")


class Kept(BaseModel):
    fields: dict[str, Any]
    """Of the `Analysis`, but for the file's name and the evidence."""
    explanation: dict[str, str] = {}
    """Each file that was written for it, percent-encoded, and its SHA-256."""

    def is_whole(self) -> bool:
        try:
            return all(content_id(_path(file)) == sha for file, sha in self.explanation.items())
        except OSError:
            return False


def _path(address: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(address)))


def hashes_in(folder: Path) -> dict[str, str]:
    """For `Kept.explanation`."""
    return {quote(os.fsencode(file.absolute())): content_id(file) for file in folder.iterdir()}


def question(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Ledger:
    """Answers matter more than resuming, so where it cannot be kept it says so once and forgets."""

    def __init__(self) -> None:
        path = workspace_folder("cache") / "answers" / "answers.sqlite3"
        self._database: Database | None = None
        with self._giving_up():
            self._database = Database(path, _SCHEMA, SCHEMA_VERSION, str(path))

    def get(self, asked: str) -> Kept | None:
        query = "SELECT content FROM answers WHERE question = ?"
        with self._giving_up():
            for [content] in database.rows(query, asked) if (database := self._database) else ():
                return kept if (kept := Kept.model_validate_json(content)).is_whole() else None
        return None

    def put(self, asked: str, kept: Kept) -> None:
        if database := self._database:
            with self._giving_up(), database.writing() as rows:
                query = "INSERT OR REPLACE INTO answers VALUES (?, ?)"
                rows.execute(query, (asked, kept.model_dump_json()))

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except (DataError, OSError) as error:
            self._database = None
            logging.getLogger(__name__).warning("This run cannot be resumed: %s", error)
