"""The fence: which rows may be learned, judged without labels and without any earlier model.

A model that learned only what its predecessor accepted would clip the tail a little more each round.
One that learned everything would learn the outliers. So each fit looks at its rows afresh, and leaves
out only those that lie far from every large group of them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask, Points, blockwise

_CROWD = 0.12  # a group this large always has a dense core, so it is normal; 7% never has
_CORE = 0.85
_NEIGHBOURS = 0.03
_REFERENCE_ROWS = 600
_TRIAL_ROWS = 3000
_LEAST_ROWS = 50
_TAIL_STEP = 1.3
_LOPSIDED = 6  # a log-normal field is this lopsided at σ = 1.4
_LONGEST_TAIL = 300
_LEAST_OWN_BULK = 1.0  # spreads; a narrower one is a single value, seen from centres that differ a little


@dataclass(frozen=True)
class Fence:
    """Admits a row that has a share of the reference within ``limit`` of it."""

    measured: list[int]
    centre: Floats
    spread: Floats
    reference: Floats
    limit: float

    @classmethod
    def fit(cls, numbers: Floats, rng: np.random.Generator, least_bulk: float) -> Self | None:
        """``None`` if the rows are too few, or have nothing to measure."""
        trial = numbers[rng.permutation(len(numbers))[:_TRIAL_ROWS]]
        values = [len(np.unique(column[np.isfinite(column)])) for column in trial.T]
        measured = [index for index, count in enumerate(values) if count > 2]  # not flags
        if len(numbers) < _LEAST_ROWS or not measured:
            return None
        centre = np.nanmedian(np.where(np.isinf(trial), np.nan, trial)[:, measured], axis=0)
        numbers, trial = (_centred(rows[:, measured], centre) for rows in (numbers, trial))

        least, low, high, most = np.quantile(trial, [0.001, 0.1, 0.9, 0.999], axis=0, method="nearest")
        # A field that seldom leaves one value, or whose middle is very lopsided, has no bulk to measure by.
        # Its unit comes from its own tail, so only its rarest or wildest values can count as far.
        has_bulk = (np.maximum(high, -low) < _LOPSIDED * np.minimum(high, -low)) & (high - low > least_bulk)
        widest = np.where(high - low > least_bulk, _LONGEST_TAIL * (high - low), np.inf)
        fallback = np.minimum((most - least) / 1.5, widest)
        fallback[fallback == 0] = np.inf
        first = np.arcsinh(trial / np.where(has_bulk, 1.5 * (high - low), fallback))
        reach = _reach(first, first, _CROWD)
        kept = reach <= np.quantile(reach, _CORE)
        for _ in range(3):
            spread = trial[kept].std(axis=0)
            spread = np.where(has_bulk & (spread > 0), spread, fallback)
            reference = trial[kept][:_REFERENCE_ROWS] / spread
            reach = _reach(trial / spread, reference, _NEIGHBOURS)
            middle, edge = np.quantile(reach[kept], [0.5, 0.98])
            limit = max(edge + 2 * (edge - middle), 2.0)
            kept = reach <= limit
        limit = _follow_tail(_reach(numbers / spread, reference, _NEIGHBOURS), limit)
        return cls(measured, centre, spread, reference, limit)

    def admits(self, numbers: Floats) -> Mask:
        rows = _centred(numbers[:, self.measured], self.centre) / self.spread
        # A row's reach is at most its distance from the centre plus the centre's own, which settles most.
        own = _reach(np.zeros((1, rows.shape[1])), self.reference, _NEIGHBOURS)
        admitted: Mask = np.linalg.norm(rows, axis=1) + own <= self.limit
        admitted[~admitted] = _reach(rows[~admitted], self.reference, _NEIGHBOURS) <= self.limit
        return admitted


@dataclass(frozen=True)
class Screen:
    """Tells gross outliers from the rest. ``categories`` holds the codes of each such field."""

    whole: Fence | None
    groups: dict[tuple[int, int], Fence | None]
    """By field and code. A small group with a category of its own, such as a quiet region, is normal."""

    @classmethod
    def fit(
        cls, numbers: Floats, categories: list[Ints], rng: np.random.Generator, *, by_entity: bool = False
    ) -> Self:
        """``by_entity`` says that the numbers are in their entities' spreads."""
        least_bulk = _LEAST_OWN_BULK if by_entity else 0
        screen = cls(Fence.fit(numbers, rng, least_bulk), {})
        admitted = screen.admits(numbers, categories)
        for field, codes in enumerate(categories):
            for code in np.unique(codes[~admitted & (codes >= 0)]).tolist():
                group = codes == code
                if group.mean() >= 0.01 and group.sum() >= 10 and admitted[group].mean() < 0.5:
                    screen.groups[field, code] = Fence.fit(numbers[group], rng, least_bulk)
                    admitted[group] |= _admits(screen.groups[field, code], numbers[group])
        return screen

    def admits(self, numbers: Floats, categories: list[Ints]) -> Mask:
        admitted = _admits(self.whole, numbers)
        for (field, code), fence in self.groups.items():
            group = categories[field] == code
            admitted[group] |= _admits(fence, numbers[group])
        return admitted


def _admits(fence: Fence | None, numbers: Floats) -> Mask:
    finite: Mask = np.isinf(numbers).sum(axis=1) == 0
    return finite & fence.admits(numbers) if fence else finite


def _centred(numbers: Floats, centre: Floats) -> Floats:
    return np.nan_to_num(np.clip(numbers, -1e100, 1e100) - centre)


def _reach(rows: Floats, reference: Floats, share: float) -> Floats:
    """How far each row must reach to take in a share of the reference."""
    others = np.clip(reference[:_REFERENCE_ROWS], -1e6, 1e6).astype(np.float32)
    norms, rank = (others**2).sum(axis=1), int(np.ceil(share * len(others)))

    def squares(block: Points) -> Points:
        gaps = block @ (-2 * others.T)
        gaps += norms
        gaps.partition(rank, axis=1)
        return np.asarray(gaps[:, rank] + (block**2).sum(axis=1))

    found = blockwise(squares, np.clip(rows, -1e6, 1e6).astype(np.float32), 512)
    reach: Floats = np.sqrt(np.maximum(found, 0), dtype=np.float64)
    return reach


def _follow_tail(reach: Floats, fence: float) -> float:
    """Move the fence out while rows keep thinning out. Outliers come after a gap, or as a new rise."""

    def rows_inside(limit: float) -> int:
        return int(np.count_nonzero((reach > limit / _TAIL_STEP) & (reach <= limit)))

    def with_chance(count: int) -> float:
        return count + 2 * math.sqrt(count)

    while 0 < rows_inside(fence * _TAIL_STEP) <= with_chance(rows_inside(fence)):
        fence *= _TAIL_STEP
    # The rows just inside a steep rise are the near edge of that crowd, and would teach the model all of it.
    crowded = rows_inside(fence * _TAIL_STEP) > 3 * with_chance(rows_inside(fence) + 1)
    return fence / _TAIL_STEP if crowded else fence
