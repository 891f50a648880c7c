"""How the serving model is doing on the latest samples."""

import logging
import math

import numpy as np

from stream_svdd.detector import Detector
from stream_svdd.features.relative import relative
from stream_svdd.features.table import Table
from stream_svdd.learning import shape
from stream_svdd.learning.incidents import flood_share
from stream_svdd.learning.policy import Policy
from stream_svdd.learning.reports import Sample
from stream_svdd.training import LEAST_OWN_ROWS

log = logging.getLogger(__name__)

_LEAST_FLOOD = 20


class Review:
    """Looks at a few hundred rows at a time, for drift, a change of shape, and a flood after a swap."""

    def __init__(self, policy: Policy) -> None:
        from river.drift import ADWIN  # it takes a second, and only a trainer needs it

        self.drifted = False
        self.flooded = False
        """The serving model floods, where the one before it would not."""
        self.outgrown = False
        """Entities have come to have normals of their own, and the serving model has no part for them."""
        self._policy, self._own_rows = policy, 0
        self._drift = ADWIN()
        self._said: set[tuple[str, str]] = set()
        self._previous: Detector | None = None
        self._on_trial = np.zeros(3)  # rows, alerts, and the previous model's alerts
        self._exempt_events, self._exempt_since_ms = 0.0, math.nan

    def swap(self, previous: Detector | None) -> None:
        """Start afresh with a new model, on probation if there is a ``previous`` one to go back to."""
        self.drifted = self.flooded = False
        self._previous, self._on_trial = previous, np.zeros(3)

    def look(self, serving: Detector, sample: Sample) -> Sample:
        """Return the rows that belong in the window."""
        scored = serving.score(sample.table)
        for strange in (scored.p_values() < 0.05).tolist():
            # P-values mean the same under every model, so the detector runs on across swaps.
            before = self._drift.estimation
            self._drift.update(strange)
            self.drifted |= self._drift.drift_detected and self._drift.estimation > before
        self._check_shape(serving, sample.table)
        if self._previous and self._on_trial[0] < self._policy.retrain_events:
            self._on_trial += (
                len(sample),
                scored.outliers.sum(),
                self._previous.score(sample.table).outliers.sum(),
            )
            rows, alerts, before = self._on_trial
            flood = flood_share(max(serving.usual_alert_share, serving.false_alarm_rate))
            self.flooded = bool(alerts >= max(_LEAST_FLOOD, flood * rows) and 5 * before <= alerts)
        if serving.exemptions is None:
            return sample
        # What was marked as normal is not learned, so that the mark can be undone, unless it is here to stay.
        exempt = serving.distance_to(serving.exemptions, scored.points) < 1
        now_ms = float(np.median(sample.times_ms))
        if exempt.mean() < 0.5 or self._exempt_events == 0:
            self._exempt_events, self._exempt_since_ms = 0, now_ms
        self._exempt_events += sample.weights[exempt].sum()
        lasting = self._policy.hold_is_over(
            events=self._exempt_events, elapsed_s=(now_ms - self._exempt_since_ms) / 1000
        )
        return sample if lasting else sample.take(~exempt)

    def _check_shape(self, serving: Detector, table: Table) -> None:
        for name, change in sorted(shape.changes(serving, table).items() - self._said):
            if all(name != said for said, _ in self._said):
                extra = {"field": name, "change": change}
                log.warning("the events have changed shape; a later model will follow", extra=extra)
            self._said.add((name, change))
            self.drifted = True
        if serving.by_entity is None:
            self._own_rows += len(relative(table)[0])
            if self._own_rows >= 2 * LEAST_OWN_ROWS:
                self.outgrown, self._own_rows = True, 0
