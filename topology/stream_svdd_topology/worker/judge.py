"""The scorer's work on a batch, with no I/O: decode, score, explain and sample."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from confluent_kafka import Message

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.roles import KEY
from stream_svdd.features.table import is_within
from stream_svdd.learning.reports import Report
from stream_svdd.learning.sampler import Sampler
from stream_svdd_topology import wiring
from stream_svdd_topology.broker.records import Notice
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.alerts import AlertWriter, Record
from stream_svdd_topology.worker.batch import EventBatch

log = logging.getLogger(__name__)


class Judge:
    def __init__(self, settings: Settings, room: int) -> None:
        self.detector: Detector | None = None
        self._settings, self._room = settings, room
        self._roles = wiring.roles(settings)
        self._decoder = JsonDecoder()
        self._writer = AlertWriter(settings, room)
        self._sampler = Sampler(settings.retrain_interval)
        self._names_checked = False

    def adopt(self, detector: Detector) -> None:
        """Swap models. Take the ``reports`` on the old one first."""
        self.detector = detector
        asides = [name for name in (self._roles.time, self._roles.entity) if name and name != KEY]
        # A private field must not reach an alert's reasons, even if the model was trained with it.
        readable = [name for name in detector.encoder.names if not is_within(name, self._settings.private)]
        self._decoder = JsonDecoder([*readable, *asides])

    def decode(self, messages: list[Message]) -> EventBatch:
        batch = EventBatch(messages, self._decoder, self._roles)
        if not self._names_checked and batch.table.rows:
            self._check_names(batch)
        return batch

    def alerts(self, batch: EventBatch, incidents: list[Notice]) -> Iterable[Record]:
        """Score and sample a batch. Before the first model it is only sampled, and will be read again."""
        if self.detector is None:
            self._sampler.add(batch, None)
            return ()
        scored = self.detector.score(batch.table)
        self._sampler.add(batch, scored.scores, time.monotonic())
        metrics.READ.inc(batch.table.rows + len(batch.rejects) + batch.tombstones)
        metrics.SCORED.inc(batch.table.rows)
        metrics.REJECTED.inc(len(batch.rejects))
        metrics.TOMBSTONES.inc(batch.tombstones)
        metrics.ALERTS.inc(int(scored.outliers.sum()))
        for name, count in scored.wrong_types.items():
            metrics.WRONG_TYPES.labels(name).inc(count)
        return self._writer.alerts(batch, self.detector, scored, incidents)

    def rejects(self, batch: EventBatch) -> list[Record]:
        return [self._writer.reject(*reject) for reject in batch.rejects] if self.detector else []

    def reports(self) -> Iterator[bytes]:
        """The samples topic's records on all that was judged since the last call."""
        version = self.detector.version if self.detector else None
        for report in self._sampler.drain(version, time.time() * 1000):
            yield from _packed(report, self._room - len(self._settings.name))

    def _check_names(self, batch: EventBatch) -> None:
        """A field may be rare, so a name that the first events lack is no reason to stop."""
        self._names_checked = True
        try:
            batch.whole(np.arange(batch.table.rows)).require(n for n in self._roles.names if n != KEY)
        except UserError as error:
            log.warning("a setting names a field that the first events lack", extra={"reason": str(error)})


def _packed(report: Report, room: int) -> Iterator[bytes]:
    value = wire.pack(report)
    if len(value) <= room:
        yield value
    elif report.first < report.last:
        for half in report.halves():
            yield from _packed(half, room)
    else:
        yield wire.pack(replace(report, sample=report.sample.empty()))
