"""The trainer's half of the learning loop: plain state that is handed reports, and says when to fit."""

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from stream_svdd.arrays import Ints, Mask
from stream_svdd.detector import Detector
from stream_svdd.entities.temporal import unlearnable
from stream_svdd.features.derived import is_derived
from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Incident, Watch
from stream_svdd.learning.job import Job, Refusal
from stream_svdd.learning.marks import Mark
from stream_svdd.learning.policy import Policy
from stream_svdd.learning.reports import Report, Sample
from stream_svdd.learning.review import Review
from stream_svdd.learning.window import Window, without_repeats
from stream_svdd.training import Training

log = logging.getLogger(__name__)

_REVIEW_ROWS = 200
_LEAST_WINDOW = 1000
_STUCK_ROWS = 1000
_NEAR_MISS = 1.25  # lower scores are learned even in an incident, or drift would lock the model in place
_PATIENCE = 2  # if this many more fits in a row find the same rows normal, the old model was wrong
_KEPT_VERDICTS = 50
_REASON_CHARACTERS = 300  # it may name fields, and a checkpoint is one record

Outcome = Literal["passed", "refused", "rolled back"]


@dataclass(kw_only=True)
class Verdict:
    """What the gate said of a candidate, or what became of a model on trial."""

    outcome: Outcome
    time_ms: float
    """Wall time in a worker. Otherwise the events' own, which is NaN without a clock."""
    events: int
    """How many had been scored by then."""
    version: int | None = None
    """Only a model that has served has one."""
    reason: str | None = None


@dataclass
class Memory:
    """What a trainer hands to its successor. The window is not here: it is replayed."""

    watch: Watch
    fresh_events: int = 0
    clocks_at_fit: dict[int, float] = field(default_factory=dict)
    fitted_for: list[str] = field(default_factory=list)
    """The marks and the accepted incident that the last fit knew of."""
    fits: int = 0
    refusals: int = 0
    forgetful_in_a_row: int = 0
    last_refusal: str | None = None
    """Since the last model that passed."""
    holding: str | None = None
    """Why the latest events are kept out of training."""
    verdicts: list[Verdict] = field(default_factory=list)
    """The latest, oldest first."""


class Learner:
    def __init__(self, policy: Policy, training: Training, memory: Memory) -> None:
        self.policy, self.memory = policy, memory
        self.serving: Detector | None = None
        self.marks: list[Mark] = []
        self.frozen = False
        """Retraining is off, or a model is pinned."""
        self.window = Window(self._learnable)
        self.review = Review(policy)
        self._training = training
        self._warming: list[Sample] = []
        self._unreviewed: list[Sample] = []
        self._settled_for: list[str] = memory.fitted_for
        self._passed: Verdict | None = None
        self._clock_ms = math.nan
        memory.watch.relink()

    @property
    def warm_rows(self) -> int:
        return sum(map(len, self._warming))

    def serve(self, detector: Detector) -> None:
        """Note which model the scorers use now."""
        previous, self.serving, self._warming = self.serving, detector, []
        if self._passed and (previous is None or previous.version < detector.version):
            self._passed.version = detector.version
        self._passed = None
        # A model that follows an operator's word is meant to differ from the one before it.
        on_trial = (
            previous and previous.version < detector.version and self._settled_for == self.memory.fitted_for
        )
        self.review.swap(previous if on_trial and not self.frozen else None)
        self._settled_for = self.memory.fitted_for

    def recall(self, report: Report) -> None:
        """Take in a report's rows only. Enough for a report that ``memory`` already accounts for."""
        if report.version is None and self.serving is None:
            # The next owner of a partition samples it from the start again.
            repeats = any(
                ((piece.partitions == report.partition) & (piece.offsets >= report.first)).any()
                for piece in self._warming
            )
            self._warming.append(report.sample)
            if repeats or self.warm_rows >= self.policy.warmup or len(self._warming) > 100:
                rows = without_repeats(Sample.concat(self._warming)).in_time_order()
                self._warming = [rows.take(slice(self.policy.warmup))]
        elif report.version is not None and len(report.sample):
            self._unreviewed.append(report.sample)
            if sum(map(len, self._unreviewed)) >= _REVIEW_ROWS:
                rows, self._unreviewed = Sample.concat(self._unreviewed), []
                self.window.add(self.review.look(self.serving, rows) if self.serving else rows)

    def observe(self, report: Report) -> list[Incident]:
        """Take in a report, and return each incident that it opened, closed or had accepted."""
        self.recall(report)
        if len(lasts := report.sample.times_ms[-5:]):
            self._clock_ms = float(np.median(lasts))
        if report.version is None:
            return []
        if len(firsts := report.sample.times_ms[:5]):  # one report may span a whole backlog
            self.memory.clocks_at_fit.setdefault(report.partition, float(np.median(firsts)))
        watch, serving = self.memory.watch, self.serving
        usual = (
            max(serving.usual_alert_share, serving.false_alarm_rate)
            if serving
            else self._training.false_alarm_rate
        )
        fresh, changes = watch.observe(report, usual, 1000 * self.policy.quiet_s)
        if watch.open:
            fresh = max(fresh, int(report.sample.weights[report.sample.scores < _NEAR_MISS].sum()))
        self.memory.fresh_events += fresh
        self.memory.holding = self._why_hold(watch.open) if watch.open else None
        if watch.open and self.memory.holding is None:
            watch.accepted_under = max(report.version, serving.version if serving else 0)
            changes += watch.settle("accepted")
        return changes

    def roll_back(self, wall_ms: float | None = None) -> list[Incident]:
        """The serving model is being withdrawn, so the incident that it caused holds nothing back."""
        verdict = self._record("rolled back", "it flooded, where the model before it would not", wall_ms)
        verdict.version = self.serving.version if self.serving else None
        changes = self.memory.watch.settle("closed")
        if changes:
            self.memory.watch.incidents.pop()
        self.memory.holding = None
        self.review.swap(None)
        return changes

    def next_job(self) -> Job | None:
        """The fit to run now, if one is due. Hand its outcome to ``finish`` before asking again."""
        memory = self.memory
        if self.serving is None and self.warm_rows >= self.policy.warmup:
            rows, self._warming = without_repeats(Sample.concat(self._warming)).in_time_order(), []
        elif self.serving is None and not len(self.window):
            return None
        else:  # with no model here, the scorers are serving a file that this trainer was not given
            ordered = self._orders() != memory.fitted_for or self.review.outgrown
            if self.frozen or not self.policy.retrain or not (ordered or self._is_due()):
                return None
            rows = self.window.rows().in_time_order()
            if self._learnable(rows).sum() < min(self.policy.warmup // 2, _LEAST_WINDOW):
                return None
        roles = self._training.roles
        if self.serving:  # scorers derive what the serving model asks for, so its successor must ask too
            time, entity = roles.time or self.serving.time, roles.entity or self.serving.entity
            roles = replace(roles, time=time, entity=entity)
        job = Job(
            table=rows.table.without(unlearnable(rows.times_ms)),
            learnable=self._learnable(rows),
            calm=self._calm(rows),
            regimes=self._regimes(rows),
            training=replace(self._training, roles=roles, seed=self._training.seed + memory.fits),
            serving=self.serving,
            marks=self.marks,
            must_remember=self._orders() == self._settled_for and memory.forgetful_in_a_row < _PATIENCE,
        )
        self.review.outgrown = False
        memory.fresh_events, memory.fitted_for, memory.fits = 0, self._orders(), memory.fits + 1
        memory.clocks_at_fit = {partition: lane.clock_ms for partition, lane in memory.watch.lanes.items()}
        return job

    def finish(self, outcome: Detector | Refusal, wall_ms: float | None = None) -> Detector | None:
        """Return the candidate if it is to be published."""
        memory = self.memory
        if isinstance(outcome, Refusal):
            log.warning("candidate model refused", extra={"reason": outcome.reason})
            memory.refusals, memory.last_refusal = memory.refusals + 1, outcome.reason
            memory.forgetful_in_a_row += outcome.forgetful
            self.review.drifted = True  # try again soon
            self._record("refused", outcome.reason[:_REASON_CHARACTERS], wall_ms)
            return None
        if self.serving and (self.frozen or self._orders() != memory.fitted_for):
            return None  # overtaken while it ran
        memory.last_refusal, memory.forgetful_in_a_row = None, 0
        if outcome.left_out.keys() != (self.serving.left_out.keys() if self.serving else set()):
            log.info("fields left out of the model", extra={"fields": outcome.left_out})
        self._passed = self._record("passed", None, wall_ms)
        return outcome

    def _record(self, outcome: Outcome, reason: str | None, wall_ms: float | None) -> Verdict:
        memory = self.memory
        events = sum(lane.events for lane in memory.watch.lanes.values())
        verdict = Verdict(outcome=outcome, time_ms=wall_ms or self._clock_ms, events=events, reason=reason)
        memory.verdicts = [*memory.verdicts, verdict][-_KEPT_VERDICTS:]
        return verdict

    def _is_due(self) -> bool:
        # Each partition has its own clock: a backlog is read unevenly, and one clock may be wrong.
        started, elapsed_ms = self.memory.clocks_at_fit, [math.nan]
        for partition, lane in self.memory.watch.lanes.items():
            if not started.get(partition, math.nan) <= lane.clock_ms:
                started[partition] = lane.clock_ms
            elapsed_ms.append(lane.clock_ms - started[partition])
        elapsed_s = float(np.fmax.reduce(elapsed_ms)) / 1000
        return self.policy.fit_is_due(
            events=self.memory.fresh_events, elapsed_s=elapsed_s, drifted=self.review.drifted
        )

    def _orders(self) -> list[str]:
        """Whatever calls for a fit at once when it changes."""
        accepted = [incident.id for incident in self.memory.watch.incidents if incident.state == "accepted"]
        latest = accepted[-1:] or [
            order for order in self.memory.fitted_for[:1] if not order.startswith("mark ")
        ]
        return latest + sorted(f"mark {mark.kind} {mark.subject}" for mark in self.marks)

    def _why_hold(self, incident: Incident) -> str | None:
        lanes = self.memory.watch.lanes
        elapsed_s = (
            max(
                min(span.end_ms, lanes[partition].clock_ms) - span.start_ms
                for partition, span in incident.spans.items()
            )
            / 1000
        )
        # Only a move of the bulk can be accepted early. Repeated bursts among normal events wait in full.
        bulk = 2 * incident.alerts >= incident.events
        events = incident.events if bulk or incident.events >= self.policy.hold_events else 0
        if not self.policy.hold_is_over(events=events, elapsed_s=elapsed_s):
            return "an incident is open, and has not yet lasted long enough to be the new normal"
        if any(mark.kind == "outlier" and mark.subject == incident.id for mark in self.marks):
            return "the open incident was marked as a true outlier"
        if self.frozen or not self.policy.retrain:
            return "retraining is off"
        if self._is_stuck(incident):
            return "the open incident is one stuck event, repeated; mark it as normal if it is"
        return None

    def _is_stuck(self, incident: Incident) -> bool:
        rows = self.window.latest(_STUCK_ROWS)
        table = rows.table.take(incident.covers(rows) & (rows.scores > 1))
        if self.serving is None or table.rows == 0:
            return False
        given = {name: cells for name, cells in table.columns.items() if not is_derived(name)}
        points = np.nan_to_num(self.serving.encoder.encode(Table(given, table.rows))[0])
        return bool(np.mean((points == np.median(points, axis=0)).all(axis=1)) >= 0.9)

    def _learnable(self, rows: Sample) -> Mask:
        learnable = np.ones(len(rows), dtype=bool)
        condemned = {mark.subject for mark in self.marks if mark.kind == "outlier"}
        for incident in self.memory.watch.incidents:
            if incident.id in condemned:
                learnable &= ~incident.covers(rows)
            elif incident.state != "accepted":
                learnable &= ~incident.covers(rows) | (rows.scores < _NEAR_MISS)
        for mark in self.marks:
            learnable &= ~((rows.times_ms >= mark.start_ms) & (rows.times_ms <= mark.end_ms))
        return learnable

    def _calm(self, rows: Sample) -> Mask:
        calm = np.ones(len(rows), dtype=bool)
        for incident in self.memory.watch.incidents:
            if incident.state != "accepted":
                calm &= ~incident.covers(rows)
        return calm

    def _regimes(self, rows: Sample) -> Ints:
        """Each accepted incident starts a regime, which lasts until the next one."""
        starts = np.zeros(len(rows), np.int64)
        for incident in self.memory.watch.incidents:
            if incident.state == "accepted" and (covered := incident.covers(rows)).any():
                starts[covered.argmax()] = 1
        return starts.cumsum()
