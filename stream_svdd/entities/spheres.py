"""A normal for each entity: one sphere, as in LT-SVDD, under that entity's own scale for each field.

A sphere is a centre and a spread for each number. All are fitted together, a block of each entity's events
at a time, by moments that are clipped near the last fit. How far out is too far is the same question for
every entity, so the shared, calibrated model answers it (``Detector.by_entity``).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Floats, Ints
from stream_svdd.entities.store import Groups, Store

FIRST_BLOCK = 16
"""Events until an entity has a normal of its own. Until then the shared model judges it."""
_LAST_BLOCK = 128
_GROWTH = 4
"""A block is this many times shorter than the past. In a longer one, a drift would pass for an episode."""
_MEMORY = 1024  # events
_CLIP = 4.0  # spreads
_STRANGE = 6.0
_CENTRE, _VARIANCE, _COUNT, _SUM, _SQUARES = range(5)  # the last three are of the block, about the centre
_LEARNED, _IN_BLOCK, _STRANGE_IN_BLOCK, _HELD = range(4)


def blanks(width: int, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Each ``prefix`` names a set of spheres in the store."""
    moments = np.zeros((5, width))
    moments[[_CENTRE, _VARIANCE]] = np.nan
    return {prefix + "moments": moments, prefix + "tallies": np.zeros(4, np.int64)}


def derive(
    store: Store, groups: Groups, numbers: Floats, hold_events: int, prefix: str = ""
) -> tuple[Floats, Floats]:
    """Give sorted rows their entity's centre and spread from before they came, and learn from them."""
    centres, spreads = np.empty((2, *numbers.shape))
    all_moments, all_tallies = store[prefix + "moments"], store[prefix + "tallies"]
    slots, left = groups.slots, groups.sizes
    starts = left.cumsum() - left
    while len(slots):  # once for each block that the busiest entity finishes
        moments, tallies = all_moments[slots], all_tallies[slots]
        block = np.clip(tallies[:, _LEARNED] // _GROWTH, FIRST_BLOCK, _LAST_BLOCK)
        room = np.maximum(block - tallies[:, _IN_BLOCK], 1)  # a restored block may be over-full
        sizes = np.minimum(left, room)
        firsts = sizes.cumsum() - sizes
        rows = np.arange(sizes.sum()) + np.repeat(starts - firsts, sizes)
        spread = np.repeat(_spread(moments, tallies), sizes, axis=0)
        centres[rows], spreads[rows] = np.repeat(moments[:, _CENTRE], sizes, axis=0), spread
        _gather(moments, tallies, numbers[rows], spread, sizes)
        if (full := sizes == room).any():
            moments[full], tallies[full] = _refit(moments[full], tallies[full], hold_events)
        all_moments[slots], all_tallies[slots] = moments, tallies
        more = left > sizes
        slots, starts, left = slots[more], (starts + sizes)[more], (left - sizes)[more]
    centres[np.isnan(spreads)] = np.nan
    return centres, spreads


def _spread(moments: Floats, tallies: Ints) -> Floats:
    learned = np.maximum(tallies[:, _LEARNED, None], FIRST_BLOCK)
    # Few events understate the tail, by about as much as Student's t exceeds the normal at small rates.
    spread: Floats = np.sqrt(moments[:, _VARIANCE]) * (1 + 4.5 / (learned - 3))
    if (flat := spread == 0).any():  # the longer a field has not moved, the more a move means
        unit = (
            0.1 * np.maximum(np.abs(moments[:, _CENTRE]), 1) * np.sqrt(_MEMORY / np.minimum(learned, _MEMORY))
        )
        spread[flat] = unit[flat]
    return spread


def _gather(moments: Floats, tallies: Ints, numbers: Floats, spread: Floats, sizes: Ints) -> None:
    """Add rows to their entities' unfinished blocks."""

    def total(values: NDArray[Any], how: np.ufunc = np.add) -> NDArray[Any]:
        return values if len(values) == len(sizes) else how.reduceat(values, sizes.cumsum() - sizes)

    numbers = np.clip(numbers, -1e100, 1e100)
    if (unset := np.isnan(moments[:, _CENTRE])).any():  # any value of the entity's will do to measure from
        moments[:, _CENTRE][unset] = total(numbers, np.fmin)[unset]
    gaps = numbers - np.repeat(moments[:, _CENTRE], sizes, axis=0)
    known = ~np.isnan(gaps)
    tallies[:, _STRANGE_IN_BLOCK] += total(np.minimum((np.abs(gaps) > _STRANGE * spread).sum(axis=1), 1))
    tallies[:, _IN_BLOCK] += sizes
    gaps = np.where(known, np.fmax(np.fmin(gaps, _CLIP * spread), -_CLIP * spread), 0)
    moments[:, _COUNT] += total(known.astype(np.float64))
    moments[:, _SUM] += total(gaps)
    moments[:, _SQUARES] += total(gaps * gaps)


def _refit(moments: Floats, tallies: Ints, hold_events: int) -> tuple[Floats, Ints]:
    """Fold each finished block into its sphere, unless it was an episode of outliers."""
    centre, variance, count, sums, squares = moments.transpose(1, 0, 2)
    learned, in_block, strange, held = tallies.T
    episode = 4 * strange > in_block
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = sums / count
        own = np.maximum(squares - sums * shift, 0) / (count - 1)
        # The first block has no sphere to clip by, so a far tighter second one replaces it.
        tighter = (learned[:, None] <= 4 * FIRST_BLOCK) & (variance > 25 * own)
        misled = tighter & (own > 1e-12 * shift**2)  # less is only rounding, and no spread
        past = np.where(np.isnan(variance) | misled, 0, np.minimum(learned, _MEMORY)[:, None])
        share = count / (count + past)
        merged = share * own + np.where(past > 0, (1 - share) * (variance + share * shift**2), 0)
    usable = (count >= 4) & ~episode[:, None]
    centre[usable], variance[usable] = (centre + np.where(tighter, 1, share) * shift)[usable], merged[usable]
    held[:] = np.where(episode, held + in_block, 0)
    learned += np.where(episode, 0, in_block)
    moments[:, _COUNT:], tallies[:, _IN_BLOCK:_HELD] = 0, 0
    # A change that has lasted as long as all that came before it is the entity's new normal.
    moved = held >= np.minimum(np.maximum(learned, 2 * FIRST_BLOCK), hold_events)
    moments[moved], tallies[moved] = blanks(moments.shape[2])["moments"], 0
    return moments, tallies
