"""What outlasts a conversation: memories, recall, the persona and skills."""
