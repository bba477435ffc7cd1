"""The orchestrator's side of the bus: who may speak, what comes in and what goes out."""
