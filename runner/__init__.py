"""Carries out one permitted effect, within limits. Knows nothing of chats or models."""
