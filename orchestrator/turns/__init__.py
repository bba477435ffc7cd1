"""Takes a message to its answer, one stored step at a time."""
