"""One handler for each operation, shared by the chat's commands and the command line."""
