"""The browsers that have been let in.

Each holds a cookie and a key. A cookie also goes to every other port of its host, which another
user may listen on. The key stays with the page's own origin, and all content needs both.
"""

import hashlib
import hmac
import secrets
import time

from adapters.link import Link
from wire.inbound import CursorMoved

SECONDS = 30 * 86_400
_PREFIX = "session "


class Sessions:
    """Only hashes are stored, as the adapter's cursors."""

    def __init__(self, link: Link) -> None:
        self._link = link

    async def begin(self) -> tuple[str, str]:
        cookie, key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        name, value = _PREFIX + _hash(cookie), f"{time.time() + SECONDS:.0f} {_hash(key)}"
        await self._link.submit(CursorMoved(name=name, value=value))
        self._link.cursors[name] = value
        return cookie, key

    def admits(self, cookie: str, key: str | None = None) -> bool:
        expires, _, wanted = self._link.cursors.get(_PREFIX + _hash(cookie), "0").partition(" ")
        return float(expires) > time.time() and (
            key is None or hmac.compare_digest(_hash(key), wanted)
        )

    def end_all(self) -> None:
        for name in [name for name in self._link.cursors if name.startswith(_PREFIX)]:
            self._link.remember(name, "")


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
