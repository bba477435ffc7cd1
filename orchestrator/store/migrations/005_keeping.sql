-- Who needs each blob, so that housekeeping reads only what it has to let go. Triggers keep the
-- counts, and so `REPLACE`, which fires none for the row that it drops, is not for these tables.
CREATE TABLE blob_uses (
    digest TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    artifacts INTEGER NOT NULL DEFAULT 0,
    tree INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX unused_blobs ON blob_uses (size) WHERE artifacts = 0 AND tree = 0 AND changes = 0;
CREATE TRIGGER add_blob AFTER INSERT ON blobs BEGIN
    INSERT INTO blob_uses (digest, size) VALUES (new.digest, length(new.data));
END;
CREATE TRIGGER drop_blob AFTER DELETE ON blob_uses BEGIN
    DELETE FROM blobs WHERE digest = old.digest;
END;

-- The bytes under each quota. Undo is not charged for what the workspace still holds.
INSERT INTO meta VALUES ('artifact_bytes', 0), ('undo_bytes', 0);
CREATE TRIGGER weigh_undo AFTER UPDATE ON blob_uses
WHEN (new.changes AND NOT new.tree) != (old.changes AND NOT old.tree) BEGIN
    UPDATE meta SET value = value + iif(new.changes AND NOT new.tree, new.size, -new.size)
    WHERE name = 'undo_bytes';
END;

-- A row put here adds to the counts of each blob in some content, or in a state.
CREATE VIEW counting (content, artifacts, tree, changes) AS SELECT '', 0, 0, 0;
CREATE TRIGGER count_uses INSTEAD OF INSERT ON counting BEGIN
    UPDATE blob_uses
    SET artifacts = artifacts + new.artifacts, tree = tree + new.tree, changes = changes + new.changes
    WHERE digest IN (SELECT value FROM json_each(
        '["' || replace(substr(new.content, instr(new.content, ':') + 1), ' ', '","') || '"]'));
END;

CREATE TRIGGER add_artifact AFTER INSERT ON artifacts BEGIN
    INSERT INTO counting VALUES (new.content, 1, 0, 0);
    UPDATE meta SET value = value + new.size WHERE name = 'artifact_bytes';
END;
CREATE TRIGGER alter_artifact AFTER UPDATE ON artifacts BEGIN
    INSERT INTO counting VALUES (new.content, 1, 0, 0), (old.content, -1, 0, 0);
    UPDATE meta SET value = value + new.size - old.size WHERE name = 'artifact_bytes';
END;
CREATE TRIGGER drop_artifact AFTER DELETE ON artifacts BEGIN
    INSERT INTO counting VALUES (old.content, -1, 0, 0);
    UPDATE meta SET value = value - old.size WHERE name = 'artifact_bytes';
END;

CREATE TRIGGER add_path AFTER INSERT ON tree BEGIN
    INSERT INTO counting VALUES (new.state, 0, 1, 0);
END;
CREATE TRIGGER alter_path AFTER UPDATE ON tree WHEN new.state != old.state BEGIN
    INSERT INTO counting VALUES (new.state, 0, 1, 0), (old.state, 0, -1, 0);
END;
CREATE TRIGGER drop_path AFTER DELETE ON tree BEGIN
    INSERT INTO counting VALUES (old.state, 0, -1, 0);
END;

-- Turns whose copies have been let go. Their changes hold no blob, and stay until they are old,
-- since a card still has to name the files that an untrusted one wrote.
CREATE TABLE lapsed (turn INTEGER PRIMARY KEY) STRICT;
CREATE INDEX changes_in_time ON changes (at);
CREATE TRIGGER lapse AFTER INSERT ON lapsed BEGIN
    INSERT INTO counting SELECT before, 0, 0, -1 FROM changes WHERE turn = new.turn;
    INSERT INTO counting SELECT after, 0, 0, -1 FROM changes WHERE turn = new.turn;
END;
CREATE TRIGGER add_change AFTER INSERT ON changes WHEN new.turn NOT IN lapsed BEGIN
    INSERT INTO counting VALUES (new.before, 0, 0, 1), (new.after, 0, 0, 1);
END;
CREATE TRIGGER alter_change AFTER UPDATE OF before, after ON changes
WHEN new.turn NOT IN lapsed BEGIN
    INSERT INTO counting VALUES
    (new.before, 0, 0, 1), (new.after, 0, 0, 1), (old.before, 0, 0, -1), (old.after, 0, 0, -1);
END;
CREATE TRIGGER drop_change AFTER DELETE ON changes WHEN old.turn NOT IN lapsed BEGIN
    INSERT INTO counting VALUES (old.before, 0, 0, -1), (old.after, 0, 0, -1);
END;
