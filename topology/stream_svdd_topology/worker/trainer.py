"""The trainer role. Whichever trainer holds the samples topic's partition is the one owner."""

import asyncio
import logging

from confluent_kafka import Message

from stream_svdd_topology import wiring
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.feed import Feed
from stream_svdd_topology.worker.fitter import Fitter
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.term import Term

log = logging.getLogger(__name__)

_BATCH_REPORTS = 20  # few, because the scorer shares the event loop


class Trainer:
    def __init__(self, settings: Settings, fleet: Fleet, record_bytes: int) -> None:
        self._settings, self._fleet = settings, fleet
        self._outbox = Outbox(settings, record_bytes)
        self._fitter = Fitter(wiring.training(settings).recipe.kind)
        self._term: Term | None = None
        self._revoked = False
        self._feed = Feed(
            settings,
            f"{settings.name}.trainer",
            fleet.ledger.topics.samples,
            on_assign=lambda _: None,
            on_revoke=self._lose,
            auto_commit=False,  # the place to resume from is in the checkpoint
        )

    async def poll(self) -> list[Message]:
        if self._term:
            await self._term.tick(caught_up=0 in self._feed.ends)
        messages = await self._feed.poll(_BATCH_REPORTS)
        if self._term and (self._revoked or self._term.superseded):
            self._end_term()
        self._revoked = False
        # Waiting for the first word from the partition ensures that it can be sought in.
        if self._term is None and 0 in self._feed.assigned and (messages or 0 in self._feed.ends):
            await self._take_over()
            return []
        return [message for message in messages if message.partition() == 0]

    def handle(self, messages: list[Message]) -> None:
        for message in messages:
            if self._term:
                self._term.observe(message.offset() or 0, message.value() or b"")

    async def close(self) -> None:
        if self._term:
            await self._term.close()
        self._fitter.stop()
        await asyncio.to_thread(self._feed.consumer.close)

    async def _take_over(self) -> None:
        self._fitter.start()
        self._term = await Term.begin(self._settings, self._fleet, self._outbox, self._fitter)
        self._feed.seek({0: self._term.replay_from})
        self._feed.ends = {}
        metrics.OWNER.set(1)

    def _end_term(self) -> None:
        log.info("no longer the owning trainer")
        if self._term:
            self._term.abandon()
        self._term = None
        self._fitter.stop()
        for gauge in (metrics.OWNER, metrics.INCIDENT_OPEN, metrics.WINDOW_ROWS):
            gauge.set(0)

    def _lose(self, partitions: list[int], lost: bool) -> None:
        self._revoked |= 0 in partitions
