-- Format 1. It is released, so this file never changes: add a migration after it.

-- One row for each path of each attempt, for each refused read, and for each judged command.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    change  INTEGER NOT NULL,           -- the id of the first row of the same attempt
    time_ms INTEGER NOT NULL,
    session TEXT,
    kind    TEXT NOT NULL,              -- change, read or command
    action  TEXT NOT NULL,
    status  TEXT NOT NULL,              -- 'started' until the outcome is known
    path    TEXT NOT NULL,              -- for a command, its working directory
    summary TEXT NOT NULL,
    detail  TEXT NOT NULL,              -- JSON
    stamp   TEXT,                       -- how the path looked after an attempt that did not land
    call    TEXT,                       -- names an agent's own tool call, between its two hooks
    reverts INTEGER,                    -- the change that this one takes back
    undone  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_session ON events (session) WHERE session IS NOT NULL;

-- What an attempt set out to do to the disk, written before it does.
CREATE TABLE steps (
    change  INTEGER NOT NULL,
    path    BLOB NOT NULL,
    before  TEXT NOT NULL,              -- JSON
    after   TEXT NOT NULL,              -- JSON
    passing INTEGER NOT NULL,           -- a parent folder made or tidied away in passing
    unseen  INTEGER NOT NULL,           -- the previous version is not readable by the agent
    size    INTEGER NOT NULL,
    file    TEXT,                       -- the previous version, in the versions folder
    content BLOB                        -- or here, if it is small
);
CREATE INDEX steps_by_change ON steps (change);
CREATE INDEX steps_with_files ON steps (unseen, size) WHERE file IS NOT NULL;

-- Where each session's last turn ended. '' stands for no session.
CREATE TABLE turns (session TEXT PRIMARY KEY, event INTEGER NOT NULL) WITHOUT ROWID;
