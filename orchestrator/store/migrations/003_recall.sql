-- What recall searches. All of it derives from `contents` and `memories`, and goes when they do.
-- `terms` is a text's words as `terms.keyed` gives them, with a space before and after each.

-- A message. `place` counts the messages of the conversation in which it was written.
CREATE TABLE recall_lines (
    event INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    place INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    role TEXT NOT NULL,
    at REAL NOT NULL,
    asks INTEGER NOT NULL,  -- It ends in a question.
    terms TEXT NOT NULL
) STRICT;
CREATE INDEX lines_in_order ON recall_lines (conversation, place);
CREATE INDEX lines_in_time ON recall_lines (at);
CREATE TABLE recall_roles (role TEXT PRIMARY KEY, lines INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO meta VALUES ('recall_cursor', 0);

-- The role is one more word here, so that a search can be narrowed to it before any cut-off.
CREATE VIRTUAL TABLE recall_words USING fts5 (
    terms, content = '', tokenize = ascii, detail = none, columnsize = 0
);
INSERT INTO recall_words (recall_words, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER index_line AFTER INSERT ON recall_lines BEGIN
    INSERT INTO recall_words (rowid, terms) VALUES (new.event, new.terms || '§' || hex(new.role));
    INSERT INTO recall_roles VALUES (new.role, 1) ON CONFLICT DO UPDATE SET lines = lines + 1;
END;
CREATE TRIGGER unindex_line AFTER DELETE ON recall_lines BEGIN
    INSERT INTO recall_words (recall_words, rowid, terms)
    VALUES ('delete', old.event, old.terms || '§' || hex(old.role));
    UPDATE recall_roles SET lines = lines - 1 WHERE role = old.role;
    DELETE FROM recall_vectors WHERE event = old.event;
END;
CREATE TRIGGER erase_line AFTER DELETE ON contents BEGIN
    DELETE FROM recall_lines WHERE event = old.event;
END;
CREATE TRIGGER drop_line AFTER DELETE ON entries
WHEN NOT EXISTS (SELECT 1 FROM entries WHERE event = old.event) BEGIN
    DELETE FROM recall_lines WHERE event = old.event;
END;

-- The rowid is the memory's id.
CREATE VIRTUAL TABLE recall_memories USING fts5 (
    title, terms, tokenize = ascii, detail = none, columnsize = 0
);
INSERT INTO recall_memories (recall_memories, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER unindex_memory AFTER DELETE ON memories BEGIN
    DELETE FROM recall_memories WHERE rowid = old.id;
    DELETE FROM recall_vectors WHERE event = old.id;
END;

-- Of a message or, with no `role`, a memory. `signs` has a bit for each number, `vector` a byte.
CREATE TABLE recall_vectors (
    event INTEGER PRIMARY KEY, role TEXT, signs BLOB NOT NULL, vector BLOB NOT NULL
) STRICT;
CREATE INDEX signs_of_vectors ON recall_vectors (event, role, signs);
