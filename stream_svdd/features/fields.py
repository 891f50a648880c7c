"""Which fields are numbers, which are categories, and which say nothing about an event being normal."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.features.cells import Cells, meaning, present, read_each, to_numbers
from stream_svdd.features.derived import CALENDAR, TEMPORAL, is_derived
from stream_svdd.features.series import is_series
from stream_svdd.features.table import Table

MAX_CATEGORIES = 1000

_ID_NAME = re.compile(r"(?i:(^|[._\- ])(id|uuid|guid))$|[a-z](Id|ID|Uuid)$")
_TIME_NAME = re.compile(r"(?i:time|date|epoch|created|updated|(^|[._\- ])(ts|t|at)($|[._\- ]))|[a-z](At|Ts)$")
_TIME_TEXT = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d:\d\d")
_EPOCH_S = (9e8, 4.2e9)  # 1998 to 2103


@dataclass(frozen=True)
class Fields:
    numbers: list[str]
    categories: list[str]
    left_out: dict[str, str]
    """The reason, by field."""
    by_entity: bool = field(default=False, repr=False)
    """The numbers are relative to their entity."""


def find_fields(table: Table, types: Mapping[str, str] | None = None) -> Fields:
    """Sort the fields of a table whose rows are in the order of arrival. ``types`` overrules the guess.

    >>> events = [{"n": n, "load": n * 7 % 11, "zone": "ab"[n % 2]} for n in range(100)]
    >>> find_fields(Table.of_records(events))
    Fields(numbers=['load'], categories=['zone'], left_out={'n': 'a counter'})
    """
    fields = Fields([], [], {})
    for name, cells in table.compact().columns.items():
        values = present(cells)
        if is_derived(name):
            continue
        if len(values) < max(1, table.rows / 100):
            reason: str | None = "almost always missing"
        elif types and name in types:
            reason = None
            (fields.numbers if types[name] == "number" else fields.categories).append(name)
        elif _ID_NAME.search(name):
            reason = "an identifier"
        elif holds_numbers(values):
            numbers = to_numbers(values)[0]
            reason = _fault_of_numbers(name, numbers[np.isfinite(numbers)])
            if reason is None:
                fields.numbers.append(name)
        else:
            reason = _fault_of_texts(read_each(meaning, values))
            if reason is None:
                fields.categories.append(name)
        if reason is not None:
            fields.left_out[name] = reason
    series = [name for name in fields.numbers if is_series(table, name)]
    derived = [*(name + suffix for name in series for suffix in TEMPORAL), *CALENDAR]
    for name in derived:
        if name in table.columns and np.mean(np.isfinite(to_numbers(table.columns[name])[0])) > 0.1:
            fields.numbers.append(name)
    return fields


def holds_numbers(values: Cells) -> bool:
    """Whether a compact column's values are numbers, perhaps with some "n/a" among them."""
    if values.dtype != object:
        return True
    is_number = np.fromiter(map(isinstance, values, repeat(float)), bool, len(values))
    numbers, texts = values[is_number], set(values[~is_number])
    return 2 * len(numbers) >= len(values) or len(set(numbers)) > 20 * len(texts)


def novelty(values: list[float | str | None]) -> float:
    """Estimate the share of coming values that will not be among these."""
    return max(turnover(values), unseen_share(Counter(values).values()))


def turnover(values: list[float | str | None]) -> float:
    """The share of a stretch of values that no earlier stretch had."""
    first_seen = dict(zip(reversed(values), range(len(values) - 1, -1, -1), strict=True))
    firsts = np.array([first_seen[value] for value in values])
    # Session keys repeat for a while and never return. The median overlooks a one-off change.
    spans = [span for span in np.array_split(np.arange(len(values)), 8)[3:] if len(span)]
    return float(np.median([np.mean(firsts[span] >= span[0]) for span in spans])) if spans else 0


def unseen_share(counts: Collection[int]) -> float:
    """As ``novelty``, for values in no order: Good-Turing, less one stray."""
    return (sum(count == 1 for count in counts) - 1) / max(sum(counts), 1)


def _fault_of_numbers(name: str, numbers: Floats) -> str | None:
    if len(numbers) == 0:
        return "never finite"
    ranks = np.empty(len(numbers))
    ranks[np.argsort(numbers, kind="stable")] = np.arange(len(numbers))
    distinct = len(np.unique(numbers))
    # Events from several partitions arrive only roughly in order.
    order = np.corrcoef(ranks, np.arange(len(numbers)))[0, 1] if distinct > 1 else 0
    rising = order > 0.9
    low, high = np.quantile(numbers, [0.05, 0.95], method="nearest")
    like_epoch = any(_EPOCH_S[0] * unit <= low and high <= _EPOCH_S[1] * unit for unit in (1, 1e3, 1e6, 1e9))
    if like_epoch and (rising or _TIME_NAME.search(name) or low > 1e17):  # nothing else is so large
        return "a timestamp"
    if not rising or distinct < 20:
        return None
    # A sensor may climb for a while too, but not in whole steps or without ever falling.
    whole, mostly_new = np.all(numbers == np.round(numbers)), distinct >= len(numbers) / 2
    if mostly_new and np.mean(np.diff(numbers) >= 0) > 0.99:
        return "a counter"
    # Several sources that each keep their own count repeat its values.
    steady = order > 0.99 and (mostly_new or distinct >= 500)
    return "a counter" if whole and (steady or distinct >= 0.9 * len(numbers)) else None


def _fault_of_texts(values: list[float | str | None]) -> str | None:
    distinct = set(values)
    if 2 * sum(bool(_TIME_TEXT.search(str(value))) for value in distinct) > len(distinct):
        return "a timestamp"
    if len(distinct) > min(20, len(values) / 2) and novelty(values) > 0.2:
        return "an identifier or free text"
    if len(distinct) > MAX_CATEGORIES:
        return f"over {MAX_CATEGORIES} different values"
    return None
