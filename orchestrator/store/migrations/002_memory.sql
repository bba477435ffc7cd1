-- `id` is the event that kept it. A row is never changed, except for `ended`: the event that
-- corrected or forgot it, in the turn `ended_in`. `source` names any outside text that its conversation had read.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    content TEXT NOT NULL,
    reason TEXT NOT NULL,
    confidence REAL NOT NULL,
    at REAL NOT NULL,
    expires REAL,
    turn INTEGER,
    source TEXT NOT NULL,
    ended INTEGER,
    ended_in INTEGER
) STRICT;
CREATE UNIQUE INDEX live_memories ON memories (topic) WHERE ended IS NULL;
CREATE INDEX memories_of_turn ON memories (turn);
CREATE INDEX ended_memories ON memories (ended_in) WHERE ended_in IS NOT NULL;
CREATE INDEX memories_of_topic ON memories (topic);
CREATE INDEX expiring_memories ON memories (expires) WHERE expires NOTNULL;
CREATE INDEX past_memories ON memories (ended) WHERE ended NOTNULL;
CREATE TRIGGER erase_memory AFTER DELETE ON contents BEGIN
    DELETE FROM memories WHERE id = old.event;
END;

-- Turns that recall passes over, because they tell of a memory that was forgotten.
CREATE TABLE veiled (turn INTEGER, memory INTEGER, PRIMARY KEY (turn, memory)) STRICT, WITHOUT ROWID;

-- The entries that put a memory before the model unasked.
CREATE TABLE recalls (memory INTEGER, event INTEGER, PRIMARY KEY (memory, event)) STRICT, WITHOUT ROWID;

-- Changes to a persona, a role or a skill. `id` is the event, which holds the text before and after.
CREATE TABLE amendments (
    id INTEGER PRIMARY KEY, target TEXT NOT NULL, role TEXT NOT NULL, name TEXT NOT NULL
) STRICT;

-- The operator's verdicts on answers: the event of a pick or of a correction, and the turn judged.
CREATE TABLE reviews (event INTEGER PRIMARY KEY, turn INTEGER NOT NULL) STRICT;
