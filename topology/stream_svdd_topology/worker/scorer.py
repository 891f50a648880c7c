"""The scorer role: an offset is committed only once all that came of its record is acknowledged."""

import asyncio
import logging
import time

from confluent_kafka import Message

from stream_svdd.errors import UserError
from stream_svdd_topology.broker.outbox import Outbox, TransactionalOutbox
from stream_svdd_topology.formats.registry import Registry
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.feed import Feed
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.health import RejectWatch
from stream_svdd_topology.worker.judge import Judge
from stream_svdd_topology.worker.keeper import Keeper
from stream_svdd_topology.worker.progress import Progress
from stream_svdd_topology.worker.warmup import Warmup

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 0.2
_REGISTRY_RETRY_S = 0.5
_MOST_UNACKNOWLEDGED = 50_000


class Scorer:
    def __init__(self, settings: Settings, fleet: Fleet, record_bytes: int) -> None:
        self.rejects = RejectWatch()
        self._settings, self._fleet, self._record_bytes = settings, fleet, record_bytes
        url = settings.schema_registry
        self._registry = Registry(url, settings.schema_registry_config) if url else None
        self._topics = fleet.ledger.topics
        self._reported_s = self._committed_s = 0.0
        commits = {"enable.auto.commit": not settings.exactly_once, "auto.commit.interval.ms": 500}
        self._feed = Feed(
            settings, settings.name, settings.input, commits, on_assign=self._take_up, on_revoke=self._let_go
        )
        self._begin()

    @property
    def fault(self) -> str | None:
        return (self._registry and self._registry.fault) or self.rejects.fault or self._feed.fault

    async def poll(self) -> list[Message]:
        await self._between_batches()
        messages = await self._feed.poll(self._judge.batch_events)
        if reason := self._outbox.aborted:
            log.warning("a transaction failed; going back to the last commit", extra={"reason": reason})
            metrics.ABORTS.inc()
            await asyncio.to_thread(self._start_over)
            return []
        if self._judge.detector:  # a model may have come during the wait
            self._follow_fleet()
        while self._keeper.must_read:
            await self._fleet.sync()  # waits out an outage
            try:
                await asyncio.to_thread(self._keeper.read)
            except UserError as error:  # the rights were checked at the start, so the brokers have gone again
                log.warning("could not read the entities yet", extra={"reason": str(error)})
        return messages if await self._has_schemas(messages) else []

    @metrics.BATCH_SECONDS.time()
    def handle(self, messages: list[Message]) -> None:
        batch = self._judge.decode(messages)
        self._progress.check_for_loss(batch.fetched)
        self.rejects.count(batch.table.rows, batch.rejects)
        self._outbox.send_all(self._topics.output, self._judge.alerts(batch, self._fleet.incidents))
        self._outbox.send_all(self._topics.rejected, self._judge.rejects(batch))
        if self._judge.detector:
            self._progress.advance(batch.nexts)
        else:
            self._warmup.note(batch)

    async def close(self) -> None:
        await asyncio.to_thread(self._keeper.let_go, list(self._feed.assigned), save=True)
        await asyncio.to_thread(self._commit)
        await self._feed.close()

    def _begin(self) -> None:
        settings = self._settings
        kind = TransactionalOutbox if settings.exactly_once else Outbox
        self._outbox = kind(settings, self._record_bytes)
        self._judge = Judge(settings, self._outbox.room, self._registry)
        self._progress = Progress(self._feed)
        self._keeper = Keeper(settings, self._judge.pipeline, self._outbox, self._progress)
        self._warmup = Warmup(self._feed, settings.warmup)

    def _start_over(self) -> None:
        """Keep nothing but what the brokers hold, whichever way the transaction went.

        The consumer stays: leaving the group would start a rebalance, which fails other transactions.
        """
        partitions = list(self._feed.assigned)
        self._warmup.forget(partitions)
        self._begin()
        self._take_up(partitions)
        self._progress.rewind()

    async def _has_schemas(self, messages: list[Message]) -> bool:
        """If not, put the records back. Waiting here instead would hold up rebalances and SIGTERM."""
        if not self._registry or not (headers := self._registry.lacks(map(Message.value, messages))):
            return True
        if await asyncio.to_thread(self._registry.fetch, headers):
            return True
        firsts = {message.partition() or 0: message.offset() or 0 for message in reversed(messages)}
        await asyncio.to_thread(self._feed.seek, firsts)
        await asyncio.sleep(_REGISTRY_RETRY_S)
        return False

    async def _between_batches(self) -> None:
        serving, outbox, now_s = self._judge.detector, self._outbox, time.monotonic()
        if serving:
            self._progress.reach_ends()
            self._keeper.tick()
        else:
            self._warmup.tick()
        if self._follow_fleet() and serving is None:
            self._warmup.rewind()
        if now_s - self._committed_s > outbox.commit_every_s or outbox.backlog > _MOST_UNACKNOWLEDGED:
            await asyncio.to_thread(self._commit)
        elif now_s - self._reported_s > _REPORT_EVERY_S:
            self._report()

    def _follow_fleet(self) -> bool:
        """Return whether the model changed."""
        detector = self._fleet.detector
        if detector is None or detector is self._judge.detector:
            return False
        self._report()
        self._judge.adopt(detector)
        return True

    def _report(self) -> None:
        self._reported_s = time.monotonic()
        for value in self._judge.reports():
            self._outbox.write(self._topics.samples, self._settings.name, value)

    def _commit(self) -> None:
        self._report()
        self._outbox.commit(self._feed.consumer, self._progress.uncommitted())
        self._committed_s = time.monotonic()
        metrics.LAG.set(self._progress.lag())

    def _take_up(self, partitions: list[int]) -> None:
        self._commit()  # our transaction would time out while we wait for that of a killed worker
        if partitions and not self._outbox.aborted:
            self._progress.resume(partitions)
            self._keeper.take_up(partitions)

    def _let_go(self, partitions: list[int], lost: bool) -> None:
        self._keeper.let_go(partitions, save=not lost)
        if lost:
            self._outbox.abort("the group gave our partitions to another worker")
            self._progress.forget(partitions)
        self._commit()
        self._progress.forget(partitions)
        self._warmup.forget(partitions)
