"""The encrypted database, which is the only truth, and the chained log inside it."""
