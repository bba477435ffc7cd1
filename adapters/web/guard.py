"""Keeps out other machines' names, other sites' pages, and whoever has no session."""

import hmac
import time
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler

from adapters.web.sessions import Sessions

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
SIGNED_OUT = "This browser is not signed in. Run `sayso web`, and open the link that it prints."


@dataclass
class Guard:
    port: int
    sessions: Sessions
    metrics_token: str
    used_at: float = field(default_factory=time.monotonic)

    @property
    def cookie(self) -> str:
        return f"sayso-{self.port}"

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            raise web.HTTPForbidden(text=f"The console answers only as 127.0.0.1:{self.port}.")
        needs_origin = request.method != "GET" or request.path.startswith("/api/")
        if origin != f"http://{host}" and (origin or needs_origin):
            raise web.HTTPForbidden(text="Another site cannot use the console.")
        if request.path != "/enter":
            if not self._admits(request):
                raise web.HTTPUnauthorized(text=SIGNED_OUT)
            self.used_at = time.monotonic()
        return await handler(request)

    def _admits(self, request: web.Request) -> bool:
        if request.path == "/metrics" and self.metrics_token:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if hmac.compare_digest(given, f"Bearer {self.metrics_token}".encode()):
                return True
        key = request.headers.get("X-Sayso-Key") or request.query.get("key", "")
        cookie = request.cookies.get(self.cookie, "")
        return self.sessions.admits(cookie, key if request.path.startswith("/api/") else None)
