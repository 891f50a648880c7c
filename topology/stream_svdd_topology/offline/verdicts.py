"""Verdicts on a file: written out, counted, and set against its labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.detector import Scored
from stream_svdd.evaluation import Evaluator, read_labels
from stream_svdd.features.cells import Cells
from stream_svdd.files import write_tables
from stream_svdd.files.writing import Append
from stream_svdd.pipeline import Pipeline
from stream_svdd_topology.cli.display import progress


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


class Record:
    def __init__(self, pipeline: Pipeline, write: Append | None, update: Callable[[str], None]) -> None:
        self.rows = self.outliers = 0
        self.evaluator = Evaluator() if pipeline.roles.label else None
        self._pipeline, self._write, self._update = pipeline, write, update

    def add(self, pieces: list[Scored]) -> Verdicts:
        verdicts = Verdicts(pieces, self.rows, self._pipeline.roles.label)
        scores = verdicts.scores
        if self._write:
            columns = {"score": scores, "p_value": verdicts.p_values, "outlier": scores > 1}
            self._write({**columns, "model_version": verdicts.versions})
        if self.evaluator and verdicts.labels is not None:
            self.evaluator.add(scores, verdicts.labels)
        self.rows, self.outliers = self.rows + len(scores), self.outliers + int((scores > 1).sum())
        self._update(f"{self.rows:,} rows, {self.outliers:,} outliers, model {pieces[-1].detector.version}")
        return verdicts

    def facts(self) -> dict[str, object]:
        return {
            "rows": self.rows,
            "outliers": self.outliers,
            "suppressed_by_rules": self._pipeline.suppressed.total(),
            **(asdict(self.evaluator.result()) if self.evaluator else {}),
        }


@contextmanager
def recording(pipeline: Pipeline, target: Path | None) -> Iterator[Record]:
    with write_tables(target) if target else nullcontext() as write, progress("reading") as update:
        yield Record(pipeline, write, update)
