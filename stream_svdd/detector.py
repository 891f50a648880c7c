"""Everything needed to give a verdict on a record: encoding, model and calibration."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stream_svdd.arrays import Floats, Mask, Points
from stream_svdd.calibration import Calibration
from stream_svdd.exemplars import Exemplars
from stream_svdd.features.encoder import Encoder
from stream_svdd.features.prototypes import Prototypes
from stream_svdd.features.table import Table
from stream_svdd.models import Model


@dataclass(frozen=True)
class Scored:
    scores: Floats
    """Higher is stranger, and 1 is the alert threshold."""
    points: Points
    missing: Mask
    """Which values of ``points`` were filled in."""
    wrong_types: dict[str, int]

    @property
    def outliers(self) -> Mask:
        return self.scores > 1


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
    def readable_centres(self) -> Floats:
        """The prototypes' numbers in the user's units, without the digits that mean nothing."""
        scaler, centres = self.encoder.scaler, self.prototypes.centres[:, : len(self.encoder.numbers)]
        values = scaler.inverse(centres)
        step = np.abs(scaler.inverse(centres + np.float32(0.05)) - values)
        decimals = -np.floor(np.log10(np.clip(step, 1e-300, 1))).astype(int)
        rounded = map(round, values.ravel().tolist(), decimals.ravel().tolist())
        return np.fromiter(rounded, np.float64).reshape(values.shape)

    def summary(self) -> dict[str, object]:
        return {
            "model": self.model.kind,
            "version": self.version,
            "rows_learned": self.trained_rows,
            "false_alarm_rate": self.false_alarm_rate,
            "numbers": self.encoder.numbers,
            "categories": [category.name for category in self.encoder.categories],
            "left_out": self.left_out,
        }

    def score(self, table: Table) -> Scored:
        """Changes no state. A row's score does not depend on the other rows."""
        points, wrong_types = self.encoder.encode(table)
        missing = np.isnan(points)
        complete(points, missing, self.prototypes)
        scores = self.model.distance(points) / self.threshold
        if self.exemptions is not None:
            rows = np.flatnonzero(scores > 1)
            scores[rows] = np.minimum(scores[rows], self.exemptions.distance(points[rows]))
        return Scored(scores, points, missing, wrong_types)

    def exemplars(self, table: Table) -> Exemplars | None:
        """Describe the rows of ``table`` that this detector flags, if there are any."""
        scored = self.score(table)
        points = scored.points[scored.outliers]
        return Exemplars.around(points, self.model.nearest(points)) if len(points) else None

    def p_values(self, scores: Floats) -> Floats:
        """The chance that a normal event scores at least as high."""
        return self.calibration.p_values(scores * self.threshold)


def complete(points: Points, missing: Mask, prototypes: Prototypes) -> None:
    """Fill in missing values, in place, with those that suit the rest of the row."""
    if missing.any():
        rows = missing.any(axis=1)
        points[rows] = prototypes.fill(points[rows], missing[rows])
