"""``train``: fit one model on a file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from stream_svdd import model_file
from stream_svdd.arrays import Floats
from stream_svdd.batch import FileBatch
from stream_svdd.detector import Detector
from stream_svdd.entities.temporal import unlearnable
from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.pipeline import Pipeline
from stream_svdd.training import Training, train
from stream_svdd_topology import wiring
from stream_svdd_topology.display import progress
from stream_svdd_topology.offline.inputs import read, refuse_overwrite
from stream_svdd_topology.settings import Settings

_MOST_TRAINING_ROWS = 200_000
_MOST_TRAINING_CELLS = 20_000_000


def train_file(settings: Settings, data: str, target: Path, *, all_normal: bool) -> dict[str, object]:
    if settings.spark and settings.model != "helt":
        raise UserError(f"--spark is for --model helt, and the model is {settings.model}")
    # HELT-SVDD is a way to fit ELT-SVDD.
    training = wiring.training(replace(settings, model="elt") if settings.spark else settings)
    training = replace(training, all_normal=all_normal)
    refuse_overwrite("-o", target, Path(data))
    if not target.parent.is_dir():
        raise UserError(f"there is no folder {str(target.parent)!r} to write the model in")
    with progress("starting") as update:
        if settings.spark:
            detector, rows = _on_spark(settings, settings.spark, data, training, update)
        else:
            detector, rows = _here(settings, Path(data), training, update)
    model_file.save(detector, target)
    return {"rows": rows, **detector.summary()}


def _on_spark(
    settings: Settings, url: str, data: str, training: Training, update: Callable[[str], None]
) -> tuple[Detector, int]:
    from stream_svdd.spark import session
    from stream_svdd.spark.training import train

    with session.read_parquet(url, data) as frame:
        return train(frame, training, settings.hold_events, update)


def _here(
    settings: Settings, data: Path, training: Training, update: Callable[[str], None]
) -> tuple[Detector, int]:
    pipeline = Pipeline(training.roles, wiring.rules(settings), settings.hold_events)
    ends_ms: list[Floats] = []

    def features() -> Iterator[Table]:
        for table in read(data, settings, pipeline.roles):
            batch = FileBatch(table, pipeline.roles, 0)
            ends_ms.append(batch.times_ms(np.linspace(0, table.rows - 1, 100, dtype=np.int64)))
            yield pipeline.features(batch)

    table, rows = _even_sample(features(), np.random.default_rng(settings.seed))
    update(f"fitting on {table.rows:,} of {rows:,} rows")
    return train(table.without(unlearnable(np.concatenate(ends_ms))), training), rows


def _even_sample(tables: Iterable[Table], rng: np.random.Generator) -> tuple[Table, int]:
    """Keep a uniform sample, in order and in bounded memory. Also return how many rows there were."""
    kept: list[Table] = []
    share, rows = 1.0, 0
    for table in tables:
        rows += table.rows
        kept.append(table.take(rng.random(table.rows) < share).compact())
        most = min(_MOST_TRAINING_ROWS, _MOST_TRAINING_CELLS // max(len(table.columns), 1))
        if sum(piece.rows for piece in kept) > most:
            kept, share = [piece.take(rng.random(piece.rows) < 0.5) for piece in kept], share / 2
    return Table.concat(kept), rows
