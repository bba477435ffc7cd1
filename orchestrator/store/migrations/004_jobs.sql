-- Reminders, schedules, watchers and missions. One from the settings has a `name`, and one from a
-- chat the `turn` that made it. A mission has a `conversation`, and is its triggers' `parent`.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trigger TEXT NOT NULL,
    name TEXT UNIQUE,
    turn INTEGER,
    parent INTEGER,
    conversation INTEGER,
    state TEXT NOT NULL DEFAULT 'active',  -- active, paused, ended
    why TEXT NOT NULL DEFAULT '',  -- It is not active.
    due REAL,
    until REAL,
    reading TEXT,  -- What a watcher last saw.
    notes TEXT NOT NULL DEFAULT '',
    step TEXT NOT NULL DEFAULT '',
    source TEXT NOT NULL DEFAULT '',  -- Of any outside text in its notes and reports.
    private INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,  -- Runs in a row.
    misses INTEGER NOT NULL DEFAULT 0  -- Checks in a row.
) STRICT;
CREATE INDEX due_jobs ON jobs (due) WHERE state = 'active' AND due IS NOT NULL;
CREATE INDEX ending_jobs ON jobs (until) WHERE state = 'active' AND until IS NOT NULL;
CREATE INDEX turns_of_job ON turns (job) WHERE job IS NOT NULL;

-- What a job has sent. It enters the chat's conversation with the next message there.
CREATE TABLE reports (
    event INTEGER PRIMARY KEY,
    job INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    source TEXT NOT NULL,
    private INTEGER NOT NULL,
    heard INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX reports_of_job ON reports (job);
CREATE INDEX unheard_reports ON reports (conversation) WHERE NOT heard;

-- A watched folder, as it was last seen. A file that is large, or not text, has no `text`.
CREATE TABLE watched (
    job INTEGER, path BLOB, signature TEXT NOT NULL, digest TEXT NOT NULL, text TEXT,
    PRIMARY KEY (job, path)
) STRICT;

CREATE TRIGGER drop_job AFTER DELETE ON jobs BEGIN
    DELETE FROM watched WHERE job = old.id;
    DELETE FROM grants WHERE job = old.id;
END;

-- Each version of a plan is the `call` that proposed it.
CREATE TABLE plans (
    call INTEGER PRIMARY KEY,
    plan INTEGER NOT NULL,
    version INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    turn INTEGER NOT NULL
) STRICT;
