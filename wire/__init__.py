"""What crosses the bus: typed events, control requests, subjects and the bus client."""
