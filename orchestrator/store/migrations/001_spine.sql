CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT;
INSERT INTO meta VALUES ('chain_key', randomblob(32));

-- The log. `facts` never holds what people or models wrote: that is in `contents`, and
-- `digest` is its keyed hash.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    cause INTEGER,
    conversation INTEGER,
    turn INTEGER,
    role TEXT,
    facts TEXT NOT NULL,
    digest TEXT,
    mac TEXT NOT NULL
) STRICT;
CREATE INDEX events_of_turn ON events (turn) WHERE turn IS NOT NULL;
CREATE TABLE contents (event INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- `chat` is where the operator last wrote, at `used_at`.
CREATE TABLE operators (
    channel TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    source TEXT NOT NULL,  -- pairing, settings
    paired_at REAL NOT NULL,
    chat TEXT NOT NULL DEFAULT '',
    used_at REAL NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE cursors (
    channel TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (channel, name)
) STRICT, WITHOUT ROWID;

-- Every inbound event that has been stored, so that a repeat changes nothing.
CREATE TABLE inbox (channel TEXT, id TEXT, PRIMARY KEY (channel, id)) STRICT, WITHOUT ROWID;

-- The model is given entries from `window_from` on, and reasoning from `reasoning_from` on.
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    window_from INTEGER NOT NULL DEFAULT 0,
    reasoning_from INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE chats (
    channel TEXT, chat TEXT, conversation INTEGER NOT NULL, PRIMARY KEY (channel, chat)
) STRICT, WITHOUT ROWID;

-- History: the events whose content the model reads.
CREATE TABLE entries (
    conversation INTEGER,
    event INTEGER,
    origin TEXT NOT NULL,
    left_out INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (conversation, event)
) STRICT, WITHOUT ROWID;

CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    role TEXT NOT NULL,
    cause INTEGER NOT NULL,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    client TEXT NOT NULL,
    state TEXT NOT NULL,  -- queued, running, interrupted, waiting, ready, ended
    crashes INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX open_turns ON turns (conversation) WHERE state != 'ended';
CREATE INDEX turns_of_conversation ON turns (conversation);
CREATE TABLE turns_set_aside (turn INTEGER PRIMARY KEY) STRICT;

-- `id` is the event that requested the call. `answered`: history already holds its one result.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    state TEXT NOT NULL,  -- new, started, finished
    answered INTEGER NOT NULL DEFAULT 0,
    outcome TEXT
) STRICT;
CREATE INDEX calls_of_turn ON calls (turn);
CREATE INDEX open_calls ON calls (conversation) WHERE state != 'finished';

-- `id` is the event that asked, and its content is the card.
CREATE TABLE approvals (
    id INTEGER PRIMARY KEY,
    call INTEGER NOT NULL,
    binding TEXT NOT NULL,
    deadline REAL NOT NULL,
    state TEXT NOT NULL,  -- pending, approved, denied, expired, cancelled
    decided_on TEXT
) STRICT;
CREATE INDEX approvals_of_call ON approvals (call);
CREATE INDEX pending_approvals ON approvals (deadline) WHERE state = 'pending';

-- `id` is the event that queued the message. `body` is dropped once it is delivered.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    client TEXT NOT NULL,
    body TEXT,
    edits INTEGER,
    copies INTEGER,  -- This row is a second delivery of that one.
    state TEXT NOT NULL,  -- pending, delivered, aside, blocked (aside, with its chat), cancelled
    part INTEGER NOT NULL DEFAULT 0,
    message TEXT,
    reason TEXT,
    settled INTEGER NOT NULL DEFAULT 0  -- An edit that removes its buttons has been queued.
) STRICT;
CREATE INDEX pending_messages ON outbox (channel, chat, client) WHERE state = 'pending';
CREATE INDEX copies_of_message ON outbox (copies) WHERE copies IS NOT NULL;
CREATE INDEX messages_set_aside ON outbox (id) WHERE state IN ('aside', 'blocked');

CREATE TABLE buttons (
    token TEXT PRIMARY KEY,
    message INTEGER NOT NULL,
    action TEXT NOT NULL,
    target INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX buttons_of_target ON buttons (action, target);

CREATE TABLE incidents (
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    opened_at REAL NOT NULL,
    cleared_at REAL,
    told TEXT NOT NULL,
    id TEXT PRIMARY KEY
) STRICT;
