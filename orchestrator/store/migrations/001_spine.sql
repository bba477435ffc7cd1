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
CREATE INDEX root_events ON events (id, kind, turn) WHERE cause IS NULL;
CREATE INDEX failed_turns ON events (turn)
WHERE kind = 'turn.ended' AND facts ->> 'outcome' = 'failure';
CREATE INDEX commands ON events (conversation, at) WHERE turn IS NULL AND conversation NOTNULL;
CREATE INDEX summaries ON events (conversation) WHERE kind = 'history.compacted';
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

-- The model is given the `summary` event and the entries from `window_from` on. Of those, only the
-- ones after `reasoning_from` keep their reasoning, and those after `images_from` their images.
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    window_from INTEGER NOT NULL DEFAULT 0,
    reasoning_from INTEGER NOT NULL DEFAULT 0,
    images_from INTEGER NOT NULL DEFAULT 0,
    summary INTEGER,
    deleted INTEGER NOT NULL DEFAULT 0,
    title INTEGER,  -- The event whose content it is.
    private INTEGER NOT NULL DEFAULT 0,  -- A tool has touched the operator's own data in it.
    model TEXT NOT NULL DEFAULT '',
    role TEXT NOT NULL DEFAULT 'default',
    mode TEXT NOT NULL DEFAULT 'build',  -- build, safe, plan, dry
    latest INTEGER  -- The event of its last entry.
) STRICT;
CREATE INDEX recent_conversations ON conversations (latest) WHERE latest NOTNULL;
-- A chat that others can read names the operator's `direct` one.
CREATE TABLE chats (
    channel TEXT,
    chat TEXT,
    conversation INTEGER NOT NULL,
    direct TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (channel, chat)
) STRICT, WITHOUT ROWID;

-- History: the events whose content the model reads. `source` names any outside text in one.
-- A branch shares events with its stem. A result that has shrunk is in an `artifact`.
CREATE TABLE entries (
    conversation INTEGER,
    event INTEGER,
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    left_out INTEGER NOT NULL DEFAULT 0,
    artifact INTEGER,
    PRIMARY KEY (conversation, event)
) STRICT, WITHOUT ROWID;
CREATE INDEX entries_of_event ON entries (event);
CREATE INDEX untrusted_entries ON entries (conversation) WHERE source != '';
CREATE TRIGGER add_entry AFTER INSERT ON entries BEGIN
    UPDATE conversations SET latest = new.event
    WHERE id = new.conversation AND coalesce(latest, 0) < new.event;
END;
CREATE TRIGGER drop_entry AFTER DELETE ON entries BEGIN
    UPDATE conversations
    SET latest = (SELECT max(event) FROM entries WHERE conversation = old.conversation)
    WHERE id = old.conversation AND latest = old.event;
END;

-- A sub-agent's turn has the `parent` call that waits for it. `root` is the operator's own turn.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    role TEXT NOT NULL,
    cause INTEGER NOT NULL,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    client TEXT NOT NULL,
    state TEXT NOT NULL,  -- queued, running, interrupted, waiting, ready, ended
    crashes INTEGER NOT NULL,
    root INTEGER NOT NULL,
    parent INTEGER,
    repeats INTEGER,  -- The turn that this is a retry of.
    job INTEGER,  -- It is a run of that, with nobody there.
    erased INTEGER NOT NULL DEFAULT 0,
    plan INTEGER,  -- The call whose plan it carries out.
    model TEXT NOT NULL DEFAULT ''  -- It keeps to this one.
) STRICT;
CREATE INDEX retries ON turns (repeats) WHERE repeats IS NOT NULL;
CREATE INDEX turns_of_root ON turns (root);
CREATE INDEX open_turns ON turns (conversation) WHERE state != 'ended';
CREATE INDEX turns_of_conversation ON turns (conversation);
CREATE TABLE turns_set_aside (turn INTEGER PRIMARY KEY) STRICT;

-- `id` is the event that requested the call. `answered`: history already holds its one result.
-- `progress` is how far a call of several gated steps has come.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    state TEXT NOT NULL,  -- new, held, started, finished
    answered INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    progress TEXT NOT NULL DEFAULT '{}',
    planned TEXT NOT NULL DEFAULT ''  -- For a plan's step, the hash of the effects approved.
) STRICT;
CREATE INDEX calls_of_turn ON calls (turn);
CREATE INDEX open_calls ON calls (conversation) WHERE state != 'finished';

-- `id` is the event that asked, and its content is the card.
CREATE TABLE approvals (
    id INTEGER PRIMARY KEY,
    deadline REAL NOT NULL,
    state TEXT NOT NULL,  -- pending, approved, denied, expired, cancelled
    decided_on TEXT,
    decided_by INTEGER,  -- The event, whose content is the operator's reason.
    nudged INTEGER NOT NULL DEFAULT 0  -- It has been offered on the other channels.
) STRICT;
-- What waits for a card: a call, or the event that began a turn.
CREATE TABLE approval_calls (
    call INTEGER, approval INTEGER, binding TEXT NOT NULL, PRIMARY KEY (call, approval)
) STRICT, WITHOUT ROWID;
CREATE INDEX calls_of_approval ON approval_calls (approval);
CREATE INDEX pending_approvals ON approvals (deadline) WHERE state = 'pending';

-- `id` is the event that queued the message. `body` is dropped once it is delivered.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    client TEXT NOT NULL,
    body TEXT,
    artifact INTEGER,  -- The file that it sends.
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
CREATE INDEX live_incidents ON incidents (told) WHERE told NOT IN ('noted', 'cleared');

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    scope TEXT NOT NULL,
    expires REAL NOT NULL,
    job INTEGER NOT NULL,  -- Zero for one that holds anywhere.
    UNIQUE (role, kind, scope, job)
) STRICT;

-- Links that were `typed` by the operator or `seen` on the web, and text that the model `sent`.
CREATE TABLE links (
    conversation INTEGER, kind TEXT, text TEXT, PRIMARY KEY (conversation, kind, text)
) STRICT, WITHOUT ROWID;

-- Pieces of artifacts and of undo copies, by keyed hash. Content is a list of those hashes.
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL) STRICT;
CREATE TABLE artifacts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    size INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    call INTEGER NOT NULL,
    source TEXT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (name, version)
) STRICT;

CREATE INDEX artifacts_of_turn ON artifacts (turn);

-- The workspace as it was last seen. A state is a mode and content, or empty for nothing there.
CREATE TABLE tree (
    path BLOB PRIMARY KEY, signature TEXT NOT NULL, state TEXT NOT NULL
) STRICT, WITHOUT ROWID;
-- The commands at work, to which changes in the workspace are put down.
CREATE TABLE watches (
    call INTEGER PRIMARY KEY, turn INTEGER NOT NULL, untrusted INTEGER NOT NULL
) STRICT;
CREATE TABLE changes (
    turn INTEGER,
    path BLOB,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    untrusted INTEGER NOT NULL,
    at REAL NOT NULL,
    shared INTEGER NOT NULL DEFAULT 0,  -- Another turn's command was at work too.
    PRIMARY KEY (turn, path)
) STRICT, WITHOUT ROWID;

-- Each MCP tool as it was when the operator last reviewed it (`pinned`), and as it last was.
CREATE TABLE mcp_tools (
    server TEXT, name TEXT, pinned TEXT NOT NULL, latest TEXT NOT NULL, PRIMARY KEY (server, name)
) STRICT, WITHOUT ROWID;
CREATE TABLE mcp_logins (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL) STRICT;

-- Attachments whose message has yet to come.
CREATE TABLE uploads (
    channel TEXT, upload TEXT, offset INTEGER, data BLOB NOT NULL, at REAL NOT NULL,
    PRIMARY KEY (channel, upload, offset)
) STRICT;

-- `unpriced` counts the tokens whose price is unknown, and so is not in `dollars`.
CREATE TABLE spending (
    day TEXT,
    model TEXT,
    role TEXT,
    purpose TEXT,
    calls INTEGER NOT NULL,
    tokens_in INTEGER NOT NULL,
    tokens_out INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    dollars REAL NOT NULL,
    unpriced INTEGER NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (day, model, role, purpose)
) STRICT, WITHOUT ROWID;
