-- A store as version 1 wrote it. It is never edited.
BEGIN TRANSACTION;
CREATE TABLE clips (
    id TEXT PRIMARY KEY,  -- the SHA-256 of the file
    suffix TEXT NOT NULL,
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    group_name TEXT NOT NULL REFERENCES groups,
    duration_s REAL NOT NULL,
    bytes INTEGER NOT NULL
);
INSERT INTO "clips" VALUES('cdbd5804cb87d5e534bed964b5f99a8d0c2d3cbde96a889d4d0e89c9fc840339','.mp4','0.mp4','nets','alone-cdbd5804cb87',0.48,18709);
INSERT INTO "clips" VALUES('fd3e808217d363e7057f246afc5bb943fcb9584eaf828d39ca107e43a2c10439','.mp4','1.mp4','nets','alone-fd3e808217d3',0.48,18747);
CREATE TABLE fingerprints (
    clip TEXT PRIMARY KEY REFERENCES clips ON DELETE CASCADE,
    content BLOB NOT NULL
);
CREATE TABLE groups (name TEXT PRIMARY KEY, fold INTEGER NOT NULL CHECK (fold BETWEEN 0 AND 4));
INSERT INTO "groups" VALUES('alone-cdbd5804cb87',0);
INSERT INTO "groups" VALUES('alone-fd3e808217d3',1);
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
INSERT INTO "labels" VALUES(1,'cdbd5804cb87d5e534bed964b5f99a8d0c2d3cbde96a889d4d0e89c9fc840339','a','a','person','given','{"shot":"paddle_sweep","hand":"left","contact_s":0.2}',1,'2026-12-31T21:38:23.199709Z');
INSERT INTO "labels" VALUES(2,'fd3e808217d363e7057f246afc5bb943fcb9584eaf828d39ca107e43a2c10439','a','a','person','given','{"shot":"pull"}',1,'2026-12-31T21:38:23.203042Z');
INSERT INTO "labels" VALUES(3,'fd3e808217d363e7057f246afc5bb943fcb9584eaf828d39ca107e43a2c10439','b','b','person','given','{"shot":"hook"}',1,'2026-12-31T21:38:23.203064Z');
CREATE TABLE own_shots (name TEXT PRIMARY KEY, description TEXT NOT NULL);
INSERT INTO "own_shots" VALUES('paddle_sweep','Soft, and fine.');
CREATE TABLE removed (id TEXT PRIMARY KEY);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('id','c01ddc0d23858264');
CREATE TABLE snapshots (id TEXT PRIMARY KEY, at TEXT NOT NULL, content TEXT NOT NULL);
CREATE INDEX labels_of_clip ON labels (clip);
CREATE TRIGGER labels_are_never_overwritten BEFORE UPDATE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are never overwritten'); END;
CREATE TRIGGER folds_are_fixed BEFORE UPDATE ON groups
BEGIN SELECT RAISE(ABORT, 'folds are fixed'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('labels',3);
COMMIT;
PRAGMA user_version = 1;
