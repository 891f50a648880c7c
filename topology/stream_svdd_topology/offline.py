"""Training, scoring and backtesting on files."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from stream_svdd import model_file
from stream_svdd.arrays import Floats
from stream_svdd.batch import FileBatch
from stream_svdd.detector import Scored
from stream_svdd.entities.stage import Stage
from stream_svdd.entities.temporal import unlearnable
from stream_svdd.errors import UserError
from stream_svdd.evaluation import evaluate, read_labels
from stream_svdd.features.cells import Cells
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.features.table import Table
from stream_svdd.files import read_tables, write_tables
from stream_svdd.learning.local import LocalLoop
from stream_svdd.pipeline import Pipeline
from stream_svdd.training import train
from stream_svdd_topology import wiring
from stream_svdd_topology.cli.display import progress
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

Facts = dict[str, object]
_MOST_TRAINING_ROWS = 200_000
_MOST_TRAINING_CELLS = 20_000_000


def train_file(settings: Settings, data: Path, target: Path, *, all_normal: bool) -> Facts:
    training = replace(wiring.training(settings), all_normal=all_normal)
    _refuse_overwrite(target, data)
    if not target.parent.is_dir():
        raise UserError(f"there is no folder {str(target.parent)!r} to write the model in")
    roles, stage = training.roles, Stage(training.roles, settings.hold_events)
    ends_ms: list[Floats] = []

    def features() -> Iterator[Table]:
        for table in _read(data, settings, roles):
            batch = FileBatch(table, roles, 0)
            ends_ms.append(batch.times_ms(np.linspace(0, table.rows - 1, 100, dtype=np.int64)))
            yield roles.features(table).beside(stage.derive(batch))

    with progress("reading") as update:
        table, rows = _even_sample(features(), np.random.default_rng(settings.seed))
        update(f"fitting on {table.rows:,} of {rows:,} rows")
        detector = train(table.without(unlearnable(np.concatenate(ends_ms))), training)
    model_file.save(detector, target)
    return {"rows": rows, **detector.summary()}


def score_file(settings: Settings, model: Path, data: Path, target: Path | None) -> Facts:
    detector = wiring.at_set_rate(model_file.load(model), settings)
    _refuse_overwrite(target, data, model)
    pipeline = Pipeline(wiring.roles(settings), wiring.rules(settings), settings.hold_events)
    pipeline.adopt(detector)
    needed = list(detector.encoder.columns_of)

    def verdicts() -> Iterator[Scored]:
        for index, table in enumerate(_read(data, settings, pipeline.roles, needed)):
            if index == 0:
                _check_fields(needed, table)
            if scored := pipeline.run(FileBatch(table, pipeline.roles, 0)):
                yield scored

    return _record(verdicts(), pipeline, target)


def backtest_file(settings: Settings, data: Path, target: Path | None) -> Facts:
    start = wiring.starting_model(settings)
    loop = LocalLoop(wiring.policy(settings), wiring.training(settings), wiring.rules(settings), start)
    _refuse_overwrite(target, data)

    def verdicts() -> Iterator[Scored]:
        for table in _read(data, settings, loop.pipeline.roles):
            yield from loop.feed(table)
        yield from loop.finish()

    return _record(verdicts(), loop.pipeline, target) | {
        "models": loop.published,
        "models_refused": loop.learner.memory.refusals,
        "incidents": sum(incident.state == "open" for incident in loop.incidents),
        "accepted_as_normal": sum(incident.state == "accepted" for incident in loop.incidents),
        "holding": loop.learner.memory.holding,
    }


def _read(data: Path, settings: Settings, roles: Roles, needed: list[str] | None = None) -> Iterator[Table]:
    if roles.entity == KEY:
        raise UserError(f"a file has no Kafka keys, so --entity must name a field, not {KEY}")
    wiring.rules(settings).check(has_entities=bool(roles.entity), has_times=bool(roles.time))
    names = [*roles.names, *wiring.rules(settings).fields]
    for index, table in enumerate(read_tables(data, needed and [*needed, *names])):
        if index == 0:
            if not needed or set(names) - table.columns.keys():
                (next(read_tables(data)) if needed and data.is_file() else table).require(names)
            if roles.time and np.isnan(roles.times_ms(table)).mean() > 0.5:
                example = table.column(roles.time)[0]
                raise UserError(
                    f"--time {roles.time!r} holds {example!r}, which is not ISO 8601 or an epoch time"
                )
        yield table


def _check_fields(needed: list[str], table: Table) -> None:
    """Missing fields are filled in, so the wrong file would pass as perfectly normal."""
    absent = [name for name in needed if name not in table.columns]
    if len(absent) == len(needed):
        raise UserError(f"the file has none of the model's fields, such as {absent[0]!r}")
    if absent:
        log.warning(
            "the first rows lack some of the model's fields, which count as missing", extra={"fields": absent}
        )


def _refuse_overwrite(target: Path | None, *sources: Path) -> None:
    if target and target.exists() and any(source.exists() and target.samefile(source) for source in sources):
        raise UserError(f"-o {target} is also an input, which would be lost")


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


def _record(verdicts: Iterable[Scored], pipeline: Pipeline, target: Path | None) -> Facts:
    roles = pipeline.roles
    rows = outliers = 0
    scores, labels = [], []
    with write_tables(target) if target else nullcontext() as write, progress("reading") as update:
        for piece in verdicts:
            if write:
                write(_columns(piece))
            if roles.label:
                scores.append(piece.scores)
                labels.append(read_labels(roles.label, piece.table.column(roles.label)))
            rows, outliers = rows + len(piece.scores), outliers + int((piece.scores > 1).sum())
            update(f"{rows:,} rows, {outliers:,} outliers, model {piece.detector.version}")
    facts: Facts = {"rows": rows, "outliers": outliers, "suppressed_by_rules": pipeline.suppressed.total()}
    return facts | asdict(evaluate(np.concatenate(scores), np.concatenate(labels))) if labels else facts


def _columns(scored: Scored) -> dict[str, Cells]:
    return {
        "score": scored.scores,
        "p_value": scored.p_values(),
        "outlier": scored.outliers,
        "model_version": np.full(len(scored.scores), scored.detector.version),
    }
