"""Training, scoring and backtesting on files."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import numpy as np

from stream_svdd import model_file
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.evaluation import evaluate, read_labels
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.features.table import Table
from stream_svdd.files import read_tables, write_tables
from stream_svdd.learning.local import LocalLoop
from stream_svdd.training import train
from stream_svdd.verdicts import Verdicts
from stream_svdd_topology import wiring
from stream_svdd_topology.cli.display import progress
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

Facts = dict[str, object]
_MOST_TRAINING_ROWS = 200_000
_MOST_TRAINING_CELLS = 20_000_000


def train_file(settings: Settings, data: Path, target: Path) -> Facts:
    training, roles = wiring.training(settings), wiring.roles(settings)
    _refuse_overwrite(target, data)
    if not target.parent.is_dir():
        raise UserError(f"there is no folder {str(target.parent)!r} to write the model in")
    with progress("reading") as update:
        table, rows = _even_sample(
            map(roles.features, _read(data, roles)), np.random.default_rng(settings.seed)
        )
        update(f"fitting on {table.rows:,} of {rows:,} rows")
        detector = train(table, training)
    model_file.save(detector, target)
    return {"rows": rows, **detector.summary()}


def score_file(settings: Settings, model: Path, data: Path, target: Path | None) -> Facts:
    detector, roles = wiring.at_set_rate(model_file.load(model), settings), wiring.roles(settings)
    _refuse_overwrite(target, data, model)

    def verdicts() -> Iterator[Verdicts]:
        for index, table in enumerate(_read(data, roles, detector.encoder.names)):
            if index == 0:
                _check_fields(detector, table)
            yield Verdicts(table, detector, detector.score(table).scores)

    return _record(verdicts(), roles, target)


def backtest_file(settings: Settings, data: Path, target: Path | None) -> Facts:
    roles = wiring.roles(settings)
    loop = LocalLoop(
        wiring.policy(settings), wiring.training(settings), roles, wiring.starting_model(settings)
    )
    _refuse_overwrite(target, data)

    def verdicts() -> Iterator[Verdicts]:
        for table in _read(data, roles):
            yield from loop.feed(table)
        yield from loop.finish()

    facts = _record(verdicts(), roles, target)
    memory = loop.learner.memory
    return facts | {
        "models": memory.fits - memory.refusals,
        "models_refused": memory.refusals,
        "incidents": sum(incident.state == "open" for incident in loop.incidents),
        "accepted_as_normal": sum(incident.state == "accepted" for incident in loop.incidents),
        "holding": memory.holding,
    }


def _read(data: Path, roles: Roles, needed: list[str] | None = None) -> Iterator[Table]:
    if roles.entity == KEY:
        raise UserError(f"a file has no Kafka keys, so --entity must name a field, not {KEY}")
    for index, table in enumerate(read_tables(data, needed and [*needed, *roles.names])):
        if index == 0:
            table.require(roles.names)
            if roles.time and np.isnan(roles.times_ms(table)).mean() > 0.5:
                example = table.column(roles.time)[0]
                raise UserError(
                    f"--time {roles.time!r} holds {example!r}, which is neither ISO 8601 nor an epoch time"
                )
        yield table


def _check_fields(detector: Detector, table: Table) -> None:
    """Missing fields are filled in, so the wrong file would pass as perfectly normal."""
    absent = [name for name in detector.encoder.names if name not in table.columns]
    if len(absent) == len(detector.encoder.names):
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


def _record(verdicts: Iterable[Verdicts], roles: Roles, target: Path | None) -> Facts:
    rows = outliers = 0
    scores, labels = [], []
    with write_tables(target) if target else nullcontext() as write, progress("reading") as update:
        for piece in verdicts:
            if write:
                write(piece.columns())
            if roles.label:
                scores.append(piece.scores)
                labels.append(read_labels(roles.label, piece.table.column(roles.label)))
            rows, outliers = rows + len(piece.scores), outliers + int((piece.scores > 1).sum())
            update(f"{rows:,} rows, {outliers:,} outliers, model {piece.detector.version}")
    facts: Facts = {"rows": rows, "outliers": outliers}
    return facts | asdict(evaluate(np.concatenate(scores), np.concatenate(labels))) if labels else facts
