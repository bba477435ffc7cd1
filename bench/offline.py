"""A network namespace with loopback alone, for programs that would call out."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

import psutil

_REFUSAL = "The peers call out, so they run only in a network namespace with loopback alone."
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP


def unshare() -> list[str]:
    """What to put before a command to give it such a namespace. Exits if there can be none."""
    prefix = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
    try:
        subprocess.run([*prefix, "true"], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{_REFUSAL} {error}")
    return prefix


def require() -> None:
    if any(card.isup for name, card in psutil.net_if_stats().items() if name != "lo"):
        sys.exit(_REFUSAL)


def raise_loopback() -> None:
    """It is down in a new namespace."""
    require()
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
