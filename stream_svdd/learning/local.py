"""The whole loop in one process, with no Kafka: what ``backtest`` and the River detector drive."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.detector import Detector
from stream_svdd.entities.stage import Stage
from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Incident, Watch
from stream_svdd.learning.learner import Learner, Memory
from stream_svdd.learning.policy import LEAST_WARMUP, Policy
from stream_svdd.learning.sampler import Sampler
from stream_svdd.training import Training
from stream_svdd.verdicts import Verdicts


@dataclass
class _Rows:
    table: Table
    roles: Roles
    partitions: Ints
    offsets: Ints

    def times_ms(self, rows: Ints) -> Floats:
        return self.roles.times_ms(self.table)[rows]

    def entities(self, rows: Ints) -> Cells:
        return self.roles.entities(self.table)[rows]

    def fields(self, rows: Ints) -> Table:
        return self.roles.features(self.table).take(rows)


class LocalLoop:
    """Scores each row before it learns from it. Fits take no time here, so a run can be repeated exactly."""

    def __init__(
        self, policy: Policy, training: Training, roles: Roles | None = None, start: Detector | None = None
    ) -> None:
        self.learner = Learner(policy, training, Memory(Watch("local")))
        self.incidents: list[Incident] = []
        """One entry for each change of state."""
        self._roles = roles or Roles()
        self._stage = Stage(self._roles)
        self._sampler = Sampler(policy.retrain_interval_s)
        self._step = int(np.clip(policy.retrain_events // 20, 50, 2000))
        self._waiting: list[Table] = []
        self._offset = self._published = 0
        self._previous: Detector | None = None
        if start:
            self._published = start.version
            self._serve(start)

    @property
    def detector(self) -> Detector | None:
        return self.learner.serving

    def feed(self, table: Table) -> Iterator[Verdicts]:
        """Yield verdicts in the order of the rows. Those of the warm-up come once it is over."""
        start = 0
        while start < table.rows:
            # Steps end at fixed offsets, so that the result does not depend on how a file is chunked.
            end = start + self._step - self._offset % self._step
            piece, start = table.take(slice(start, end)), end
            if self.detector:
                yield self._score(self.detector, piece)
                continue
            self._waiting.append(piece)
            self._sampler.add(self._place(piece), None)
            self._learn(None)
            yield from self._catch_up()

    def finish(self) -> Iterator[Verdicts]:
        """Give the last verdicts: if the rows ended before the warm-up did, fit on what there is."""
        if self.detector or not self._waiting:
            return
        learner = self.learner
        if learner.warm_rows >= LEAST_WARMUP:
            learner.policy = replace(learner.policy, warmup=learner.warm_rows)
            self._learn(None)
        if not self.detector:
            too_few = f"the warm-up needs at least {LEAST_WARMUP} rows, and there are {self._offset}"
            raise UserError(f"no model could be fitted: {learner.memory.last_refusal or too_few}")
        yield from self._catch_up()

    def _catch_up(self) -> Iterator[Verdicts]:
        if self.detector:
            waiting, self._waiting, self._offset = self._waiting, [], 0
            for table in waiting:
                yield from self.feed(table)

    def _place(self, table: Table) -> _Rows:
        self._offset += table.rows
        offsets = np.arange(self._offset - table.rows, self._offset)
        return _Rows(self._stage.extend(table), self._roles, np.zeros_like(offsets), offsets)

    def _score(self, detector: Detector, table: Table) -> Verdicts:
        rows = self._place(table)
        scores = detector.score(rows.table).scores
        self._sampler.add(rows, scores)
        if self._offset % self._step == 0:
            self._learn(detector.version)
        return Verdicts(table, detector, scores)

    def _learn(self, version: int | None) -> None:
        learner = self.learner
        for report in self._sampler.drain(version):
            self.incidents += learner.observe(report)
        if learner.review.flooded and self._previous:
            self.incidents += learner.roll_back()
            self._serve(self._previous)
        if (job := learner.next_job()) and (candidate := learner.finish(job.run())):
            self._previous, self._published = learner.serving, self._published + 1
            self._serve(replace(candidate, version=self._published))

    def _serve(self, detector: Detector) -> None:
        if self.detector is None:
            self._stage = Stage(self._roles)  # the warm-up will be read again
        self._stage.follow(detector)
        self.learner.serve(detector)
