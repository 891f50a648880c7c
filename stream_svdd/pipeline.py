"""The one path from events to verdicts, which the worker, ``score`` and ``backtest`` all take."""

from collections import Counter
from dataclasses import replace

import numpy as np

from stream_svdd.batch import Batch
from stream_svdd.detector import Detector, Scored
from stream_svdd.entities.stage import Stage
from stream_svdd.features.derived import is_derived
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.learning.sampler import Sampler
from stream_svdd.rules import Rules


class Pipeline:
    """Derive, score, apply the rules, sample."""

    def __init__(self, roles: Roles, rules: Rules, hold_events: int, sampler: Sampler | None = None) -> None:
        self.detector: Detector | None = None
        self.roles, self.stage = roles, Stage(roles, hold_events)
        self.suppressed: Counter[str] = Counter()
        """Alerts held back, by the kind of rule."""
        self._rules, self._hold_events, self._sampler = rules, hold_events, sampler

    def adopt(self, detector: Detector) -> None:
        """Swap models. The first one starts every entity afresh, since the warm-up is read again."""
        # A model is lost without the columns that it was trained on, so it brings its own roles.
        roles = replace(
            self.roles, time=self.roles.time or detector.time, entity=self.roles.entity or detector.entity
        )
        if self.detector is None or roles != self.roles:
            self.roles, self.stage = roles, Stage(roles, self._hold_events)
        self.detector = detector
        self.stage.track([name for name in detector.encoder.numbers if not is_derived(name)])

    def features(self, batch: Batch) -> Table:
        """Every row as ``run`` would sample it, for a fit on a whole file."""
        return self.roles.features(batch.table).beside(self.stage.derive(batch))

    def run(self, batch: Batch, wall_s: float | None = None) -> Scored | None:
        """Before the first model, a batch is only sampled."""
        derived = Table(self.stage.derive(batch), batch.table.rows)
        scored = self.detector.score(batch.table.beside(derived.columns)) if self.detector else None
        muted = np.zeros(batch.table.rows, dtype=bool)
        if scored and (self._rules.fields or self._rules.mute):
            scores = scored.scores.copy()
            rows, scores_without = self._rules.excuse(scored)
            scores[rows] = scores_without
            self.suppressed["field"] += len(rows)
            if self._rules.mute and len(rows := np.flatnonzero(scores > 1)):
                muted[rows] = self._rules.muted(batch.entities(rows), batch.times_ms(rows))
                scores[muted] = 1
                self.suppressed["mute"] += int(muted.sum())
            scored = replace(scored, scores=scores)
        if self._sampler:
            # A muted outlier opens no incident, so nothing else would keep a run of them out of training.
            rows, share = self._sampler.pick(batch, scored.scores if scored else None, wall_s)
            if len(rows := rows[~muted[rows]]):
                fields = self.roles.features(batch.whole(rows)).beside(derived.take(rows).columns)
                self._sampler.keep(batch, rows, fields, share, scored.scores if scored else None)
        return scored
