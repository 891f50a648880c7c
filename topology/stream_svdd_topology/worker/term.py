"""One trainer's time as the owner: it drives the learner, and publishes what that decides."""

import asyncio
import logging
import time
import uuid
from collections import deque
from copy import deepcopy
from dataclasses import replace
from typing import Self

import msgspec

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.learning.incidents import Incident, Watch
from stream_svdd.learning.job import Refusal
from stream_svdd.learning.learner import Learner, Memory
from stream_svdd.learning.reports import Report
from stream_svdd.learning.window import MOST_ROWS
from stream_svdd_topology import wiring
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.broker.records import TRAINER, Checkpoint, Notice
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.fitter import Fitter
from stream_svdd_topology.worker.fleet import Fleet

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 2.0
_GATHER_S = 0.7  # time for every partition's warm-up to arrive


class Term:
    def __init__(self, settings: Settings, fleet: Fleet, outbox: Outbox, fitter: Fitter, claim: str) -> None:
        self._fleet, self._ledger, self._outbox, self._fitter, self._claim = (
            fleet,
            fleet.ledger,
            outbox,
            fitter,
            claim,
        )
        self._epoch, saved = fleet.ledger.catalog.epoch, fleet.ledger.checkpoint
        memory = deepcopy(saved.memory) if saved else Memory(Watch(settings.name))
        if saved and saved.fitting:  # that fit died with its trainer, so it is still due
            memory.fresh_events, memory.clocks_at_fit = (
                settings.retrain_events,
                dict.fromkeys(memory.watch.lanes, 0.0),
            )
            memory.fitted_for = []
        self._learner = Learner(wiring.policy(settings), wiring.training(settings), memory)
        self.replay_from, self._observed_to = (saved.replay_from, saved.observed_to) if saved else (0, 0)
        self._replaying = True
        self._learnable: deque[tuple[int, int]] = (
            deque()
        )  # the offset and rows of reports that the window needs
        self._learnable_rows = 0
        self._changes: list[Incident] = []
        self._fit: asyncio.Task[Detector | Refusal] | None = None
        self._warm_s = self._saved_s = 0.0
        self._saved: tuple[int, bool] | None = None
        self._events = self._alerts = 0
        self._follow_ledger()

    @classmethod
    async def begin(cls, settings: Settings, fleet: Fleet, outbox: Outbox, fitter: Fitter) -> Self:
        claim = uuid.uuid4().hex
        outbox.write(fleet.ledger.topics.models, "owner", claim.encode())
        await asyncio.to_thread(outbox.flush)
        await fleet.sync()
        log.info("now the owning trainer", extra={"epoch": fleet.ledger.catalog.epoch})
        return cls(settings, fleet, outbox, fitter, claim)

    @property
    def superseded(self) -> bool:
        return self._ledger.catalog.owner != self._claim

    def observe(self, offset: int, value: bytes) -> None:
        try:
            report = wire.unpack(value, Report)
        except UserError as error:
            log.error("skipped a sample", extra={"offset": offset, "reason": str(error)})
            return
        self._follow_ledger()
        if offset < self._observed_to:
            self._learner.recall(report)
        else:
            self._changes += self._learner.observe(report)
            self._observed_to = offset + 1
            if report.version is not None:
                self._events, self._alerts = (
                    self._events + report.events,
                    self._alerts + len(report.alert_offsets),
                )
        if report.version is not None and len(report.sample) > len(report.alert_offsets):
            self._learnable.append((offset, len(report.sample)))
            self._learnable_rows += len(report.sample)
            while self._learnable_rows > MOST_ROWS:
                self.replay_from, rows = self._learnable.popleft()
                self._learnable_rows -= rows

    async def tick(self, *, caught_up: bool) -> None:
        learner, now_s = self._learner, time.monotonic()
        self._replaying &= not caught_up
        self._follow_ledger()
        if learner.review.flooded and not self._replaying:
            await self._roll_back()
        if self._changes:
            await self._announce()
        if self._fit and self._fit.done():
            outcome, self._fit = self._fit.result(), None
            metrics.REFUSALS.inc(isinstance(outcome, Refusal))
            if candidate := learner.finish(outcome):
                await self._publish(candidate)
        if learner.warm_rows < learner.policy.warmup:
            self._warm_s = now_s
        gathered = learner.serving or now_s - self._warm_s > _GATHER_S
        if (
            gathered
            and not self._fit
            and not self._replaying
            and self._fitter.rested
            and (job := learner.next_job())
        ):
            self._fit = asyncio.create_task(self._fitter.fit(job))
        if now_s - self._saved_s > _SAVE_EVERY_S:
            self._save()

    async def close(self) -> None:
        self.abandon()
        if self._changes:
            await self._announce()
        self._save()
        await asyncio.to_thread(self._outbox.flush)

    def abandon(self) -> None:
        if self._fit:
            self._fit.cancel()

    def _follow_ledger(self) -> None:
        learner, ledger = self._learner, self._ledger
        learner.marks, learner.frozen = (
            list(ledger.marks.values()),
            ledger.frozen or ledger.pinned is not None,
        )
        if self._fleet.detector and self._fleet.detector is not learner.serving:
            learner.serve(self._fleet.detector)

    async def _still_owner(self) -> bool:
        """A trainer that was stopped for a while has not yet heard of its successor."""
        await self._fleet.sync()
        return not self.superseded

    async def _write(self, topic: str, records: list[tuple[str, bytes | None]]) -> None:
        for key, value in records:
            self._outbox.write(topic, key, value)
        await asyncio.to_thread(self._outbox.flush)
        await self._fleet.sync()
        self._follow_ledger()
        self._saved = None
        self._save()

    async def _announce(self) -> None:
        changes, self._changes = self._changes, []
        if not await self._still_owner():
            return
        records: list[tuple[str, bytes | None]] = []
        for notice in (Notice.of(change, self._ledger.topics.input, self._epoch) for change in changes):
            # A predecessor may have announced it and died before its next checkpoint.
            known = self._ledger.incidents.get(notice.id)
            if known is None or (known.state == "open" and notice.state != "open"):
                log.warning(
                    f"incident {notice.state}", extra={"incident": notice.id, "alerts": notice.alerts}
                )
                records.append((notice.id, msgspec.json.encode(notice)))
        await self._write(self._ledger.topics.incidents, records)

    async def _publish(self, candidate: Detector) -> None:
        if not await self._still_owner():
            return
        ledger, serving = self._ledger, self._learner.serving
        version = max(ledger.catalog.last_version, serving.version if serving else 0) + 1
        _, records = ledger.catalog.publish(
            replace(candidate, version=version), self._epoch, self._outbox.room - 100
        )
        spared = {ledger.pinned, ledger.active[0].id if ledger.active else None}
        log.info("publishing a model", extra={"version": version, "rows": candidate.trained_rows})
        await self._write(ledger.topics.models, [*records, *ledger.catalog.prune(spared)])

    async def _roll_back(self) -> None:
        self._changes += self._learner.roll_back()
        if await self._still_owner() and (active := self._ledger.active) and not self._ledger.pinned:
            log.warning("rolling back a model that floods", extra={"version": active[0].version})
            metrics.ROLLBACKS.inc()
            await self._write(self._ledger.topics.models, [self._ledger.catalog.withdraw(active[0])])

    def _save(self) -> None:
        learner, now_s = self._learner, time.monotonic()
        elapsed_s, self._saved_s = now_s - self._saved_s, now_s
        metrics.WINDOW_ROWS.set(len(learner.window))
        metrics.INCIDENT_OPEN.set(learner.memory.watch.open is not None)
        state = self._observed_to + self._events + learner.memory.fits, self._fit is not None
        if state == self._saved or self._replaying or self._changes:
            return
        checkpoint = Checkpoint(
            epoch=self._epoch,
            saved_ms=time.time() * 1000,
            memory=learner.memory,
            replay_from=self.replay_from,
            observed_to=self._observed_to,
            window_rows=len(learner.window),
            warm_rows=learner.warm_rows,
            warmup=learner.policy.warmup,
            fitting=self._fit is not None,
            events_per_s=self._events / elapsed_s,
            alerts_per_s=self._alerts / elapsed_s,
        )
        self._saved, self._events, self._alerts = state, 0, 0
        self._outbox.write(self._ledger.topics.state, f"{TRAINER}{self._epoch}", wire.pack(checkpoint))
        for key in self._ledger.stale_checkpoints():
            self._outbox.write(self._ledger.topics.state, key, None)
