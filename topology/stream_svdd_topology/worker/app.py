"""The worker's life cycle: connect, run the roles, and stop on a signal or on the first failure."""

import asyncio
import atexit
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable

from stream_svdd_topology import wiring
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import health
from stream_svdd_topology.worker.agents import App, Pump, Role
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.scorer import Scorer
from stream_svdd_topology.worker.trainer import Trainer

log = logging.getLogger(__name__)

_STOP_S = 8.0
_STUCK_S = 120.0


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None
        self._fleet: Fleet | None = None
        self._pumps: list[Pump] = []

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        server = await health.serve(self._settings.http, self._stuck, self._fault)
        try:
            await self._serve(*await asyncio.to_thread(self._connect))
        finally:
            _kill_children()
            await server.cleanup()
        if self._failure:
            raise self._failure
        log.info("stopped")

    def _connect(self) -> tuple[Fleet, dict[str, Role]]:
        settings, roles = self._settings, dict[str, Role]()
        start = wiring.starting_model(settings)
        admin = clients.admin(settings)
        record_bytes = topics.prepare(admin, settings)
        fleet = Fleet(settings, admin, start)
        if settings.role != "scorer":
            roles["trainer"] = Trainer(settings, fleet, record_bytes)
        if settings.role != "trainer":
            roles["scorer"] = Scorer(settings, fleet, record_bytes)
        return fleet, roles

    async def _serve(self, fleet: Fleet, roles: dict[str, Role]) -> None:
        settings, app = self._settings, App(self._settings.name)
        self._pumps = [Pump(app, name, role, self._stopping) for name, role in roles.items()]

        async def refresh() -> None:
            fleet.refresh()

        app.timer(0.02, name="ledger")(self._guarded(refresh))
        app.timer(1.0, name="probe")(self._guarded(fleet.probe))
        await app.start()
        # Batches are short-lived and hold no cycles; collecting among them would cost a fifth of our time.
        gc.freeze()
        gc.set_threshold(200_000)
        sys.setswitchinterval(0.001)  # by default a busy thread may keep a batch waiting for 5 ms at a time
        self._fleet = fleet
        log.info("started", extra={"roles": list(roles), "input": settings.input, "output": settings.output})
        await asyncio.gather(*(self._guarded(pump.run)() for pump in self._pumps))
        await app.stop()
        fleet.ledger.close()

    def _guarded(self, work: Callable[[], Awaitable[object]]) -> Callable[[], Awaitable[None]]:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                self._failure = self._failure or error
                self._stop()

        return guarded

    def _stuck(self) -> str | None:
        """Waiting out an outage is healthy. Waiting while the brokers answer calls for a restart."""
        if self._fleet and self._fleet.connected:
            for pump in self._pumps:
                if time.monotonic() - max(pump.turned_s, self._fleet.connected_at_s) > _STUCK_S:
                    return f"the {pump.name} is stuck"
        return None

    def _fault(self) -> str | None:
        if self._stopping.is_set():
            return "stopping"
        if self._fleet is None:
            return "starting"
        if not self._fleet.connected:
            return "Kafka does not answer"
        return self._stuck() or next(filter(None, (pump.role.fault for pump in self._pumps)), None)

    def _stop(self) -> None:
        if not self._stopping.is_set():
            log.info("stopping")
            self._stopping.set()
            deadline = threading.Timer(_STOP_S, self._give_up)
            deadline.daemon = True
            deadline.start()

    def _give_up(self) -> None:
        """Without a broker, clients wait for ever. What is not acknowledged is not committed either."""
        log.error("could not stop cleanly in time", exc_info=self._failure)
        _kill_children()
        os._exit(1)


def _kill_children() -> None:
    for child in multiprocessing.active_children():
        child.kill()


def run(settings: Settings) -> None:
    wiring.policy(settings)  # a mistake in the settings should not wait for Kafka
    try:
        asyncio.run(Worker(settings).run())
    except Exception as error:
        # A consumer that was never closed can hang in its destructor. The error's frames keep it alive.
        atexit.register(lambda _: os._exit(1), error)
        raise
