"""Web sites and a search provider, on a loopback port."""

from dataclasses import dataclass

from aiohttp import web


@dataclass(frozen=True)
class Visit:
    method: str
    url: str
    headers: dict
    body: bytes


class WebSim:
    """`pages` maps a URL without its query to HTML, or to a handler. Others get a plain page."""

    def __init__(self):
        self.pages, self.results, self.visits = {}, {}, []

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @property
    def urls(self):
        return [visit.url for visit in self.visits]

    def redirect(self, url, target, status=302):
        self.pages[url] = lambda request: web.Response(status=status, headers={"Location": target})

    def clear(self):
        for record in (self.pages, self.results, self.visits):
            record.clear()

    async def _handle(self, request):
        url = f"http://{request.host}{request.raw_path}"
        self.visits.append(Visit(request.method, url, dict(request.headers), await request.read()))
        if request.host == "search.example":
            return self._search(request)
        page = self.pages.get(url.partition("?")[0], f"<p>The page at {request.path}</p>")
        if isinstance(page, str):
            return web.Response(text=page, content_type="text/html")
        response = page(request)
        return response if isinstance(response, web.StreamResponse) else await response

    def _search(self, request):
        found = [
            {"title": "A <b>page</b>", "url": url}
            for url in self.results.get(request.query["q"], ())
        ]
        if request.path == "/res/v1/web/search" and "X-Subscription-Token" in request.headers:
            return web.json_response(
                {"web": {"results": [r | {"description": "Brave"} for r in found]}}
            )
        if request.path == "/search" and request.query.get("format") == "json":
            return web.json_response({"results": [r | {"content": "SearXNG"} for r in found]})
        return web.Response(status=403)
