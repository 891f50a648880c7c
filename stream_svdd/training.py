"""Fit a detector to rows that may hold outliers, with no labels."""

from dataclasses import dataclass, field, replace

import numpy as np

from stream_svdd.arrays import Ints, Mask
from stream_svdd.calibration import Calibration
from stream_svdd.detector import Detector, complete
from stream_svdd.errors import UserError
from stream_svdd.features.categories import Category
from stream_svdd.features.derived import CALENDAR, CHANGE, NOISE, SPREAD, SWING, is_derived, source
from stream_svdd.features.encoder import Encoder, read_numbers
from stream_svdd.features.fields import Fields, find_fields
from stream_svdd.features.prototypes import Prototypes
from stream_svdd.features.relative import find_floors, floored, relative
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.models import RECIPES, Recipe
from stream_svdd.screen import Screen

LEAST_ROWS = 10
LEAST_OWN_ROWS = 300
"""From entities that have a normal of their own, before a model is fitted to such rows."""
FIT_ROWS = 10_000
_REFIT_BELOW = 3000
_LATEST_ROWS = 4000
_WANDER_MARGIN = 0.6


@dataclass(frozen=True, kw_only=True)
class Training:
    recipe: Recipe = RECIPES["elt"]
    false_alarm_rate: float = 0.001
    seed: int = 0
    all_normal: bool = False
    """The rows are known to hold no outliers, so even small, far groups of them are learned."""
    roles: Roles = field(default_factory=Roles)

    def __post_init__(self) -> None:
        if not 1e-9 <= self.false_alarm_rate <= 0.25:
            raise UserError(
                f"a false-alarm rate lies between 1e-9 and 0.25, and {self.false_alarm_rate} does not"
            )
        if self.seed < 0:
            raise UserError(f"a seed cannot be negative, and {self.seed} is")


def train(
    table: Table,
    training: Training | None = None,
    *,
    fields: Fields | None = None,
    regimes: Ints | None = None,
    calm: Mask | None = None,
) -> Detector:
    """Screen out gross outliers, fit on part of the rest, and calibrate on the other part.

    Rows are in the order of arrival. ``regimes`` labels stretches that are each known to be a kind of
    normal; they are screened one by one, so that a small one is not taken for outliers. ``fields``
    replaces the guess at which fields to use. The usual share of alerts is that of the ``calm`` rows:
    an incident's rows come without their outliers, and would make ordinary traffic look like a flood.
    """
    training = training or Training()
    if table.rows < LEAST_ROWS:
        raise UserError(f"training needs at least {LEAST_ROWS} rows, and got {table.rows}")
    table = table.compact()
    fields = fields or find_fields(table, training.roles.types)
    check_fields(fields)
    regimes = np.zeros(table.rows, np.int64) if regimes is None else regimes
    detector = _fit(table, fields, regimes, training)
    floors = find_floors(table)
    rows, own = relative(floored(table, floors))
    if own_fields := fields_by_entity(fields, table, len(rows)):
        by_entity = _fit(own, own_fields, regimes[rows], training)
        detector = replace(detector, by_entity=by_entity, floors=floors)
    latest = np.flatnonzero(calm) if calm is not None and calm.any() else np.arange(table.rows)
    usual = float(detector.score(table.take(latest[-_LATEST_ROWS:])).outliers.mean())
    return replace(detector, usual_alert_share=usual, time=training.roles.time, entity=training.roles.entity)


def check_fields(fields: Fields) -> None:
    if all(map(is_derived, fields.numbers)) and not fields.categories:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(fields.left_out.items())[:10])
        raise UserError(f"there is no field to learn from: {why or 'the rows are empty'}")


def fields_by_entity(fields: Fields, table: Table, own_rows: int) -> Fields | None:
    """Those of the model for rows relative to their entity, if there are enough such rows for one."""

    def has_unit(name: str) -> bool:
        """A number that is not tracked yet is raw here, but would be relative once this model serves."""
        if name.endswith((CHANGE, SWING)):  # samples from before an upgrade have no noise
            return bool(2 * np.isfinite(read_numbers(table, [source(name) + NOISE])[0]).sum() > own_rows)
        return name in CALENDAR or source(name) + SPREAD in table.columns

    tracked = list(filter(has_unit, fields.numbers))
    usable = own_rows >= LEAST_OWN_ROWS and (tracked or fields.categories)
    return replace(fields, numbers=tracked, by_entity=True) if usable else None


def wander_margin(encoder: Encoder) -> float:
    """Calibration rows lie between fitted ones, but live rows come after them all, and levels move on."""
    return 1 + _WANDER_MARGIN * (1 - float(encoder.weights.min(initial=1)))


def check_admitted(rows: int) -> None:
    if rows < LEAST_ROWS:
        raise UserError(f"training needs at least {LEAST_ROWS} rows without an infinite value")


def _fit(table: Table, fields: Fields, regimes: Ints, training: Training) -> Detector:
    rng = np.random.default_rng(training.seed)
    admitted = (
        np.ones(table.rows, dtype=bool) if training.all_normal else _screen(table, fields, regimes, rng)
    )
    table, regimes = table.take(admitted), regimes[admitted]

    encoder = Encoder.fit(table, fields, training.false_alarm_rate)
    points = encoder.encode(table)[0]
    held = _hold_out(regimes)
    fitted = rng.permutation(np.flatnonzero(~held))[:FIT_ROWS]
    prototypes = Prototypes.fit(points[fitted], rng)
    complete(points, np.isnan(points), prototypes)
    model = training.recipe.fit(points[fitted], seed=training.seed)
    calibration = Calibration.fit(model.distance(points[held]) * wander_margin(encoder))
    if table.rows < _REFIT_BELOW:
        # Few rows are too precious to leave out. The fuller model fits closer, so it alerts no more.
        model = training.recipe.fit(points, seed=training.seed)
    return Detector(
        encoder=encoder,
        prototypes=prototypes,
        model=model,
        calibration=calibration,
        false_alarm_rate=training.false_alarm_rate,
        trained_rows=table.rows,
        left_out=fields.left_out,
    )


def _screen(table: Table, fields: Fields, regimes: Ints, rng: np.random.Generator) -> Mask:
    numbers = read_numbers(table, fields.numbers)[0]
    codes = [
        Category.fit(name, table.column(name), 0).codes(table.column(name)) for name in fields.categories
    ]
    admitted = np.zeros(table.rows, dtype=bool)
    for regime in np.unique(regimes):
        rows = regimes == regime
        readings = numbers[rows], [column[rows] for column in codes]
        admitted[rows] = Screen.fit(*readings, rng, by_entity=fields.by_entity).admits(*readings)
    check_admitted(int(admitted.sum()))
    return admitted


def _hold_out(regimes: Ints) -> Mask:
    """Hold out whole runs of rows: a sensor's neighbouring readings are near copies of each other."""
    share = np.clip(1 - FIT_ROWS / len(regimes), 1 / 4, 3 / 4)
    held = np.zeros(len(regimes), dtype=bool)
    for regime in np.unique(regimes):
        rows = np.flatnonzero(regimes == regime)[::-1]  # newest first, and those are fitted
        period = np.clip(len(rows) // 8, 4, 1000)
        held[rows] = np.arange(len(rows)) % period >= (1 - share) * period
    return held
