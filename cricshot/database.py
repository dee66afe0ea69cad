"""A SQLite file with a versioned schema, which threads and processes may share."""

import errno
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cricshot.errors import DataError, DiskFullError

_BUSY_TIMEOUT_S = 120


class Database:
    """A SQLite file that is created or migrated when it is opened."""

    def __init__(self, path: Path, schema: Path, migrations: Sequence[str], subject: str) -> None:
        """A new file gets the `schema`, which sets its version. `subject` starts each message.

        An older file goes through the `migrations`: SQL scripts, of which the first upgrades from
        version 1. Each is one transaction, so one that fails leaves the file as it was.
        """
        self._path, self._subject = path, subject
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name("opening.lock")), self.connected() as database:
            [found] = database.execute("PRAGMA user_version").fetchone()
            if found > len(migrations) + 1:
                raise DataError(f"{subject} needs a newer CricShot.")
            if found == 0:
                database.executescript(f"BEGIN; {schema.read_text(encoding='utf-8')} COMMIT;")
                return
            for version, script in enumerate(migrations[found - 1 :], found + 1):
                stamp = f"PRAGMA user_version = {version};"
                database.executescript(f"BEGIN IMMEDIATE; {script} {stamp} COMMIT;")

    def rows(self, query: str, *values: str | int) -> list[Any]:
        """Run one statement as a transaction of its own, and return any rows."""
        with self.connected() as database:
            return database.execute(query, values).fetchall()

    def column(self, query: str, *values: str | int) -> list[Any]:
        """Return the values of a query that selects one column."""
        return [value for [value] in self.rows(query, *values)]

    def copy(self) -> bytes:
        """Return the content of the database's file, as it is between two transactions."""
        with self.connected() as database:
            return database.serialize()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open a write transaction, which commits unless the block raises."""
        with self.connected() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Open a connection. Closing it rolls back whatever was not committed."""
        try:
            connection = sqlite3.connect(self._path, _BUSY_TIMEOUT_S, isolation_level=None)
            with closing(connection):
                connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
                yield connection
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_FULL:
                cause = errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._path.parent)
                raise DiskFullError(*cause) from error
            # SQLite does not tell a quota or a limit on a file's size from a failing disk.
            hint = "; the disk may be full" * (code == sqlite3.SQLITE_IOERR_WRITE)
            raise DataError(f"{self._subject} cannot be used ({error}{hint}).") from error
