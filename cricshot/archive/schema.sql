-- Version 1 of the answers that `classify` has given. It is a cache, so it may be deleted.

CREATE TABLE answers (
    question TEXT PRIMARY KEY,  -- the SHA-256 of the video's, the model's and any --explain folder's
    content TEXT NOT NULL  -- JSON
);

PRAGMA user_version = 1;
