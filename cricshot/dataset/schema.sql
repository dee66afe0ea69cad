-- Version 2 of the store. A change needs a new version, and a tested migration in store.py.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO settings VALUES ('id', lower(hex(randomblob(8))));

CREATE TABLE own_shots (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    former_names TEXT NOT NULL DEFAULT '[]',  -- JSON; labels keep the name that they were given under
    removed INTEGER NOT NULL DEFAULT 0  -- no longer offered, though overruled labels may name it
);

CREATE TABLE groups (name TEXT PRIMARY KEY, fold INTEGER NOT NULL CHECK (fold BETWEEN 0 AND 4));

CREATE TABLE clips (
    id TEXT PRIMARY KEY,  -- the SHA-256 of the file
    suffix TEXT NOT NULL,
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    group_name TEXT NOT NULL REFERENCES groups,
    duration_s REAL NOT NULL,
    bytes INTEGER NOT NULL
);

CREATE TABLE fingerprints (
    clip TEXT PRIMARY KEY REFERENCES clips ON DELETE CASCADE,
    content BLOB NOT NULL
);

CREATE TABLE removed (id TEXT PRIMARY KEY);

-- Removed clips whose tasks no sync has deleted yet, though they may have been imported again.
CREATE TABLE unsynced_removals (id TEXT PRIMARY KEY);

CREATE TABLE labels (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    clip TEXT NOT NULL REFERENCES clips ON DELETE CASCADE,
    voice TEXT NOT NULL,
    annotator TEXT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    reading TEXT NOT NULL,  -- JSON
    quorum INTEGER NOT NULL,
    at TEXT NOT NULL
);
CREATE INDEX labels_of_clip ON labels (clip);

CREATE TABLE snapshots (id TEXT PRIMARY KEY, at TEXT NOT NULL, content TEXT NOT NULL);

CREATE TRIGGER labels_are_never_overwritten BEFORE UPDATE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are never overwritten'); END;

CREATE TRIGGER folds_are_fixed BEFORE UPDATE ON groups
BEGIN SELECT RAISE(ABORT, 'folds are fixed'); END;

PRAGMA user_version = 2;
