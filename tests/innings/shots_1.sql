-- A shot list of version 1. It never changes: every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE state (content TEXT NOT NULL);
INSERT INTO "state" VALUES('{"name":"nets.mp4","address":"video","stamp":[1000,1],"duration_s":20.0,"model":"cricshot","model_id":"one","scanned_s":20.0,"camera_since_s":0.0,"finished":true,"unread_s":0.0}');
CREATE TABLE strokes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    find TEXT NOT NULL,  -- JSON
    edits TEXT NOT NULL DEFAULT '{}',  -- JSON
    picture BLOB NOT NULL,  -- JPEG
    signature BLOB NOT NULL  -- little-endian float16; empty without a batter
);
INSERT INTO "strokes" VALUES(1,'{"model_id":"one","start_s":1.6,"contact_s":2.0,"end_s":2.5,"probabilities":{"pull":0.9,"hook":0.1},"sure":true,"hand":"right","slowdown":1,"seems_slow":false,"camera_since_s":0.0,"replay_of_s":null,"dropped":false}','{"shot":"hook","hand":"left","batter":"Ana","sent":{"clip_id":"ab12","start_s":0.1}}',X'FFD8',X'003C0000');
INSERT INTO "strokes" VALUES(2,'{"model_id":"one","start_s":5.6,"contact_s":6.0,"end_s":6.5,"probabilities":{"pull":0.9,"hook":0.1},"sure":true,"hand":"right","slowdown":2,"seems_slow":true,"camera_since_s":4.8,"replay_of_s":2.0,"dropped":false}','{}',X'FFD8',X'003C0000');
INSERT INTO "strokes" VALUES(3,'{"model_id":"one","start_s":9.4,"contact_s":10.0,"end_s":10.6,"probabilities":{},"sure":false,"hand":null,"slowdown":1,"seems_slow":false,"camera_since_s":0.0,"replay_of_s":null,"dropped":false}','{"shot":"flick","standing":"stroke","added":true}',X'FFD8',X'');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('strokes',3);
COMMIT;
PRAGMA user_version = 1;
