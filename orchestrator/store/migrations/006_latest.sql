-- Lists and counts the live memories without reading them.
CREATE INDEX latest_memories ON memories (at DESC, topic, expires, ended) WHERE ended IS NULL;
