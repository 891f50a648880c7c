"""All that the owning trainer writes: models, incidents and checkpoints, each stamped with its epoch."""

import asyncio
import logging
import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import msgspec

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.learning.incidents import Incident
from stream_svdd_topology.broker.catalog import OWNER, Record
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.broker.records import TRAINER, Checkpoint, Notice
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.fleet import Fleet

log = logging.getLogger(__name__)


class Owner:
    """A trainer can be replaced between its last check and its write. Readers then go by the epoch."""

    def __init__(self, fleet: Fleet, outbox: Outbox, claim: str) -> None:
        self._fleet, self._ledger, self._outbox, self._claim = fleet, fleet.ledger, outbox, claim
        self.epoch = 0

    @classmethod
    async def claim(cls, fleet: Fleet, outbox: Outbox) -> Self:
        """On return, the ledger holds all that earlier owners wrote before the claim."""
        owner = cls(fleet, outbox, uuid.uuid4().hex)
        await owner._write(fleet.ledger.topics.models, [(OWNER, owner._claim.encode())])
        owner.epoch = fleet.ledger.catalog.epoch
        log.info("now the owning trainer", extra={"epoch": owner.epoch})
        return owner

    @property
    def superseded(self) -> bool:
        return self._ledger.catalog.owner != self._claim

    async def publish(self, candidate: Detector) -> None:
        if not await self._still_owner():
            return
        ledger, catalog, serving = self._ledger, self._ledger.catalog, self._fleet.detector
        version = max(catalog.last_version, serving.version if serving else 0) + 1
        _, records = catalog.publish(replace(candidate, version=version), self.epoch, self._outbox.room - 100)
        spared = {ledger.pinned, ledger.active[0].id if ledger.active else None}
        log.info("publishing a model", extra={"version": version, "rows": candidate.trained_rows})
        await self._write(ledger.topics.models, [*records, *catalog.prune(spared)])

    async def withdraw(self) -> None:
        """Roll back the serving model, unless an operator has chosen it."""
        serving = self._fleet.detector
        if not await self._still_owner() or self._fleet.detector is not serving or self._ledger.pinned:
            return
        if active := self._ledger.active:
            log.warning("rolling back a model that floods", extra={"version": active[0].version})
            metrics.ROLLBACKS.inc()
            await self._write(self._ledger.topics.models, [self._ledger.catalog.withdraw(active[0])])

    def save(self, checkpoint: Checkpoint) -> None:
        if self.superseded:
            return
        incidents, verdicts = checkpoint.memory.watch.incidents, checkpoint.memory.verdicts
        while len(value := wire.pack(checkpoint)) > self._outbox.room - 100 and (verdicts or incidents[1:]):
            del (incidents if incidents[1:] else verdicts)[0]  # an incident has a span for every partition
        self._outbox.write(self._ledger.topics.state, f"{TRAINER}{self.epoch}", value)
        for key in self._ledger.stale_checkpoints():
            self._outbox.write(self._ledger.topics.state, key, None)

    async def announce(self, changes: list[Incident]) -> None:
        """Save them first: a successor that had to find them again might name them differently."""
        await self.flush()
        if not await self._still_owner():
            return
        records: list[Record] = []
        for notice in (Notice.of(change, self._ledger.topics.input, self.epoch) for change in changes):
            known = self._ledger.incidents.get(notice.id)  # a predecessor may have got this far
            if known is None or (known.state == "open" and notice.state != "open"):
                log.warning(
                    f"incident {notice.state}", extra={"incident": notice.id, "alerts": notice.alerts}
                )
                records.append((notice.id, msgspec.json.encode(notice)))
        await self._write(self._ledger.topics.incidents, records)

    async def flush(self) -> None:
        await asyncio.to_thread(self._outbox.flush)

    async def _still_owner(self) -> bool:
        """A trainer that was stopped for a while has not yet heard of its successor."""
        await self._fleet.sync()
        return not self.superseded

    async def _write(self, topic: str, records: Iterable[Record]) -> None:
        for key, value in records:
            self._outbox.write(topic, key, value)
        await self.flush()
        await self._fleet.sync()
