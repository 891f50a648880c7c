"""Times as users write them, and as we do: milliseconds since 1970, UTC."""

import math
from datetime import UTC, datetime

import numpy as np

from stream_svdd.arrays import Floats, Mask
from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells, meaning, objects

_FIRST_MS, _LAST_MS = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999


def read_times(cells: Cells) -> Floats:
    """Read ISO 8601 text, or an epoch time in any usual unit. What is neither becomes NaN.

    >>> read_times(np.array(["2027-01-02T09:00:00Z", 1798880400, 1798880400000, "soon"], dtype=object))
    array([1.7988804e+12, 1.7988804e+12, 1.7988804e+12,           nan])
    """
    try:
        epochs = np.asarray(cells, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        epochs = np.fromiter(map(_epoch, cells), np.float64, len(cells))
    # The units are a thousand times apart, and dates from 1973 to 5138 tell them apart.
    per_second = np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], np.abs(epochs))]
    times: Floats = np.round(epochs * (1000 / per_second))
    return np.where(_in_calendar(times), times, np.nan)


def read_time(text: str) -> float:
    """One that a user typed."""
    if math.isnan(time_ms := read_times(objects([text])).item()):
        raise UserError(f"{text!r} is not a time such as 2027-01-02T09:00:00Z")
    return time_ms


def iso_time(time_ms: float) -> str | None:
    return iso(np.array([time_ms]))[0]


def iso(times_ms: Floats) -> list[str | None]:
    """
    >>> iso(np.array([1798880400120, np.nan]))
    ['2027-01-02T09:00:00.120Z', None]
    """
    known = _in_calendar(times_ms)
    texts = np.datetime_as_string(np.where(known, times_ms, 0).astype("datetime64[ms]"), timezone="UTC")
    spelled: list[str | None] = (
        texts.tolist() if known.all() else np.where(known, texts, np.array(None)).tolist()
    )
    return spelled


def _in_calendar(times_ms: Floats) -> Mask:
    return (times_ms >= _FIRST_MS) & (times_ms <= _LAST_MS)


def _epoch(cell: object) -> float:
    try:
        moment = datetime.fromisoformat(cell)  # type: ignore[arg-type]
    except (ValueError, TypeError):
        number = meaning(cell)
        return number if isinstance(number, float) else math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
