-- Format 3. Before this runs, format_1.rs has moved the versions that format 1 kept with their steps into the store.

ALTER TABLE steps DROP COLUMN content;
DROP INDEX steps_with_files;
-- `turn_ends` has all that this had.
DROP TABLE turns;

-- Each file in versions/packs that holds content, and the least that it must measure.
CREATE TABLE packs (name TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO packs SELECT pack, max(position + size) FROM blobs WHERE pack IS NOT NULL GROUP BY pack;

-- It changed while a command ran, and may be someone else's work.
ALTER TABLE steps ADD COLUMN uncertain INTEGER NOT NULL DEFAULT 0;
-- When the outcome of a file change was recorded.
ALTER TABLE events ADD COLUMN concluded_ms INTEGER;

-- What is known of each command that had a checkpoint.
CREATE TABLE commands (
    change        INTEGER PRIMARY KEY,
    facts         TEXT NOT NULL             -- JSON: see commands.rs
);
INSERT INTO commands
SELECT id, json_object('moved_head', json(iif(detail ->> 'moved_head', 'true', 'false')), 'ran_beside', detail ->> 'ran_beside')
FROM events WHERE action = 'command' AND json_valid(detail) AND (detail ->> 'moved_head' OR detail ->> 'ran_beside');

-- Each session's last turn, if it changed nothing.
CREATE TABLE empty_turns (
    session TEXT PRIMARY KEY,
    folder  BLOB NOT NULL,
    event   INTEGER NOT NULL                -- the newest event when it ended
) WITHOUT ROWID;
