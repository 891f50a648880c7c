"""Python's and numpy's values, as the JSON values that they would be in an event."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.table import Table

SCALARS = frozenset({bool, int, float, str, type(None)})


def tabulate(records: Iterable[Mapping[Any, Any]], names: list[str]) -> Table:
    """The named fields of these records, to be scored."""
    given: Any = (
        records if type(records) is list and _are_plain(records) else list(map(plain_record, records))
    )
    if "." in (joined := "".join(names)) or "[" in joined:
        return Table.of_records(given, names)
    # Flat fields fit in one array, which spares a single record the cost of a search for each.
    cells = chain.from_iterable(map(map, map(attrgetter("get"), given), repeat(names)))
    block = np.fromiter(cells, object, len(given) * len(names)).reshape(-1, len(names))
    return Table(dict(zip(names, block.T, strict=True)), len(given))


def _are_plain(records: list[Any]) -> bool:
    """Whether all are flat dicts of JSON's own types."""
    return (
        {dict}.issuperset(map(type, records))
        and SCALARS.issuperset(map(type, chain.from_iterable(map(dict.values, records))))
        and {str}.issuperset(map(type, chain.from_iterable(records)))
    )


def plain_record(record: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy that shares nothing changeable with ``record``.

    >>> plain_record({0: np.float32(0.5), "at": (np.int8(1), Decimal("2.5"))})
    {'0': 0.5, 'at': [1, 2.5]}
    """
    if not isinstance(record, Mapping):
        raise UserError(f"a record must be a dict, and got a {type(record).__name__}")
    if _are_plain([record]):
        return dict(record)
    return {str(key): plain(value) for key, value in record.items()}


def plain(value: Any) -> Any:
    if type(value) in SCALARS:
        return value
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.floating | Decimal):
        return float(value)
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return plain_record(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Enum):
        return plain(value.value)
    return None if (text := str(value)) in ("<NA>", "NaT") else text  # pandas' two marks for missing
