"""One trainer's time as the owner: it drives the learner, starting from its predecessor's checkpoint."""

import asyncio
import logging
import time
from collections import deque
from copy import deepcopy

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.learning.incidents import Watch
from stream_svdd.learning.job import Job, Refusal
from stream_svdd.learning.learner import Learner, Memory
from stream_svdd.learning.reports import Report
from stream_svdd.learning.window import MOST_ROWS
from stream_svdd_topology import wiring
from stream_svdd_topology.broker.records import Checkpoint, Serving
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.fitter import Crash, Fitter
from stream_svdd_topology.worker.fleet import Fleet
from stream_svdd_topology.worker.owner import Owner

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 2.0
_GATHER_S = 0.7  # time for every partition's warm-up to arrive


class Bookmark:
    """The latest offset in the samples topic from which a whole window can be read again."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        self._reports: deque[tuple[int, int]] = deque()
        self._rows = 0

    def note(self, offset: int, report: Report) -> None:
        # Alerts do not count, or a long flood would leave no normal rows to read.
        if rows := int((report.sample.scores <= 1).sum()):
            self._reports.append((offset, rows))
            self._rows += rows
        while self._rows > MOST_ROWS:
            self.offset, rows = self._reports.popleft()
            self._rows -= rows


class Term:
    def __init__(self, settings: Settings, fleet: Fleet, owner: Owner, fitter: Fitter) -> None:
        self.owner, self._fleet, self._fitter = owner, fleet, fitter
        saved = deepcopy(fleet.ledger.checkpoint)
        memory = saved.memory if saved else Memory(Watch(settings.name))
        if saved and saved.fitting:  # that fit died with its trainer, so it is still due
            memory.fresh_events, memory.fitted_for = settings.retrain_events, []
            memory.clocks_at_fit = dict.fromkeys(memory.watch.lanes, 0.0)
        self._learner = Learner(wiring.policy(settings), wiring.training(settings), memory)
        self.bookmark = Bookmark(saved.replay_from if saved else 0)
        self._observed_to = saved.observed_to if saved else 0
        self._unannounced = saved.unannounced if saved else []
        self._caught_up, self._unsaved = False, True
        self._fit: asyncio.Task[Detector | Refusal] | None = None
        self._job: Job | None = None
        """From when a fit is due until its outcome is known."""
        self._second_try = False
        self._warm_s = self._counted_s = time.monotonic()
        self._events = self._alerts = 0
        self._rates = 0.0, 0.0
        self._scored_by = saved.serving.version if saved and saved.serving else None

    def observe(self, offset: int, value: bytes) -> None:
        try:
            report = wire.unpack(value, Report)
        except UserError as error:
            log.error("skipped a sample", extra={"offset": offset, "reason": str(error)})
            return
        self._follow_ledger()
        self.bookmark.note(offset, report)
        if offset < self._observed_to:
            self._learner.recall(report)
            return
        self._unannounced += self._learner.observe(report)
        self._observed_to, self._unsaved = offset + 1, True
        if report.version is not None:
            self._scored_by = report.version
            self._events += report.events
            self._alerts += len(report.alert_offsets)

    async def tick(self, *, caught_up: bool) -> None:
        """Until it has once ``caught_up`` with the samples, the window is too old to fit or to judge on."""
        self._caught_up |= caught_up
        self._follow_ledger()
        if self._caught_up:
            if self._learner.review.flooded:
                self._unannounced += self._learner.roll_back(time.time() * 1000)
                self._unsaved = True
                await self.owner.withdraw()
            elif self._fit is None:
                await self._start_fit()
            elif self._fit.done():
                await self._finish_fit(self._fit.result())
            if (elapsed_s := time.monotonic() - self._counted_s) > _SAVE_EVERY_S:
                self._rates = self._events / elapsed_s, self._alerts / elapsed_s
                self._counted_s, self._events, self._alerts = time.monotonic(), 0, 0
                if self._unsaved:
                    self._save()
        await self._announce()

    async def close(self) -> None:
        self.abandon()
        await self._announce()
        if self._caught_up:
            self._save()
        await self.owner.flush()

    def abandon(self) -> None:
        if self._fit:
            self._fit.cancel()
        self._fitter.stop()

    def _follow_ledger(self) -> None:
        learner, ledger = self._learner, self._fleet.ledger
        learner.marks = list(ledger.marks.values())
        learner.frozen = ledger.frozen or ledger.pinned is not None
        if self._fleet.detector and self._fleet.detector is not learner.serving:
            learner.serve(self._fleet.detector)
            self._unsaved = True

    async def _start_fit(self) -> None:
        learner, now_s = self._learner, time.monotonic()
        if learner.warm_rows < learner.policy.warmup:
            self._warm_s = now_s
        gathered = learner.serving or self._job or now_s - self._warm_s > _GATHER_S
        if not gathered or not self._fitter.rested:
            return
        # Sorting the window takes tens of milliseconds, which the scorer on this loop should not wait for.
        if job := self._job or await asyncio.to_thread(learner.next_job):
            self._job, self._fit, self._unsaved = job, asyncio.create_task(self._fitter.fit(job)), True

    async def _finish_fit(self, outcome: Detector | Refusal) -> None:
        # The warm-up's rows and an operator's order each call for a fit only once.
        self._second_try = isinstance(outcome, Crash) and not self._second_try
        self._job, self._fit = self._job if self._second_try else None, None
        metrics.REFUSALS.inc(isinstance(outcome, Refusal))
        if candidate := self._learner.finish(outcome, time.time() * 1000):
            await self.owner.publish(candidate)
            self._follow_ledger()  # which gives the verdict its version
        self._save()

    async def _announce(self) -> None:
        if self._unannounced:
            self._save()
            await self.owner.announce(self._unannounced)
            self._unannounced, self._unsaved = [], True

    def _save(self) -> None:
        learner = self._learner
        metrics.WINDOW_ROWS.set(len(learner.window))
        metrics.INCIDENT_OPEN.set(learner.memory.watch.open is not None)
        checkpoint = Checkpoint(
            epoch=self.owner.epoch,
            saved_ms=time.time() * 1000,
            memory=learner.memory,
            replay_from=self.bookmark.offset,
            observed_to=self._observed_to,
            unannounced=self._unannounced,
            window_rows=len(learner.window),
            warm_rows=learner.warm_rows,
            warmup=learner.policy.warmup,
            fitting=self._job is not None,
            events_per_s=self._rates[0],
            alerts_per_s=self._rates[1],
            retrain=learner.policy.retrain,
            serving=self._serving(),
        )
        self.owner.save(checkpoint)
        self._unsaved = False

    def _serving(self) -> Serving | None:
        if detector := self._learner.serving:
            return Serving(detector.version, detector.model.kind, detector.false_alarm_rate)
        return None if self._scored_by is None else Serving(self._scored_by)
