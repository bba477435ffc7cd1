"""What makes a process start sooner."""

import gc
import importlib
import sys


def hurry() -> None:
    """Call this first. Imports make many objects and no garbage, so collecting is put off."""
    gc.set_threshold(50_000)
    if "aiohttp" not in sys.modules:  # nats would load it, for web sockets that we do not use.
        sys.modules["aiohttp"] = None  # type: ignore[assignment]
        importlib.import_module("nats")
        del sys.modules["aiohttp"]
