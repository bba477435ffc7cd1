"""The web console: a browser's way onto the bus."""
