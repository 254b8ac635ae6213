-- Format 2: a content-addressed store, checkpoints, and marks on what cannot be undone.
--
-- It only adds. A process of the first release that has the journal open goes on working, and the
-- versions that it saved, or still saves, stay where format 1 puts them until they age out.

-- Changes that are taken back together carry the id of the first of them.
ALTER TABLE events ADD COLUMN batch INTEGER;
-- Why the change cannot be taken back, or not whole.
ALTER TABLE events ADD COLUMN loss TEXT;
CREATE INDEX events_by_batch ON events (batch) WHERE batch IS NOT NULL;
CREATE INDEX events_by_reverts ON events (reverts) WHERE reverts IS NOT NULL;
UPDATE events SET loss = 'its previous version was not saved'
WHERE kind = 'change' AND status = 'verified' AND instr(summary, ' [no undo: ')
  AND NOT EXISTS (SELECT 1 FROM steps WHERE steps.change = events.change);

-- Content, by its SHA-256. A step names one by putting the 64 hex digits in its `file` column.
CREATE TABLE blobs (
    hash       BLOB PRIMARY KEY,
    size       INTEGER NOT NULL,
    pack       TEXT,                        -- a file in versions/packs; NULL if it is in small_blobs
    position   INTEGER NOT NULL,            -- its offset in the pack, or its id in small_blobs
    secret     INTEGER NOT NULL,            -- it has been unreadable under some name
    in_history INTEGER NOT NULL DEFAULT 0,  -- how many steps and results name it
    in_trees   INTEGER NOT NULL DEFAULT 0   -- how many entries of listings do
) WITHOUT ROWID;
CREATE INDEX unused_blobs ON blobs (pack) WHERE in_history = 0 AND in_trees = 0;
CREATE TABLE small_blobs (id INTEGER PRIMARY KEY, content BLOB NOT NULL);

CREATE TRIGGER small_blob_removed AFTER DELETE ON blobs WHEN old.pack IS NULL
BEGIN DELETE FROM small_blobs WHERE id = old.position; END;
CREATE TRIGGER small_blob_moved AFTER UPDATE OF pack ON blobs WHEN old.pack IS NULL
BEGIN DELETE FROM small_blobs WHERE id = old.position; END;

-- What a change left in a file, kept so that it can be shown after the file has changed again.
CREATE TABLE results (change INTEGER NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (change, hash)) WITHOUT ROWID;

CREATE TRIGGER step_added AFTER INSERT ON steps WHEN length(new.file) = 64
BEGIN UPDATE blobs SET in_history = in_history + 1 WHERE hash = unhex(new.file); END;
CREATE TRIGGER step_removed AFTER DELETE ON steps WHEN length(old.file) = 64
BEGIN UPDATE blobs SET in_history = in_history - 1 WHERE hash = unhex(old.file); END;
CREATE TRIGGER step_emptied AFTER UPDATE OF file ON steps WHEN length(old.file) = 64
BEGIN UPDATE blobs SET in_history = in_history - 1 WHERE hash = unhex(old.file); END;
CREATE TRIGGER result_added AFTER INSERT ON results
BEGIN UPDATE blobs SET in_history = in_history + 1 WHERE hash = new.hash; END;
CREATE TRIGGER result_removed AFTER DELETE ON results
BEGIN UPDATE blobs SET in_history = in_history - 1 WHERE hash = old.hash; END;

-- Each folder that checkpoints cover, as it was last seen.
CREATE TABLE trees (
    id         INTEGER PRIMARY KEY,
    root       BLOB NOT NULL UNIQUE,
    seen_ms    INTEGER NOT NULL,
    seen_event INTEGER NOT NULL,            -- the newest event at that time
    kept_bytes INTEGER NOT NULL
);
CREATE TABLE listings (
    tree    INTEGER NOT NULL,
    folder  BLOB NOT NULL,                  -- relative to the root
    entries BLOB NOT NULL,                  -- see listing.rs
    UNIQUE (tree, folder)
);

-- Commands that have started, and whose end has not been seen.
CREATE TABLE checkpoints (
    change INTEGER NOT NULL,
    root   BLOB NOT NULL,
    lock   TEXT,                            -- a file in versions/packs, locked while its `run` lives
    head   TEXT,                            -- what the repository's HEAD led to
    PRIMARY KEY (change, root)
) WITHOUT ROWID;

-- Every end of turn. `turns` has only each session's last.
CREATE TABLE turn_ends (session TEXT NOT NULL, event INTEGER NOT NULL, PRIMARY KEY (session, event)) WITHOUT ROWID;
INSERT INTO turn_ends SELECT session, event FROM turns;
CREATE TRIGGER turn_ended AFTER INSERT ON turns
BEGIN INSERT OR IGNORE INTO turn_ends VALUES (new.session, new.event); END;

-- For each session, the newest standing change whose row has been pruned.
CREATE TABLE forgotten (session TEXT PRIMARY KEY, change INTEGER NOT NULL) WITHOUT ROWID;
