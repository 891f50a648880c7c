"""The Faust app: one agent for each role, fed whole librdkafka batches through a channel.

Faust's own topics handle one record at a time, and commit a record whose agent raised, so they are off.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import Protocol

import faust
import mode
from confluent_kafka import Message


class Role(Protocol):
    @property
    def fault(self) -> str | None:
        """Why it is not ready."""

    async def poll(self) -> list[Message]:
        """Called only once the last batch has been handled."""

    def handle(self, messages: list[Message]) -> None: ...

    async def close(self) -> None:
        """Finish cleanly. It is not called after a failure, so nothing half done is ever committed."""


class App(faust.App):
    logger = logging.getLogger("faust")

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka = False
        enable_sensors = False

    def __init__(self, name: str) -> None:
        super().__init__(name, web_enabled=False, agent_supervisor=mode.CrashingSupervisor)
        self.flow_control.resume()
        logging.getLogger("mode.timers").setLevel(
            logging.ERROR
        )  # it remarks on each tick that a batch delays

    async def on_first_start(self) -> None:
        """Kafka holds all state, so there is no data folder to make."""

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False  # there are no tables

    async def on_stop(self) -> None:
        """Faust's own consumer and producer never ran."""


@dataclass(repr=False)
class _Handover:
    messages: list[Message]
    done: asyncio.Future[None]


class Pump:
    """Moves one batch at a time from a role's consumer to its agent."""

    def __init__(self, app: App, name: str, role: Role, stopping: asyncio.Event) -> None:
        self.name, self.turned_s = name, time.monotonic()
        self.role, self._stopping, self._channel = role, stopping, app.channel()
        app.agent(self._channel, name=name)(self._agent)

    async def run(self) -> None:
        """Raises whatever the agent does."""
        while not self._channel.subscriber_count:  # a channel drops what is sent before its agent listens
            await asyncio.sleep(0.01)
        while not self._stopping.is_set():
            self.turned_s = time.monotonic()
            handover = _Handover(await self.role.poll(), asyncio.get_running_loop().create_future())
            if handover.messages:
                await self._channel.put(handover)  # type: ignore[arg-type]
                await handover.done
        await self.role.close()

    async def _agent(self, stream: AsyncIterable[_Handover]) -> None:
        async for handover in stream:
            try:
                self.role.handle(handover.messages)
            except Exception as error:
                handover.done.set_exception(error)
            else:
                handover.done.set_result(None)
            handover.messages = []  # Faust holds on to its last event
