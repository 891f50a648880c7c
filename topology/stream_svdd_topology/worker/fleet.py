"""This worker's view of the ledger: which model serves, and whether the brokers answer."""

import asyncio
import logging
import time

from confluent_kafka.admin import AdminClient

from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd_topology import wiring
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.broker.records import Notice
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics

log = logging.getLogger(__name__)

_SILENCE_S = 5.0


class Fleet:
    def __init__(self, settings: Settings, admin: AdminClient, start: Detector | None) -> None:
        self.ledger = Ledger(settings, admin, with_state=settings.role != "scorer")
        self.detector: Detector | None = None
        """A pinned model, else the latest published, else the one from ``--model-file``."""
        self.incidents: list[Notice] = []
        self._settings, self._start = settings, start
        self._source: str | None = None
        self._revision = -1
        self._since_s = time.time()
        self.ledger.catch_up()
        self._heard_s = self.connected_at_s = time.monotonic()
        self.refresh()
        metrics.MODEL_AGE.set_function(lambda: time.time() - self._since_s if self.detector else 0)

    @property
    def connected(self) -> bool:
        return time.monotonic() - self._heard_s < _SILENCE_S

    def refresh(self) -> None:
        ledger = self.ledger
        ledger.poll()
        if ledger.revision == self._revision:
            return
        self._revision, self.incidents = ledger.revision, list(ledger.incidents.values())
        if active := ledger.active:
            self._serve(
                active[0].id, wiring.at_set_rate(active[1], self._settings), active[0].published_ms / 1000
            )
        elif self._start:
            self._serve(str(self._settings.model_file), self._start, time.time())

    async def probe(self) -> dict[str, int] | None:
        """Ask the brokers where the ledger ends, which also shows that they are there."""
        try:
            ends = await asyncio.to_thread(self.ledger.ends)
        except UserError as error:
            log.warning("Kafka does not answer", extra={"reason": str(error)})
            await asyncio.sleep(1)
            return None
        if not self.connected:
            self.connected_at_s = time.monotonic()
        self._heard_s = time.monotonic()
        return ends

    async def sync(self) -> None:
        """Wait until everything written before this call has been read."""
        while (ends := await self.probe()) is None:
            pass
        while not self.ledger.has_read(ends):
            await asyncio.sleep(0.005)
            self.refresh()

    def _serve(self, source: str, detector: Detector, since_s: float) -> None:
        if source == self._source:
            return
        metrics.SWAPS.inc(self.detector is not None)
        metrics.MODEL_VERSION.set(detector.version)
        metrics.BUDGET.set(detector.false_alarm_rate)
        self._source, self.detector, self._since_s = source, detector, since_s
        log.info(
            "serving a model",
            extra={"version": detector.version, "kind": detector.model.kind, "source": source},
        )
