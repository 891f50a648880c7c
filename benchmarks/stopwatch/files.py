"""The reader of docs/files.md, and the commands that need no Kafka."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.stopwatch import inputs
from benchmarks.stopwatch.inputs import USUAL
from benchmarks.stopwatch.peers import arrow_table
from benchmarks.stopwatch.timing import OURS, PEER, Row, cpu_s, run, wall_s
from stream_svdd import model_file
from stream_svdd.files import read_tables

File = Callable[[], Path]

_FORMATS = ("csv", "jsonl", "parquet")
_SMALL = 1000


def readers(folder: Path) -> Iterator[Row]:
    """pyarrow reads a whole file at once and takes its cells as they are."""
    sizes = [(shape, rows) for shape, (_, rows) in inputs.SHAPES.items() if shape != USUAL]
    for (shape, rows), extension in product([(USUAL, 200_000), (USUAL, 2_000_000), *sizes], _FORMATS):
        file, name = (
            partial(inputs.file, folder, shape, extension, rows),
            f"{extension}, {rows:,} rows; {shape}",
        )
        yield Row(name, "s", partial(_read, _drain, file), "pyarrow", partial(_read, arrow_table, file))
        if shape == USUAL:
            ours, theirs = partial(_peak, "ours", file), partial(_peak, "pyarrow", file)
            yield Row(f"peak memory, {name}", "MB", ours, "pyarrow", theirs)


def commands(folder: Path) -> Iterator[Row]:
    start = partial(wall_s, sys.executable, "-c", "")
    yield Row("--help", "s", partial(wall_s, *OURS, "--help"), "Python's start", start)
    for shape, rows in [(USUAL, _SMALL), *((shape, rows) for shape, (_, rows) in inputs.SHAPES.items())]:
        file, name = partial(inputs.file, folder, shape, "csv", rows), f"CSV, {rows:,} rows; {shape}"
        ours = partial(_on, file, *OURS, "train", "-o", folder / "trained.svdd")
        yield Row(f"train {name}", "s", ours, "pyarrow + IsolationForest", partial(_on, file, *PEER, "fit"))
        ours, theirs = partial(_score, folder, shape, file), partial(_on, file, *PEER, "score")
        yield Row(f"score {name}", "s", ours, "the same, fitting and scoring", theirs)
        rows = min(rows, 30_000 if shape == USUAL else 5000)
        file, name = partial(inputs.file, folder, shape, "csv", rows), f"CSV, {rows:,} rows; {shape}"
        ours = partial(_on, file, *OURS, "backtest", "-o", folder / "verdicts.csv")
        yield Row(
            f"backtest {name}", "s", ours, "pyarrow + HalfSpaceTrees", partial(_on, file, *PEER, "replay")
        )


def saved_model(folder: Path, shape: str) -> Path:
    model_file.save(inputs.detector(shape), path := folder / "first.svdd")
    return path


def _drain(path: Path) -> None:
    deque(read_tables(path), 0)


def _read(read: Callable[[Path], object], file: File) -> float:
    return cpu_s(partial(read, file()))


def _peak(reader: str, file: File) -> float:
    return float(run(*PEER, "peak", reader, file()))


def _on(file: File, *command: object) -> float:
    return wall_s(*command, file())


def _score(folder: Path, shape: str, file: File) -> float:
    return _on(file, *OURS, "score", "-o", folder / "verdicts.csv", saved_model(folder, shape))
