"""The trainer role. Whichever trainer holds the samples topic's partition is the one owner."""

import logging
import time
from importlib import import_module

from confluent_kafka import Message

from stream_svdd_topology import wiring
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.feed import Feed
from stream_svdd_topology.worker.fitter import Fitter
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.owner import Owner
from stream_svdd_topology.worker.term import Term

log = logging.getLogger(__name__)

_BATCH_REPORTS = 20  # few, because the scorer shares the event loop
_HEAR_FROM_GROUP_S = 5.0


class Trainer:
    def __init__(self, settings: Settings, fleet: Fleet, record_bytes: int) -> None:
        import_module("river.drift")  # it takes a second, which a takeover would spend on the event loop
        self._settings, self._fleet = settings, fleet
        self._outbox = Outbox(settings, record_bytes)
        self._fitter = Fitter(wiring.training(settings).recipe.kind)
        self._term: Term | None = None
        self._revoked = False
        self._claim_at_s = 0.0
        self._backlog_end = self._read_to = 0
        fixed = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}  # checkpoints keep the place
        self._feed = Feed(
            settings, f"{settings.name}.trainer", fleet.ledger.topics.samples, fixed, on_revoke=self._lose
        )

    @property
    def fault(self) -> str | None:
        return self._feed.fault

    async def poll(self) -> list[Message]:
        if self._term:
            await self._term.tick(caught_up=0 in self._feed.ends or self._read_to >= self._backlog_end)
        messages = [message for message in await self._feed.poll(_BATCH_REPORTS) if message.partition() == 0]
        if self._revoked:
            self._revoked = False
            self._end_term()
        elif self._term and self._term.owner.superseded:
            # Usually the partition has gone too, and our consumer is about to learn of it.
            self._claim_at_s = time.monotonic() + _HEAR_FROM_GROUP_S
            self._end_term()
        if self._term:
            return messages
        if 0 in self._feed.starts and time.monotonic() >= self._claim_at_s:
            await self._take_over()
        return []

    def handle(self, messages: list[Message]) -> None:
        assert self._term
        for message in messages:
            offset = message.offset() or 0
            self._term.observe(offset, message.value() or b"")
            self._read_to = offset + 1

    async def close(self) -> None:
        if self._term:
            await self._term.close()
        await self._feed.close()

    async def _take_over(self) -> None:
        self._fitter.start()
        owner = await Owner.claim(self._fleet, self._outbox)
        self._term = Term(self._settings, self._fleet, owner, self._fitter)
        self._read_to, self._backlog_end = -1, self._feed.watermarks(0)[1]
        self._feed.seek({0: self._term.bookmark.offset})
        metrics.OWNER.set(1)

    def _end_term(self) -> None:
        if self._term:
            log.info("no longer the owning trainer")
            self._term.abandon()
            self._term = None
            for gauge in (metrics.OWNER, metrics.INCIDENT_OPEN, metrics.WINDOW_ROWS):
                gauge.set(0)

    def _lose(self, partitions: list[int], lost: bool) -> None:
        self._revoked |= 0 in partitions
