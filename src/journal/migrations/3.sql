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

-- The roots of the guard that made it, as a JSON list. NULL from an earlier format.
ALTER TABLE events ADD COLUMN roots TEXT;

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

-- Each git folder that checkpoints cover. A look that finds a file changed starts a new revision.
CREATE TABLE repositories (
    id          INTEGER PRIMARY KEY,
    folder      BLOB NOT NULL UNIQUE,
    revision    INTEGER NOT NULL DEFAULT 0, -- 0 has no files
    kept_bytes  INTEGER NOT NULL DEFAULT 0,
    loose_count INTEGER NOT NULL DEFAULT 0
);
-- One state of one entry in a git folder. It belongs to the revisions from `since` to just before `until`.
CREATE TABLE git_files (
    repository INTEGER NOT NULL,
    until      INTEGER NOT NULL,            -- 0 while it is on the disk
    is_loose   INTEGER NOT NULL,            -- a loose object, of which there may be too many to read at each look
    name       BLOB NOT NULL,               -- empty for the meaning: see history/git/meaning.rs
    since      INTEGER NOT NULL,
    entry      BLOB NOT NULL,               -- see listing.rs
    hash       BLOB,
    is_spare   INTEGER NOT NULL DEFAULT 0,  -- git itself removed it, and as a rule has its objects elsewhere
    PRIMARY KEY (repository, until, is_loose, name)
) WITHOUT ROWID;
CREATE INDEX retired_git_files ON git_files (hash) WHERE until > 0;
CREATE TRIGGER git_file_added AFTER INSERT ON git_files
BEGIN UPDATE blobs SET in_trees = in_trees + 1 WHERE hash = new.hash; END;
CREATE TRIGGER git_file_changed AFTER UPDATE OF hash, until ON git_files BEGIN
    UPDATE blobs SET in_trees = in_trees - (old.until = 0), in_history = in_history - (old.until > 0) WHERE hash = old.hash;
    UPDATE blobs SET in_trees = in_trees + (new.until = 0), in_history = in_history + (new.until > 0) WHERE hash = new.hash;
END;
CREATE TRIGGER git_file_removed AFTER DELETE ON git_files
BEGIN UPDATE blobs SET in_history = in_history - 1 WHERE hash = old.hash; END;

-- The repositories of each tree. Two trees can share one, and each needs its own "before".
CREATE TABLE git_marks (
    root       BLOB NOT NULL,
    repository INTEGER NOT NULL,
    top        BLOB NOT NULL,               -- the folder of the tree that led to it
    revision   INTEGER,                     -- as of the tree's last look; NULL if that did not cover it
    newest     INTEGER NOT NULL,            -- as of a look that may be under way
    PRIMARY KEY (root, repository)
) WITHOUT ROWID;
-- Its marks are all of its repositories, so any other is new.
ALTER TABLE trees ADD COLUMN knows_git INTEGER NOT NULL DEFAULT 0;

CREATE INDEX steps_in_git ON steps (path) WHERE substr(before, 1, 20) = '{"kind":"repository"';
CREATE VIEW git_steps AS
SELECT change, repositories.id AS repository, before ->> 'revision' AS before, after ->> 'revision' AS after,
       after ->> 'is_protected' AS is_protected
FROM repositories CROSS JOIN steps ON steps.path IN (CAST(folder || '/HEAD' AS BLOB), CAST(folder || '\HEAD' AS BLOB))
WHERE substr(steps.before, 1, 20) = '{"kind":"repository"';

-- Each turn that has begun. It holds its session's events from just after `start` to the next turn's start.
CREATE TABLE numbered_turns (
    number  INTEGER PRIMARY KEY,
    session TEXT NOT NULL,                  -- empty for no session
    start   INTEGER NOT NULL,
    agent   TEXT,
    prompt  TEXT,                           -- its first line, masked
    UNIQUE (session, start)
);
INSERT OR IGNORE INTO numbered_turns (session, start)
SELECT coalesce(events.session, ''),
       (SELECT coalesce(max(event), 0) FROM turn_ends WHERE turn_ends.session = coalesce(events.session, '') AND event < events.id)
FROM events WHERE reverts IS NULL ORDER BY id;
CREATE TRIGGER turn_begun AFTER INSERT ON events WHEN new.reverts IS NULL AND new.batch IS NULL BEGIN
    INSERT OR IGNORE INTO numbered_turns (session, start)
    SELECT coalesce(new.session, ''), coalesce(max(event), 0) FROM turn_ends WHERE session = coalesce(new.session, '');
END;

-- The newest undo that each session's agent has been told of.
CREATE TABLE told (session TEXT PRIMARY KEY, event INTEGER NOT NULL) WITHOUT ROWID;
