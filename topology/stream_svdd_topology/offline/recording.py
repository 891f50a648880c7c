"""Verdicts on a file: written out, counted, and set against its labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

from stream_svdd.detector import Scored
from stream_svdd.evaluation import Evaluator
from stream_svdd.files import write_tables
from stream_svdd.files.writing import Append
from stream_svdd.pipeline import Pipeline
from stream_svdd.verdicts import Verdicts
from stream_svdd_topology.display import progress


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
