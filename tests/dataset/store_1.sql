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
INSERT INTO "clips" VALUES('cdbd5804cb87d5e534bed964b5f99a8d0c2d3cbde96a889d4d0e89c9fc840339','.mp4','0.mp4','nets','cdbd5804cb87',0.48,18709);
INSERT INTO "clips" VALUES('a45efd610e066fefc472d6186dd7f01d7d1e8e7c37af6cc8f8f605b30a080d01','.mp4','1.mp4','nets','a45efd610e06',0.48,18742);
CREATE TABLE fingerprints (
    clip TEXT PRIMARY KEY REFERENCES clips ON DELETE CASCADE,
    content BLOB NOT NULL
);
CREATE TABLE groups (name TEXT PRIMARY KEY, fold INTEGER NOT NULL CHECK (fold BETWEEN 0 AND 4));
INSERT INTO "groups" VALUES('cdbd5804cb87',0);
INSERT INTO "groups" VALUES('a45efd610e06',1);
CREATE TABLE labels (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    clip TEXT NOT NULL REFERENCES clips ON DELETE CASCADE,
    voice TEXT NOT NULL,
    annotator TEXT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    reading TEXT NOT NULL,  -- JSON
    at TEXT NOT NULL
);
INSERT INTO "labels" VALUES(1,'cdbd5804cb87d5e534bed964b5f99a8d0c2d3cbde96a889d4d0e89c9fc840339','a','a','person','given','{"shot":"paddle_sweep","hand":"left","contact_s":0.2}','2026-12-31T20:52:53.422135Z');
INSERT INTO "labels" VALUES(2,'a45efd610e066fefc472d6186dd7f01d7d1e8e7c37af6cc8f8f605b30a080d01','a','a','person','given','{"shot":"pull"}','2026-12-31T20:52:53.440302Z');
INSERT INTO "labels" VALUES(3,'a45efd610e066fefc472d6186dd7f01d7d1e8e7c37af6cc8f8f605b30a080d01','b','b','person','given','{"shot":"hook"}','2026-12-31T20:52:53.440327Z');
CREATE TABLE own_shots (name TEXT PRIMARY KEY, description TEXT NOT NULL);
INSERT INTO "own_shots" VALUES('paddle_sweep','Soft, and fine.');
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('id','711116ca1b155357');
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
