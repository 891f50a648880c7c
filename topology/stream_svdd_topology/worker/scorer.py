"""The scorer role: an offset is committed only once all that came of its record is acknowledged."""

import asyncio
import logging
import time

from confluent_kafka import KafkaException, Message

from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.outbox import AbortedError, Outbox, TransactionalOutbox
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.feed import Feed
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.health import RejectWatch
from stream_svdd_topology.worker.judge import Judge
from stream_svdd_topology.worker.progress import Progress
from stream_svdd_topology.worker.warmup import Warmup

log = logging.getLogger(__name__)

BATCH_EVENTS = 5000
_REPORT_EVERY_S = 0.2
_MOST_UNACKNOWLEDGED = 50_000


class Scorer:
    def __init__(self, settings: Settings, fleet: Fleet, record_bytes: int) -> None:
        self.rejects = RejectWatch()
        self._settings, self._fleet, self._record_bytes = settings, fleet, record_bytes
        self._topics = fleet.ledger.topics
        self._reported_s = self._committed_s = 0.0
        self._connect()

    def _connect(self) -> None:
        settings = self._settings
        self._aborted: str | None = None
        self._outbox = (TransactionalOutbox if settings.exactly_once else Outbox)(
            settings, self._record_bytes
        )
        self._judge = Judge(settings, self._outbox.room)
        self._feed = Feed(
            settings,
            settings.name,
            settings.input,
            on_assign=self._take_up,
            on_revoke=self._let_go,
            auto_commit=not settings.exactly_once,
        )
        self._progress = Progress(self._feed)
        self._warmup = Warmup(self._feed, settings.warmup)

    async def poll(self) -> list[Message]:
        if not self._aborted:
            await self._between_batches()
        messages = [] if self._aborted else await self._feed.poll(BATCH_EVENTS)
        if self._aborted:
            log.warning(
                "a transaction failed; going back to the last commit", extra={"reason": self._aborted}
            )
            # New clients start from what the brokers hold, whichever way the transaction went.
            await asyncio.to_thread(self._feed.consumer.close)
            await asyncio.to_thread(self._connect)
            return []
        return messages

    @metrics.BATCH_SECONDS.time()
    def handle(self, messages: list[Message]) -> None:
        batch = self._judge.decode(messages)
        self._progress.check_for_loss(batch.firsts)
        self.rejects.count(batch.table.rows, batch.rejects)
        send, output = self._outbox.send, self._topics.output
        try:
            for value, key in self._judge.alerts(batch, self._fleet.incidents):
                send(output, value, key)
            for value, key in self._judge.rejects(batch):
                send(self._topics.rejected, value, key)
        except KafkaException as failure:
            self._abort(failure)
        if self._judge.detector:
            self._progress.advance(batch.nexts)
        else:
            self._warmup.note(batch)

    async def close(self) -> None:
        await asyncio.to_thread(self._commit)
        await asyncio.to_thread(self._feed.consumer.close)

    async def _between_batches(self) -> None:
        serving, now_s = self._judge.detector, time.monotonic()
        if serving:
            self._progress.reach_ends()
        else:
            self._warmup.tick()
        if (detector := self._fleet.detector) and detector is not serving:
            self._report()
            self._judge.adopt(detector)
            if serving is None:
                self._warmup.rewind()
        if now_s - self._reported_s > _REPORT_EVERY_S:
            self._report()
        outbox = self._outbox
        if now_s - self._committed_s > outbox.commit_every_s or outbox.backlog > _MOST_UNACKNOWLEDGED:
            await asyncio.to_thread(self._commit)

    def _report(self) -> None:
        self._reported_s = time.monotonic()
        try:
            for value in self._judge.reports():
                self._outbox.write(self._topics.samples, self._settings.name, value)
        except KafkaException as failure:
            self._abort(failure)

    def _commit(self) -> None:
        self._report()
        try:
            if not self._aborted:
                self._outbox.commit(self._feed.consumer, self._progress.uncommitted())
        except AbortedError as error:
            self._aborted = str(error)
        self._committed_s = time.monotonic()
        metrics.LAG.set(self._progress.lag())

    def _abort(self, failure: KafkaException) -> None:
        if not self._settings.exactly_once:
            raise clients.describe("write to Kafka", failure.args[0]) from failure
        self._aborted = failure.args[0].str()

    def _take_up(self, partitions: list[int]) -> None:
        self._progress.resume(partitions)

    def _let_go(self, partitions: list[int], lost: bool) -> None:
        if not lost:
            self._commit()
        elif self._settings.exactly_once:
            self._aborted = "the group gave our partitions to another worker"
        self._progress.forget(partitions)
        self._warmup.forget(partitions)
