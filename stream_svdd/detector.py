"""Everything needed to give a verdict on a record: encoding, model and calibration."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask, Points
from stream_svdd.calibration import Calibration
from stream_svdd.exemplars import Exemplars
from stream_svdd.features.derived import is_derived
from stream_svdd.features.encoder import Encoder
from stream_svdd.features.prototypes import Prototypes
from stream_svdd.features.relative import floored, relative
from stream_svdd.features.table import Table
from stream_svdd.models import Model


@dataclass(frozen=True)
class Scored:
    detector: "Detector"
    table: Table
    scores: Floats
    """Higher is stranger, and 1 is the alert threshold."""
    points: Points
    missing: Mask
    """Which values of ``points`` were filled in."""
    wrong_types: dict[str, int]
    by_entity: "tuple[Ints, Scored] | None" = None
    """The rows that were judged against their own entity's normal, and how."""

    @property
    def outliers(self) -> Mask:
        return self.scores > 1

    def p_values(self, rows: Ints | slice = slice(None)) -> Floats:
        """The chance that a normal event scores at least as high."""
        p_values = self.detector.p_values(self.scores[rows])
        if self.by_entity:
            own = np.zeros(len(self.scores), dtype=bool)
            own[self.by_entity[0]] = True
            p_values[own[rows]] = self.by_entity[1].detector.p_values(self.scores[rows][own[rows]])
        return p_values


@dataclass(frozen=True, kw_only=True)
class Detector:
    """Immutable, so that a swap is the change of one reference."""

    encoder: Encoder
    prototypes: Prototypes
    model: Model
    calibration: Calibration
    false_alarm_rate: float
    exemptions: Exemplars | None = None
    """Events that an operator marked as normal."""
    by_entity: "Detector | None" = None
    """Takes over the rows whose entity has a normal of its own, and sees them relative to it."""
    floors: dict[str, float] | None = field(default_factory=dict)
    """Under the entities' spreads, for ``by_entity``. A model of format 1 has ``None``."""
    time: str | None = None
    entity: str | None = None
    """The fields from which the derived columns were made."""
    usual_alert_share: float = 0.0
    """Of the latest training rows, outliers included. An incident is a rise well above it."""
    version: int = 1
    trained_rows: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each unused field is not used."""

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(self.false_alarm_rate)

    @cached_property
    def typical_numbers(self) -> Floats:
        """The prototypes in the user's units."""
        return self.encoder.decode(self.prototypes.centres)

    def score(self, table: Table) -> Scored:
        """Changes no state. A row's score does not depend on the other rows."""
        points, wrong_types = self.encoder.encode(table)
        missing = np.isnan(points)
        complete(points, missing, self.prototypes)
        if self.by_entity is None:
            return Scored(self, table, self._scores(points), points, missing, wrong_types)
        table = floored(table, self.floors)
        rows, own_table = relative(table)
        own, shared = self.by_entity.score(own_table), np.delete(np.arange(table.rows), rows)
        scores = np.empty(table.rows)
        scores[rows], scores[shared] = own.scores, self._scores(points[shared])
        return Scored(self, table, scores, points, missing, wrong_types, (rows, own))

    def p_values(self, scores: Floats) -> Floats:
        """For scores that this detector gave itself; ``Scored.p_values`` covers ``by_entity`` too."""
        return self.calibration.p_values(scores * self.threshold)

    def at_rate(self, false_alarm_rate: float) -> "Detector":
        by_entity = self.by_entity.at_rate(false_alarm_rate) if self.by_entity else None
        return replace(self, false_alarm_rate=false_alarm_rate, by_entity=by_entity)

    def exempting(self, table: Table) -> "Detector":
        """A detector that lets these rows, and their like, pass."""
        by_entity = self.by_entity and self.by_entity.exempting(relative(floored(table, self.floors))[1])
        return replace(self, exemptions=self.exemplars(table), by_entity=by_entity)

    def exemplars(self, table: Table) -> Exemplars | None:
        """Describe the rows of ``table`` that the shared model flags, if there are any."""
        scored = replace(self, by_entity=None).score(table)
        points = scored.points[scored.outliers]
        unbend = self.encoder.unbend
        return Exemplars.around(unbend(points), unbend(self.model.nearest(points))) if len(points) else None

    def distance_to(self, exemplars: Exemplars, points: Points) -> Floats:
        """Below 1, a point is like one of the exemplars, which must be this detector's."""
        return exemplars.distance(self.encoder.unbend(points))

    def summary(self) -> dict[str, object]:
        return {
            "model": self.model.kind,
            "version": self.version,
            "rows_learned": self.trained_rows,
            "false_alarm_rate": self.false_alarm_rate,
            "numbers": [name for name in self.encoder.numbers if not is_derived(name)],
            "categories": [category.name for category in self.encoder.categories],
            "left_out": self.left_out,
            "time": self.time,
            "entity": self.entity,
        }

    def _scores(self, points: Points) -> Floats:
        scores = self.model.distance(points) / self.threshold
        if self.exemptions is not None:
            rows = np.flatnonzero(scores > 1)
            scores[rows] = np.minimum(scores[rows], self.distance_to(self.exemptions, points[rows]))
        return scores


def complete(points: Points, missing: Mask, prototypes: Prototypes) -> None:
    """Fill in missing values, in place, with those that suit the rest of the row."""
    if missing.any():
        rows = missing.any(axis=1)
        points[rows] = prototypes.fill(points[rows], missing[rows])
