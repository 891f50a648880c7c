"""How each number moves: features from an entity's own recent past.

All of them are medians over a finite past, so a wild value leaves no trace in the rows after it, and a
row's features do not depend on where batches begin.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.entities.store import Groups, Store
from stream_svdd.features.derived import CALENDAR, DAY, WEEK

_BLOCK = 8  # events averaged at a time
_BLOCKS = 7  # the moving level is the median of this many averages
_TIMES = 5
_SILENCE = 8  # times as long as those last events took together
_DAY_MS = 86_400_000


def blanks(width: int) -> dict[str, NDArray[Any]]:
    return {
        "values": np.full((_BLOCK, width), np.nan),
        "averages": np.full((_BLOCKS, width), np.nan),
        "in_order": np.array(0),
        "resumed_at": np.array(0.0),
        "times_ms": np.full(_TIMES, -np.inf),
        "latest_ms": np.array(-np.inf),
    }


STATE = tuple(blanks(0))


def derive(store: Store, groups: Groups, numbers: Floats, times_ms: Floats) -> tuple[Floats, Mask]:
    """Map sorted rows to the columns of ``derived.TEMPORAL``. They are NaN for late rows and new entities.

    Also say which rows came on a beat.
    """
    timely, orderly, after_silence, steady = _read_clock(store, groups, times_ms)
    sizes = np.bincount(groups.of_rows[timely], minlength=len(groups.sizes))
    groups, values = Groups(groups.order[timely], groups.slots, sizes), numbers[timely]
    before = np.repeat(store["in_order"][groups.slots], sizes) + groups.ranks
    store["in_order"][groups.slots] += sizes
    # Across a silence any move is to be expected, so what came before one no longer counts.
    unbroken = before - _running_max(
        store["resumed_at"], groups, np.where(after_silence[timely], before, 0.0)
    )

    line, at = _extend(store["values"], groups.slots, sizes, np.where(np.abs(values) < 1e300, values, np.nan))
    change = values - _middle(line[at - 1], line[at - 2], line[at - 3])
    change[(unbroken < 3) | ~orderly[timely]] = np.nan

    closes = (before + 1) % _BLOCK == 0
    blocks = line[at[closes] - np.arange(_BLOCK)[:, None]]
    known = ~np.isnan(blocks)
    with np.errstate(invalid="ignore"):
        averages = np.where(known, blocks, 0).sum(axis=0) / known.sum(axis=0)
    closed = np.bincount(groups.of_rows[closes], minlength=len(sizes))
    line, _ = _extend(store["averages"], groups.slots, closed, averages)
    # Where the last average before each row lies. Rows that share one share their medians too.
    lasts, shared = np.unique(
        (groups.of_rows + 1) * _BLOCKS - 1 + closes.cumsum() - closes, return_inverse=True
    )
    level = _median(line[lasts - np.arange(_BLOCKS)[:, None]])[shared]
    level[unbroken < _BLOCK * _BLOCKS] = np.nan
    recent = _middle(line[lasts], line[lasts - 1], line[lasts - 2])[shared]
    # Once a value is back at its level, its smoothed form must not linger where an episode was.
    recent = np.clip(recent, np.minimum(values, level), np.maximum(values, level))

    columns = np.full((3, *numbers.shape), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        columns[:, timely] = change, values - level, recent
    return columns, steady


def calendar(times_ms: Floats) -> dict[str, Floats]:
    """The time of day and of week, each as a point on a circle."""
    day, week = (2 * np.pi * (times_ms % period / period) for period in (_DAY_MS, 7 * _DAY_MS))
    return dict(zip(CALENDAR, (np.sin(day), np.cos(day), np.sin(week), np.cos(week)), strict=True))


def unlearnable(times_ms: Floats) -> list[str]:
    """The calendar columns whose cycle these times have not been through often enough."""
    known = times_ms[~np.isnan(times_ms)]
    days = float(np.ptp(np.quantile(known, [0.01, 0.99]))) / _DAY_MS if len(known) else 0
    return [*(DAY if days < 3 else ()), *(WEEK if days < 21 else ())]


def _read_clock(store: Store, groups: Groups, times_ms: Floats) -> tuple[Mask, Mask, Mask, Mask]:
    """Which rows are not late, end a run that is in strict order, follow a silence, and end a steady run."""
    line, at = _extend(store["times_ms"], groups.slots, groups.sizes, np.nan_to_num(times_ms, nan=-np.inf))
    last = line[at - np.arange(_TIMES, -1, -1)[:, None]]
    oldest, newest = last[:-1].min(axis=0), last[:-1].max(axis=0)
    # An entity has moved on once all of its last times have, so a wrong one cannot make the rest late.
    late = times_ms < _running_max(store["latest_ms"], groups, oldest)
    with np.errstate(invalid="ignore"):
        silence = (newest > oldest) & (times_ms - newest > _SILENCE * (newest - oldest))
        gaps = np.diff(last, axis=0)
        shortest = gaps.min(axis=0)
        steady = (shortest > 0) & (gaps.max(axis=0) <= 2 * shortest)  # a beat may be skipped
    return ~late, (last[1:] < last[:-1]).sum(axis=0) == 0, silence, steady


def _running_max(state: Floats, groups: Groups, values: Floats) -> Floats:
    # Complex numbers sort by their real part first, which restarts the maximum for each entity.
    keyed = groups.of_rows.astype(np.complex128)
    keyed.imag = np.maximum(values, np.repeat(state[groups.slots], groups.sizes))
    running: Floats = np.maximum.accumulate(keyed).imag
    present = groups.sizes > 0
    state[groups.slots[present]] = running[groups.sizes.cumsum()[present] - 1]
    return running


def _extend(history: Floats, slots: Ints, sizes: Ints, values: Floats) -> tuple[Floats, Ints]:
    """Lay each entity's history and new values end to end, and keep the tail as its history.

    Also return where the new values lie in that line.
    """
    depth = history.shape[1]
    line = np.empty((len(slots) * depth + len(values), *history.shape[2:]))
    ends = (sizes + depth).cumsum()
    at = np.arange(len(values)) + np.repeat(np.arange(1, len(slots) + 1) * depth, sizes)
    line[(ends - sizes)[:, None] - np.arange(depth, 0, -1)], line[at] = history[slots], values
    history[slots] = line[ends[:, None] - np.arange(depth, 0, -1)]
    return line, at


def _middle(a: Floats, b: Floats, c: Floats) -> Floats:
    middle: Floats = np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))
    return middle


def _median(stack: Floats) -> Floats:
    """Along the first axis, passing over NaN; ``np.nanmedian`` is many times slower."""
    middle = (np.count_nonzero(~np.isnan(stack), axis=0) - 1) // 2
    median: Floats = np.take_along_axis(np.sort(stack, axis=0), middle[None], axis=0)[0]
    return median
