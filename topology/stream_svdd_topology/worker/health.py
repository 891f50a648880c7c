"""``/healthz``, ``/readyz`` and ``/metrics``."""

import logging
from collections.abc import Callable

from aiohttp import web
from confluent_kafka import Message
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from stream_svdd.errors import UserError
from stream_svdd_topology.worker import metrics

log = logging.getLogger(__name__)

_RECENT_RECORDS = 200


class RejectWatch:
    """Notices a stream of nearly nothing but rejects, which usually means the wrong topic or format."""

    def __init__(self) -> None:
        self.fault: str | None = None
        self._events = self._rejects = 0

    def count(self, events: int, rejects: list[tuple[Message, str]]) -> None:
        self._events, self._rejects = self._events + events, self._rejects + len(rejects)
        if self._events + self._rejects < _RECENT_RECORDS:
            return
        if self._rejects < 19 * self._events:
            self.fault = None
        elif rejects and self.fault is None:
            self.fault = f"nearly every record is rejected ({rejects[-1][1]})"
            log.error("nearly every record is rejected", extra={"reason": rejects[-1][1]})
        self._events = self._rejects = 0


async def serve(
    address: str, stuck: Callable[[], str | None], fault: Callable[[], str | None]
) -> web.AppRunner:
    """``stuck`` says why the worker needs a restart, if it does, and ``fault`` why it is not ready."""

    async def alive(_: web.Request) -> web.Response:
        reason = stuck()
        return web.Response(text=f"{reason or 'ok'}\n", status=503 if reason else 200)

    async def ready(_: web.Request) -> web.Response:
        reason = fault()
        return web.Response(text=f"{reason or 'ready'}\n", status=503 if reason else 200)

    async def measures(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    metrics.READY.set_function(lambda: fault() is None)
    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measures)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    host, _, port = address.rpartition(":")
    try:
        await web.TCPSite(runner, host.strip("[]"), int(port)).start()
    except OSError as error:
        await runner.cleanup()
        raise UserError(
            f"cannot serve on {address} ({error.strerror}): choose another with --http"
        ) from error
    log.info("serving health and metrics", extra={"address": f"{host}:{runner.addresses[0][1]}"})
    return runner
