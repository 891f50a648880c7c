"""The fence: which rows may be learned, judged without labels and without any earlier model.

A model that learned only what its predecessor accepted would clip the tail a little more each round.
One that learned everything would learn the outliers. So each fit looks at its rows afresh, and leaves
out only those that lie far from every large group of them.
"""

import math

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask

_CROWD = 0.12  # a group this large always has a dense core, so it is normal; 7% never has
_CORE = 0.85
_NEIGHBOURS = 0.03
_REFERENCE_ROWS = 600
_TRIAL_ROWS = 3000
_LEAST_ROWS = 50
_TAIL_STEP = 1.3
_LOPSIDED = 6  # a log-normal field is this lopsided at σ = 1.4
_LONGEST_TAIL = 300


def screen(numbers: Floats, categories: list[Ints], rng: np.random.Generator) -> Mask:
    """Mark the rows that are not gross outliers. ``categories`` holds the codes of each such field."""
    admitted = _admit(numbers, rng)
    for codes in categories:
        # A small group with a category of its own, such as a quiet region, is a kind of normal.
        for code in np.unique(codes[~admitted & (codes >= 0)]):
            group = codes == code
            if group.mean() >= 0.01 and group.sum() >= 10 and admitted[group].mean() < 0.5:
                admitted[group] |= _admit(numbers[group], rng)
    return admitted


def _admit(numbers: Floats, rng: np.random.Generator) -> Mask:
    finite: Mask = np.isinf(numbers).sum(axis=1) == 0
    trial = numbers[rng.permutation(len(numbers))[:_TRIAL_ROWS]]
    measured = [len(np.unique(column[np.isfinite(column)])) > 2 for column in trial.T]  # not flags
    if len(numbers) < _LEAST_ROWS or not any(measured):
        return finite
    centre = np.nanmedian(np.where(np.isinf(trial), np.nan, trial)[:, measured], axis=0)
    numbers, trial = (
        np.nan_to_num(np.clip(x[:, measured], -1e100, 1e100) - centre) for x in (numbers, trial)
    )

    least, low, high, most = np.quantile(trial, [0.001, 0.1, 0.9, 0.999], axis=0, method="nearest")
    # A field that seldom leaves one value, or whose middle is very lopsided, has no bulk to measure by.
    # Its unit comes from its own tail, so only its rarest or wildest values can count as far.
    has_bulk = np.maximum(high, -low) < _LOPSIDED * np.minimum(high, -low)
    fallback = np.minimum((most - least) / 1.5, np.where(high > low, _LONGEST_TAIL * (high - low), np.inf))
    fallback[fallback == 0] = np.inf
    first = np.arcsinh(trial / np.where(has_bulk, 1.5 * (high - low), fallback))
    reach = _reach(first, first, _CROWD)
    kept = reach <= np.quantile(reach, _CORE)
    for _ in range(3):
        spread = trial[kept].std(axis=0)
        spread = np.where(has_bulk & (spread > 0), spread, fallback)
        reference = trial[kept] / spread
        reach = _reach(trial / spread, reference, _NEIGHBOURS)
        middle, edge = np.quantile(reach[kept], [0.5, 0.98])
        fence = max(edge + 2 * (edge - middle), 2.0)
        kept = reach <= fence
    reach = _reach(numbers / spread, reference, _NEIGHBOURS)
    admitted: Mask = finite & (reach <= _follow_tail(reach, fence))
    return admitted


def _reach(rows: Floats, reference: Floats, share: float) -> Floats:
    """How far each row must reach to take in a share of the reference."""
    others = np.clip(reference[:_REFERENCE_ROWS], -1e6, 1e6).astype(np.float32)
    norms, rank = (others**2).sum(axis=1), int(np.ceil(share * len(others)))
    squares = []
    for start in range(0, len(rows), 512):
        block = np.clip(rows[start : start + 512], -1e6, 1e6).astype(np.float32)
        gaps = block @ (-2 * others.T)
        gaps += norms
        gaps.partition(rank, axis=1)
        squares.append(gaps[:, rank] + (block**2).sum(axis=1))
    reach: Floats = np.sqrt(np.maximum(np.concatenate(squares), 0), dtype=np.float64)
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
