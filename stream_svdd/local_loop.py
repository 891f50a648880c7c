"""The whole loop in one process, with no Kafka: what ``backtest`` and the River detector drive."""

from collections.abc import Iterator
from dataclasses import replace

from stream_svdd.batch import FileBatch
from stream_svdd.detector import Detector, Scored
from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Incident, Watch
from stream_svdd.learning.learner import Learner, Memory
from stream_svdd.learning.policy import LEAST_WARMUP, Policy
from stream_svdd.learning.sampler import Sampler
from stream_svdd.pipeline import Pipeline
from stream_svdd.rules import Rules
from stream_svdd.training import Training

_INCIDENT_STEP = 25  # rows between two turns of the trainer while one is open; a live one turns all the time


class LocalLoop:
    """Scores each row before it learns from it. Fits take no time here, so a run can be repeated exactly."""

    def __init__(
        self, policy: Policy, training: Training, rules: Rules | None = None, start: Detector | None = None
    ) -> None:
        self.learner = Learner(policy, training, Memory(Watch("local")))
        self.incidents: list[Incident] = []
        """One entry for each change of state."""
        self.published = 0
        """The last version."""
        self._sampler = Sampler(policy.retrain_interval_s)
        self.pipeline = Pipeline(training.roles, rules or Rules(), policy.hold_events, self._sampler)
        self._step = _INCIDENT_STEP * min(max(policy.retrain_events // 1250, 1), 40)
        self._waiting: list[Table] = []
        self._offset = 0
        self._previous: Detector | None = None
        if start:
            self.published = start.version
            self._serve(start)

    @property
    def detector(self) -> Detector | None:
        return self.learner.serving

    def feed(self, table: Table) -> Iterator[Scored]:
        """Yield verdicts in the order of the rows. Those of the warm-up come once it is over."""
        start = 0
        while start < table.rows:
            # Steps end at fixed offsets, so that the result does not depend on how a file is chunked.
            step = _INCIDENT_STEP if self.learner.memory.watch.open else self._step
            end = start + step - self._offset % step
            piece, start = table.take(slice(start, end)), end
            scored = self.pipeline.run(FileBatch(piece, self.pipeline.roles, self._offset))
            self._offset += piece.rows
            if scored is None or self._offset % step == 0:
                self._learn()
            if scored:
                yield scored
            else:
                self._waiting.append(piece)
                yield from self._catch_up()

    def finish(self) -> Iterator[Scored]:
        """Give the last verdicts: if the rows ended before the warm-up did, fit on what there is."""
        if self.detector or not self._waiting:
            return
        learner = self.learner
        if learner.warm_rows >= LEAST_WARMUP:
            learner.policy = replace(learner.policy, warmup=learner.warm_rows)
            self._learn()
        if not self.detector:
            too_few = f"the warm-up needs at least {LEAST_WARMUP} rows, and there are {self._offset}"
            raise UserError(f"no model could be fitted: {learner.memory.last_refusal or too_few}")
        yield from self._catch_up()

    def _catch_up(self) -> Iterator[Scored]:
        if self.detector:
            waiting, self._waiting, self._offset = self._waiting, [], 0
            for table in waiting:
                yield from self.feed(table)

    def _learn(self) -> None:
        learner = self.learner
        for report in self._sampler.drain(self.detector.version if self.detector else None):
            self.incidents += learner.observe(report)
        if learner.review.flooded and self._previous:
            self.incidents += learner.roll_back()
            self._serve(self._previous)
        if (job := learner.next_job()) and (candidate := learner.finish(job.run())):
            self._previous, self.published = learner.serving, self.published + 1
            self._serve(replace(candidate, version=self.published))

    def _serve(self, detector: Detector) -> None:
        self.pipeline.adopt(detector)
        self.learner.serve(detector)
