"""Asks a model for advice, over each provider's own protocol."""
