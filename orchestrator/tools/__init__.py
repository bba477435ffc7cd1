"""What the model can ask for. A tool knows nothing of policy, chats or buttons."""
