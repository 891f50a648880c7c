"""A field of names, as columns."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_svdd.arrays import Ints
from stream_svdd.features.cells import Cells, meaning, read_each
from stream_svdd.features.fields import MAX_CATEGORIES, novelty

UNSEEN, MISSING, WRONG_TYPE = -1, -2, -3
_MAX_COLUMNS = 32


@dataclass(frozen=True)
class Category:
    """The commonest values get a column each, and all others share a last one."""

    name: str
    values: list[str | float]
    """Commonest first."""
    closed: bool
    """New values are rare enough to alert on, within the false-alarm rate."""

    @classmethod
    def fit(cls, name: str, cells: Cells, false_alarm_rate: float) -> Self:
        seen = [value for value in read_each(meaning, cells) if value is not None]
        return cls.of_counts(name, Counter(seen), novelty(list(seen)) if seen else 1, false_alarm_rate)

    @classmethod
    def of_counts(cls, name: str, counts: Counter[str | float], new: float, false_alarm_rate: float) -> Self:
        """``new`` is the share of coming values that will not be among those counted."""
        commonest = (value for value, _ in counts.most_common(MAX_CATEGORIES))
        values = [value for value in commonest if isinstance(value, str) or np.isfinite(value)]
        return cls(name, values, closed=0 < len(values) < MAX_CATEGORIES and new <= false_alarm_rate / 2)

    @property
    def width(self) -> int:
        return min(len(self.values), _MAX_COLUMNS) + 1

    def codes(self, cells: Cells) -> Ints:
        """Each cell's place in ``values``, or ``UNSEEN``, ``MISSING`` or ``WRONG_TYPE``."""
        try:
            return np.fromiter(map(self._texts.__getitem__, cells.tolist()), np.int64, len(cells))
        except (KeyError, TypeError):
            return np.array(read_each(self._code, cells), np.int64)

    def spelled(self, code: int) -> str | float | bool | None:
        """The value behind a column, as an event would have it."""
        if code >= self.width - 1:
            return None
        return self.values[code] == "true" if self._boolean else self.values[code]

    def _code(self, cell: object) -> int:
        value = meaning(cell)
        if value is None:
            return WRONG_TYPE if isinstance(cell, list | dict) else MISSING
        if value in self._places:
            return self._places[value]
        if self._boolean:
            return UNSEEN if value in ("true", "false") else WRONG_TYPE
        return UNSEEN if type(value) in self._types and not isinstance(cell, bool) else WRONG_TYPE

    @cached_property
    def _places(self) -> dict[str | float, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def _texts(self) -> dict[str | None, int]:
        """The usual cells. Numbers are left out, since as a key ``True`` is the same as 1."""
        return {value: self._code(value) for value in (*self.values, None) if not isinstance(value, float)}

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.values))

    @cached_property
    def _boolean(self) -> bool:
        return set(self.values) <= {"true", "false"}
