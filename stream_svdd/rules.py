"""What the user does not want to hear about, however strange it is."""

import fnmatch
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.detector import Scored
from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells, meaning, objects
from stream_svdd.features.clock import read_times
from stream_svdd.features.derived import NORMALS, source
from stream_svdd.features.table import Table
from stream_svdd.reasons import Reason, explain

_ROUNDS = 4  # each sets up to three fields aside


@dataclass(frozen=True, kw_only=True)
class FieldRule:
    type: Literal["number", "category"] | None = None
    direction: Literal["rises", "falls", "both"] = "both"
    least_change: float = 0

    def dismisses(self, reason: Reason) -> bool:
        value = meaning(reason.value)
        if not isinstance(value, float) or not isinstance(reason.expected, float):
            return False
        change = value - reason.expected
        return abs(change) < self.least_change or self.direction == ("rises" if change < 0 else "falls")


@dataclass(frozen=True, kw_only=True)
class Mute:
    """Events of the entities that match a pattern, or of a period, or of both at once."""

    entity: str | None = None
    start: datetime | None = None
    end: datetime | None = None

    def __post_init__(self) -> None:
        if not (self.entity or self.start or self.end):
            raise ValueError("a mute needs an entity, a start or an end")
        if self._period_ms[0] > self._period_ms[1]:
            raise ValueError("a mute ends before it starts")

    def covers(self, entities: Cells, times_ms: Floats) -> Mask:
        covered = np.ones(len(entities), dtype=bool)
        if self.start or self.end:
            covered &= (times_ms >= self._period_ms[0]) & (times_ms <= self._period_ms[1])
        if self.entity:
            matches = re.compile(fnmatch.translate(self.entity)).match
            covered &= np.array(
                [entity is not None and bool(matches(entity)) for entity in entities], dtype=bool
            )
        return covered

    @property
    def _period_ms(self) -> Floats:
        times = read_times(objects([moment and moment.isoformat() for moment in (self.start, self.end)]))
        return np.where(np.isnan(times), [-np.inf, np.inf], times)


@dataclass(frozen=True, kw_only=True)
class Rules:
    use: list[str] = field(default_factory=list)
    """The only fields to learn; by default, all."""
    fields: dict[str, FieldRule] = field(default_factory=dict)
    mute: list[Mute] = field(default_factory=list)

    def check(self, *, has_entities: bool, has_times: bool) -> None:
        """Refuse a mute that could never match."""
        if not has_entities and any(mute.entity for mute in self.mute):
            raise UserError("a rule mutes an entity, but no --entity says which field names it")
        if not has_times and any(mute.start or mute.end for mute in self.mute):
            raise UserError("a rule mutes a period, but no --time says which field of the file has the time")

    def muted(self, entities: Cells, times_ms: Floats) -> Mask:
        muted: Mask = np.sum([mute.covers(entities, times_ms) for mute in self.mute], axis=0) > 0
        return muted

    def excuse(self, scored: Scored) -> tuple[Ints, Floats]:
        """Find the outliers that are normal once the changes of no interest are set aside, and their scores.

        Setting a field aside, and not the whole alert, keeps an event that is also strange in another way.
        """
        excused, scores = [np.empty(0, np.int64)], [np.empty(0)]
        rows = flagged = np.flatnonzero(scored.outliers)
        for _ in range(_ROUNDS if self._has_limits else 0):
            reasons = explain(scored, flagged)
            dismissed = [{r.field for r in row if self._dismisses(r)} for row in reasons]
            changed = np.array([bool(names) for names in dismissed], dtype=bool)
            if not changed.any():
                break
            table = _blanked(scored.table.take(flagged[changed]), list(filter(None, dismissed)))
            scored, rows = scored.detector.score(table), rows[changed]
            excused.append(rows[~scored.outliers])
            scores.append(scored.scores[~scored.outliers])
            rows, flagged = rows[scored.outliers], np.flatnonzero(scored.outliers)
        return np.concatenate(excused), np.concatenate(scores)

    @property
    def _has_limits(self) -> bool:
        return any(replace(rule, type=None) != FieldRule() for rule in self.fields.values())

    def _dismisses(self, reason: Reason) -> bool:
        return reason.field in self.fields and self.fields[reason.field].dismisses(reason)


def _blanked(table: Table, fields_by_row: list[set[str]]) -> Table:
    names, columns = set.union(*fields_by_row), dict(table.columns)
    for name, cells in table.columns.items():
        if source(name) in names and not name.endswith(NORMALS):
            columns[name] = np.where([source(name) in fields for fields in fields_by_row], np.nan, cells)
    return Table(columns, table.rows)
