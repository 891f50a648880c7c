"""Records as columns, one for each leaf: ``{"a": {"b": [1]}}`` has the field ``a.b[0]``."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from operator import methodcaller
from typing import Any, Self

import numpy as np

from stream_svdd.arrays import Ints, Mask
from stream_svdd.errors import UserError, no_such
from stream_svdd.features.cells import Cells, compact, meaning, objects, present

MAX_FIELDS = 4096
MAX_DEPTH = 16
MAX_NAME = 500  # each leaf repeats its parent's name
# Objects keyed by an id bring new names with every record, and a column each would grow quadratically.
_LEAST_PRESENCE = 0.002
_MANY_FIELDS = 200
_VALUES = methodcaller("values")


@dataclass(frozen=True)
class Table:
    """Columns of equal length, by field name."""

    columns: Mapping[str, Cells]
    rows: int

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]], wanted: Collection[str] | None = None) -> Self:
        """Tabulate the ``wanted`` fields of JSON-like records, or all that they have."""
        paths = None if wanted is None else paths_to(wanted)
        return cls.of_columns(_members("", records, paths), len(records), wanted)

    @classmethod
    def of_columns(
        cls, nested: Iterable[tuple[str, Cells]], rows: int, wanted: Collection[str] | None = None
    ) -> Self:
        """Tabulate columns whose cells may still hold objects and lists."""
        paths = None if wanted is None else paths_to(wanted)
        columns: dict[str, Cells] = {}
        leaves = chain.from_iterable(_leaves(name, cells, paths, MAX_DEPTH) for name, cells in nested)
        for name, cells in islice(leaves, MAX_FIELDS):
            if name in columns:  # spelled "a.b" in some records and nested in others
                cells = np.where([meaning(cell) is None for cell in cells], columns[name], cells)
            columns[name] = cells
        return cls(columns, rows)

    @classmethod
    def concat(cls, tables: Sequence["Table"]) -> Self:
        rows = sum(table.rows for table in tables)
        presence: Counter[str] = Counter()
        for table in tables:
            presence.update(dict.fromkeys(table.columns, table.rows))
        if len(presence) > _MANY_FIELDS and len(presence) > min(len(table.columns) for table in tables):
            presence.clear()  # the names may be ids, each in one row of its table
            for table in tables:
                presence.update({name: len(present(cells)) for name, cells in table.columns.items()})
        names = _common(presence, rows)
        return cls({name: np.concatenate([table.column(name) for table in tables]) for name in names}, rows)

    def column(self, name: str) -> Cells:
        """A field's cells; all missing if no row has it."""
        cells = self.columns.get(name)
        return np.full(self.rows, np.nan) if cells is None else cells

    def take(self, rows: Ints | Mask | slice) -> Self:
        count = len(range(self.rows)[rows] if isinstance(rows, slice) else np.arange(self.rows)[rows])
        return type(self)({name: cells[rows] for name, cells in self.columns.items()}, count)

    def without(self, names: Collection[str]) -> Self:
        """Drop these fields, and those nested in them."""
        kept = {name: cells for name, cells in self.columns.items() if not is_within(name, names)}
        return type(self)(kept, self.rows)

    def beside(self, columns: Mapping[str, Cells]) -> Self:
        return type(self)({**self.columns, **columns}, self.rows)

    def compact(self) -> Self:
        return type(self)({name: compact(cells) for name, cells in self.columns.items()}, self.rows)

    def require(self, names: Iterable[str]) -> None:
        """Raise if a name that the user gave is not a field, and suggest the nearest that is."""
        known = paths_to(self.columns)
        for name in names:
            if name not in known:
                raise UserError(no_such("field", name, known))


def paths_to(names: Iterable[str]) -> dict[str, bool]:
    """Map these fields, and each object or list on the way to one, to whether it has to be opened.

    >>> sorted(paths_to(["a.b[0]", "c"]).items())
    [('a', True), ('a.b', True), ('a.b[0]', False), ('c', False)]
    """
    paths = dict.fromkeys(names, False)
    return paths | {
        parent: True for name in paths if "." in name or "[" in name for parent in _lineage(name) - {name}
    }


def is_within(name: str, names: Collection[str]) -> bool:
    """Whether a field is one of ``names``, or is nested in one."""
    return any(name == outer or name.startswith((f"{outer}.", f"{outer}[")) for outer in names)


def _lineage(name: str) -> set[str]:
    return {name, *(name[: step.start()] for step in re.finditer(r"[.\[]", name))}


def _common(presence: Counter[str], rows: int) -> list[str]:
    kept = {name for name, count in presence.most_common(MAX_FIELDS) if count >= _LEAST_PRESENCE * rows}
    return [name for name in presence if name in kept]


def _members(
    prefix: str, records: Sequence[Mapping[str, Any]], paths: Mapping[str, bool] | None
) -> Iterator[tuple[str, Cells]]:
    if records and all(map((keys := list(records[0])).__eq__, map(list, records))):
        # Most producers write the same keys in the same order, and then none has to be looked up.
        cells = np.fromiter(chain.from_iterable(map(_VALUES, records)), object, len(records) * len(keys))
        yield from zip(map(prefix.__add__, keys), cells.reshape(len(records), len(keys)).T, strict=True)
        return
    presence = Counter(chain.from_iterable(records))
    keys = _common(presence, len(records)) if paths is None else [k for k in presence if prefix + k in paths]
    for key in keys:
        yield prefix + key, objects([record.get(key) for record in records])


def _leaves(
    name: str, cells: Cells, paths: Mapping[str, bool] | None, depth: int
) -> Iterator[tuple[str, Cells]]:
    if len(name) > MAX_NAME or (paths is not None and name not in paths):
        return
    if cells.dtype != object or (paths is not None and not paths[name]):
        yield name, cells
        return
    types = set(map(type, cells.tolist()))
    if types - {dict, list, type(None)}:
        yield name, cells
    if depth == 0:
        return
    if dict in types:
        for child, inner in _members(f"{name}.", [c if type(c) is dict else {} for c in cells], paths):
            yield from _leaves(child, inner, paths, depth - 1)
    if list in types:
        lists = [cell if type(cell) is list else () for cell in cells]
        lengths = sorted(map(len, lists), reverse=True)
        width = lengths[int(_LEAST_PRESENCE * len(lists)) if paths is None else 0]
        for index, items in enumerate(islice(_items(lists), min(width, MAX_FIELDS))):
            yield from _leaves(f"{name}[{index}]", items, paths, depth - 1)


def _items(lists: Sequence[Sequence[Any]]) -> Iterable[Cells]:
    """A column for each index. Equally long lists of numbers, such as embeddings, are read as one block."""
    if len(set(map(len, lists))) == 1 and set(map(type, chain.from_iterable(lists))) <= {int, float}:
        with suppress(OverflowError):
            block = np.fromiter(chain.from_iterable(lists), np.float64)
            if not (np.abs(block) >= 2**53).any():  # a longer number may name an entity
                return block.reshape(len(lists), len(lists[0])).T.copy()
    return map(objects, zip_longest(*lists))
