"""Each adapter translates one platform to and from the bus. What they share is written once."""
