"""On PYTHONPATH, this stands in for what a test cannot change: the time, the internet, the disk.

Each part is on if its file is in the home folder.
"""

import os
import socket
import time
from pathlib import Path

SHIFT, WEB, LOOKUPS = (Path(os.environ["HOME"], name) for name in ("clock-shift", "web", "lookups"))
SYNCS, _fdatasync = Path(os.environ["HOME"], "syncs"), getattr(os, "fdatasync", None)
PUBLIC = "93.184.215.14"
"""Never contacted: a connection to it goes to the simulator."""
_time, _getaddrinfo, _connect = time.time, socket.getaddrinfo, socket.socket.connect


def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
    """Names under .example are public, unless they say otherwise. No other name exists."""
    name = (host.decode() if isinstance(host, bytes) else host).rstrip(".")
    if name.endswith(".example") or name == "localhost":
        again = LOOKUPS.exists() and name in LOOKUPS.read_text().split()
        with LOOKUPS.open("a") as lookups:
            lookups.write(f"{name}\n")
        inside = name.startswith(("inside.", "localhost")) or (name.startswith("rebind") and again)
        name = "127.0.0.1" if inside else PUBLIC
    return _getaddrinfo(name, port, family, type, proto, flags | socket.AI_NUMERICHOST)


def connect(self, address):
    if isinstance(address, tuple) and address[0] == PUBLIC:
        address = "127.0.0.1", int(WEB.read_text())
    elif isinstance(address, tuple) and address[0] != "127.0.0.1":
        raise ConnectionRefusedError
    return _connect(self, address)


if SHIFT.exists():
    time.time = lambda: _time() + float(SHIFT.read_text())
if WEB.exists():
    socket.getaddrinfo, socket.socket.connect = getaddrinfo, connect
if SYNCS.exists():
    os.fdatasync = lambda file: _fdatasync(file if SYNCS.read_text() == "work" else 2**20)
