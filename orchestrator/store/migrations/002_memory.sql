-- `id` is the event that kept it. A row is never changed, except for `ended`: the event that
-- corrected or forgot it. `source` names any outside text that its conversation had read.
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
    ended INTEGER
) STRICT;
CREATE UNIQUE INDEX live_memories ON memories (topic) WHERE ended IS NULL;
CREATE INDEX memories_of_turn ON memories (turn);
CREATE INDEX ended_memories ON memories (ended) WHERE ended IS NOT NULL;
CREATE TRIGGER erase_memory AFTER DELETE ON contents BEGIN
    DELETE FROM memories WHERE id = old.event;
END;

-- Turns that recall passes over, because they tell of a memory that was forgotten.
CREATE TABLE veiled (turn INTEGER, memory INTEGER, PRIMARY KEY (turn, memory)) STRICT, WITHOUT ROWID;
