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
from stream_svdd.features.table import is_within
from stream_svdd.learning.reports import Report
from stream_svdd.learning.sampler import Sampler
from stream_svdd.pipeline import Pipeline
from stream_svdd_topology import wiring
from stream_svdd_topology.broker.records import Notice
from stream_svdd_topology.formats.envelope import Envelope
from stream_svdd_topology.formats.registry import Registry
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.alerts import AlertWriter, Record
from stream_svdd_topology.worker.batch import EventBatch, Layer

log = logging.getLogger(__name__)

BATCH_EVENTS = 10_000
_BATCH_CELLS = 500_000
_WARMUP_EVENTS = 2000  # their width is not known yet
_FRAMED = "not JSON; if it is in Confluent's wire format, set --schema-registry"


class Judge:
    def __init__(self, settings: Settings, room: int, registry: Registry | None = None) -> None:
        """The caller sees to it that ``registry`` lacks no schema of the records that it hands over."""
        self._settings, self._room = settings, room
        self._layers: list[Layer] = [registry] if registry else []
        if settings.payload:
            self._layers.append(Envelope(settings.payload))
        self._rules = wiring.rules(settings)
        self._rules.check(has_entities=bool(settings.entity), has_times=True)
        self._sampler = Sampler(settings.retrain_interval)
        self.pipeline = Pipeline(wiring.roles(settings), self._rules, settings.hold_events, self._sampler)
        self.batch_events = _WARMUP_EVENTS
        """How many to take at once: enough to spread a batch's fixed cost, and few enough to stay small."""
        self._decoder = JsonDecoder()
        self._writer = AlertWriter(settings, room)
        self._names_checked = False

    @property
    def detector(self) -> Detector | None:
        return self.pipeline.detector

    def adopt(self, detector: Detector) -> None:
        """Swap models. Take the ``reports`` on the old one first."""
        self.pipeline.adopt(detector)
        roles = self.pipeline.roles
        named = [name for name in (roles.time, roles.entity) if name]
        # A private field must not reach an alert, even if the model was trained with it.
        private = self._settings.private
        wanted = [name for name in (*detector.encoder.columns_of, *named) if not is_within(name, private)]
        self._decoder = JsonDecoder(wanted, set(detector.encoder.numbers).difference(named))
        self.batch_events = int(
            np.clip(_BATCH_CELLS / detector.prototypes.centres.shape[1], 200, BATCH_EVENTS)
        )

    def decode(self, messages: list[Message]) -> EventBatch:
        batch = EventBatch(messages, self._layers, self._decoder, self.pipeline.roles)
        if not self._settings.schema_registry:
            batch.rejects = [
                (m, _FRAMED if (m.value() or b"")[:1] == b"\0" else why) for m, why in batch.rejects
            ]
        if not self._names_checked and batch.table.rows:
            self._check_names(batch)
        return batch

    def alerts(self, batch: EventBatch, incidents: list[Notice]) -> Iterable[Record]:
        """Score and sample a batch. Before the first model it is only sampled, and will be read again."""
        scored = self.pipeline.run(batch, time.monotonic())
        if scored is None:
            return ()
        metrics.READ.inc(batch.table.rows + len(batch.rejects) + batch.tombstones)
        metrics.SCORED.inc(batch.table.rows)
        metrics.REJECTED.inc(len(batch.rejects))
        metrics.TOMBSTONES.inc(batch.tombstones)
        metrics.ALERTS.inc(int(np.count_nonzero(scored.outliers)))
        for name, count in scored.wrong_types.items():
            metrics.WRONG_TYPES.labels(name).inc(count)
        while self.pipeline.suppressed:
            rule, count = self.pipeline.suppressed.popitem()
            metrics.SUPPRESSED.labels(rule).inc(count)
        if self.pipeline.stage.store is not None:
            metrics.ENTITIES.set(len(self.pipeline.stage.store))
        return self._writer.alerts(batch, scored, incidents, self.pipeline.roles)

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
        table = batch.whole(np.arange(batch.table.rows))
        for name in sorted({*self.pipeline.roles.names, *self._rules.fields} - table.columns.keys()):
            try:
                table.require([name])
            except UserError as error:
                reason = {"reason": str(error)}
                log.warning("a setting names a field that the first events lack", extra=reason)


def _packed(report: Report, room: int) -> Iterator[bytes]:
    value = wire.pack(report)
    if len(value) <= room:
        yield value
    elif report.first < report.last:
        for half in report.halves():
            yield from _packed(half, room)
    else:
        yield wire.pack(replace(report, sample=report.sample.empty()))
