"""One fit, from the window's rows to a gated candidate. It needs nothing else, so it can run anywhere."""

from dataclasses import dataclass

import numpy as np

from stream_svdd.arrays import Ints, Mask
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.features.relative import relative
from stream_svdd.features.table import Table
from stream_svdd.learning import gate
from stream_svdd.learning.marks import Mark
from stream_svdd.learning.shape import latest_shape
from stream_svdd.training import Training, train

_MOST_HELD_BACK = 2000


@dataclass(frozen=True)
class Refusal:
    reason: str
    forgetful: bool = False


@dataclass(frozen=True, kw_only=True)
class Job:
    table: Table
    """In time order."""
    learnable: Mask
    calm: Mask
    """Outside every incident that is held back."""
    regimes: Ints
    training: Training
    serving: Detector | None
    marks: list[Mark]
    must_remember: bool
    """Whether the candidate has to flag what the serving model is sure of."""

    def run(self) -> Detector | Refusal:
        rng = np.random.default_rng(self.training.seed)
        learnable = np.flatnonzero(self.learnable & ~self._like_marked_outliers())
        table, start = latest_shape(self.table.take(learnable))
        rows = np.arange(start, table.rows)
        held_back = rng.permutation(rows)[: min(max(len(rows) // 20, 1), _MOST_HELD_BACK)]
        rows = np.setdiff1d(rows, held_back)
        regimes, calm = self.regimes[learnable][rows], self.calm[learnable][rows]
        try:
            candidate = train(table.take(rows), self.training, regimes=regimes, calm=calm)
        except UserError as error:
            return Refusal(str(error))
        screened = len(rows) - candidate.trained_rows
        if candidate.by_entity:
            screened += len(relative(table.take(rows))[0]) - candidate.by_entity.trained_rows
        if fault := gate.unsound(candidate, table.take(held_back), screened / len(rows), rng):
            return Refusal(fault)
        candidate = candidate.exempting(self._marked("normal"))
        if (
            self.serving
            and self.must_remember
            and (fault := gate.forgetful(candidate, self.serving, self.table))
        ):
            return Refusal(fault, forgetful=True)
        return candidate

    def _like_marked_outliers(self) -> Mask:
        outliers = self.serving and self.serving.exemplars(self._marked("outlier"))
        if not self.serving or not outliers:
            return np.zeros(self.table.rows, dtype=bool)
        return self.serving.distance_to(outliers, self.serving.score(self.table).points) < 1

    def _marked(self, kind: str) -> Table:
        return Table.concat([mark.events for mark in self.marks if mark.kind == kind and mark.events])
