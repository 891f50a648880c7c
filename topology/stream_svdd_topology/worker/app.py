"""The Faust app: one agent for each role, fed whole librdkafka batches through a channel.

Faust's own topics handle one record at a time, and commit a record whose agent raised, so they are off.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import AsyncIterable, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import faust
import mode
from confluent_kafka import Message

from stream_svdd_topology import wiring
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import health
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.scorer import Scorer
from stream_svdd_topology.worker.trainer import Trainer

log = logging.getLogger(__name__)

_STOP_S = 8.0


class Role(Protocol):
    async def poll(self) -> list[Message]:
        """Called only once the last batch has been handled."""

    def handle(self, messages: list[Message]) -> None: ...

    async def close(self) -> None:
        """Finish cleanly. It is not called after a failure, so nothing half done is ever committed."""


@dataclass(repr=False)
class Handover:
    messages: list[Message]
    done: asyncio.Future[None]


class App(faust.App):
    class BootStrategy(faust.app.BootStrategy):
        enable_kafka = False
        enable_sensors = False

    async def on_first_start(self) -> None:
        """Kafka holds all state, so there is no data folder to make."""

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False  # there are no tables

    async def on_stop(self) -> None:
        """Faust's own consumer and producer never ran."""


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None
        self._fleet: Fleet | None = None
        self._scorer: Scorer | None = None

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        server = await health.serve(self._settings.http, self._fault)
        try:
            fleet, roles = await asyncio.to_thread(self._connect)
            await self._serve(fleet, roles)
        finally:
            await server.cleanup()
        if self._failure:
            for child in multiprocessing.active_children():
                child.kill()
            raise self._failure
        log.info("stopped")

    def _connect(self) -> tuple[Fleet, dict[str, Role]]:
        settings, roles = self._settings, dict[str, Role]()
        start = wiring.starting_model(settings)
        admin = clients.admin(settings)
        record_bytes = topics.ensure(admin, topics.Topics.of(settings).configs())
        fleet = Fleet(settings, admin, start)
        if settings.role != "scorer":
            roles["trainer"] = Trainer(settings, fleet, record_bytes)
        if settings.role != "trainer":
            roles["scorer"] = self._scorer = Scorer(settings, fleet, record_bytes)
        return fleet, roles

    async def _serve(self, fleet: Fleet, roles: dict[str, Role]) -> None:
        app = App(self._settings.name, web_enabled=False, agent_supervisor=mode.CrashingSupervisor)
        channels = {name: self._add_agent(app, name, role) for name, role in roles.items()}

        async def refresh() -> None:
            fleet.refresh()

        app.timer(0.02, name="ledger")(self._guarded(refresh))
        app.timer(1.0, name="probe")(self._guarded(fleet.probe))
        app.flow_control.resume()
        await app.start()
        # Batches are short-lived and hold no cycles; collecting among them would cost a fifth of our time.
        gc.freeze()
        gc.set_threshold(200_000)
        self._fleet = fleet
        log.info(
            "started",
            extra={"roles": list(roles), "input": self._settings.input, "output": self._settings.output},
        )
        await asyncio.gather(*(self._guarded(partial(self._pump, roles[n], channels[n]))() for n in roles))
        await app.stop()
        fleet.ledger.close()

    def _add_agent(self, app: App, name: str, role: Role) -> faust.ChannelT[Any]:
        channel = app.channel()

        async def agent(stream: AsyncIterable[Handover]) -> None:
            async for handover in stream:
                try:
                    role.handle(handover.messages)
                except Exception as error:
                    handover.done.set_exception(error)
                else:
                    handover.done.set_result(None)
                handover.messages = []

        app.agent(channel, name=name)(agent)
        return channel

    async def _pump(self, role: Role, channel: faust.ChannelT[Any]) -> None:
        while not channel.subscriber_count:  # a channel drops what is sent before its agent listens
            await asyncio.sleep(0.01)
        while not self._stopping.is_set():
            if messages := await role.poll():
                handover = Handover(messages, asyncio.get_running_loop().create_future())
                del messages
                await channel.put(handover)  # type: ignore[arg-type]
                await handover.done
        await role.close()

    def _guarded(self, work: Callable[[], Awaitable[object]]) -> Callable[[], Awaitable[None]]:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                self._failure = self._failure or error
                self._stop()

        return guarded

    def _fault(self) -> str | None:
        if self._stopping.is_set():
            return "stopping"
        if self._fleet is None:
            return "starting"
        if not self._fleet.connected:
            return "Kafka does not answer"
        return self._scorer.rejects.fault if self._scorer else None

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
        os._exit(1)


def run(settings: Settings) -> None:
    wiring.policy(settings)  # a mistake in the settings should not wait for Kafka
    logging.getLogger("mode.timers").setLevel(logging.ERROR)  # it remarks on each tick that a batch delays

    async def main() -> None:
        await Worker(settings).run()

    asyncio.run(main())
