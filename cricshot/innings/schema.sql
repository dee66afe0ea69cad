-- Version 2 of a shot list. A change needs a new version, and a tested migration in shot_list.py.

CREATE TABLE state (content TEXT NOT NULL);  -- one row of JSON

CREATE TABLE strokes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    find TEXT NOT NULL,  -- JSON
    edits TEXT NOT NULL DEFAULT '{}',  -- JSON
    picture BLOB NOT NULL,  -- JPEG
    embedding BLOB NOT NULL,  -- little-endian float16; empty without a batter
    signature BLOB NOT NULL DEFAULT X''  -- safetensors, to know its replays by; or empty
);

PRAGMA user_version = 2;
