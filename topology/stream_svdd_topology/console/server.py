"""The console's HTTP server, in a thread of its own."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_svdd_topology import web as shared
from stream_svdd_topology.console.api import Api, explain_mistakes
from stream_svdd_topology.console.guard import Guard, add_headers
from stream_svdd_topology.settings import Settings

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = "requests.js", "overview.js", "panels.js", "alerts.js", "main.js"


@contextmanager
def serving(settings: Settings) -> Iterator[str]:
    """Yields its address, which is ready for requests."""
    guard = Guard(settings)
    with guard.listen() as listener, closing(Api(settings)) as api, closing(asyncio.new_event_loop()) as loop:
        app = web.Application(middlewares=[guard.check, explain_mistakes])
        app.on_response_prepare.append(add_headers)
        app.add_routes([*_files(), *api.routes(), web.post("/api/sign-in", guard.sign_in)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
            asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
            host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(guard.host, guard.host)
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _files() -> list[web.RouteDef]:
    """They hold nothing of the detector, so they need no token."""
    scripts = shared.joined(*shared.SCRIPTS, *(_PAGE / name for name in _SCRIPTS))
    return [
        web.get("/", _fixed(shared.joined(_PAGE / "index.html"), "text/html")),
        web.get("/console.js", _fixed(scripts, "text/javascript")),
        web.get("/console.css", _fixed(shared.joined(*shared.STYLES, _PAGE / "console.css"), "text/css")),
        web.get("/icon.svg", _fixed(shared.joined(_PAGE / "icon.svg"), "image/svg+xml")),
        web.get("/healthz", _fixed("ok\n", "text/plain")),
    ]


def _fixed(text: str, kind: str) -> Handler:
    async def handler(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=kind)

    return handler
