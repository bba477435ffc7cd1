"""Waits for something to become true."""

import asyncio
import os
import time

PATIENCE = float(os.environ.get("SAYSO_TEST_PATIENCE", 45))  # Only a failing test waits this long.


async def until(condition, describe=lambda: "", patience=PATIENCE):
    """Return the condition's first truthy value. It may be a coroutine function."""
    deadline = time.monotonic() + patience
    while True:
        value = condition()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"Still waiting after {patience} s. {describe()}")
        await asyncio.sleep(0.005)
