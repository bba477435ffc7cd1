"""`sayso import`: each peer's reader fills in a `Found`, and a `Plan` says what becomes of it."""
