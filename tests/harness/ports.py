"""Ports for programs that must be told theirs in advance."""

import socket
import sys


def reserve(stack):
    """Bound and not listening: a server can have the port, and nothing else is given it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform != "linux":  # Only Linux lets another socket listen there meanwhile.
        holder.close()
    return port
