"""The verdicts on a stretch of a file, as columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.detector import Scored
from stream_svdd.evaluation import read_labels
from stream_svdd.features.cells import Cells


@dataclass(frozen=True)
class Verdicts:
    """Consecutive rows. A backtest scores them in pieces too small to be worth handling one by one."""

    pieces: list[Scored]
    first: int
    """How many rows came before."""
    label: str | None

    @cached_property
    def scores(self) -> Floats:
        return np.concatenate([piece.scores for piece in self.pieces])

    @cached_property
    def p_values(self) -> Floats:
        return np.concatenate([piece.p_values() for piece in self.pieces])

    @cached_property
    def versions(self) -> Ints:
        sizes = [piece.table.rows for piece in self.pieces]
        return np.repeat([piece.detector.version for piece in self.pieces], sizes)

    @cached_property
    def labels(self) -> Mask | None:
        return read_labels(self.label, self.column(self.label)) if self.label else None

    def column(self, name: str) -> Cells:
        return np.concatenate([piece.table.column(name) for piece in self.pieces])
