"""A data file's rows, once the settings have been checked against it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.features.table import Table
from stream_svdd.files import read_tables
from stream_svdd_topology import wiring
from stream_svdd_topology.settings import Settings


def read(data: Path, settings: Settings, roles: Roles, needed: list[str] | None = None) -> Iterator[Table]:
    """As in a worker, a private field is missing even to a model that was trained with it."""
    if roles.entity == KEY:
        raise UserError(f"a file has no Kafka keys, so --entity must name a field, not {KEY}")
    rules = wiring.rules(settings)
    rules.check(has_entities=bool(roles.entity), has_times=bool(roles.time))
    names = [*roles.names, *rules.fields]
    for index, table in enumerate(read_tables(data, needed and [*needed, *names])):
        if index == 0:
            if not needed or set(names) - table.columns.keys():
                (next(read_tables(data)) if needed and data.is_file() else table).require(names)
            if roles.time and np.isnan(roles.times_ms(table)).mean() > 0.5:
                example = table.column(roles.time)[0]
                raise UserError(
                    f"--time {roles.time!r} holds {example!r}, which is not ISO 8601 or an epoch time"
                )
        label = {roles.label: table.column(roles.label)} if roles.label else {}
        yield table.without(settings.private).beside(label) if settings.private else table


def refuse_overwrite(flag: str, target: Path | None, *sources: Path | None) -> None:
    if target and target.exists() and any(s and s.exists() and target.samefile(s) for s in sources):
        raise UserError(f"{flag} {target} is also an input, which would be lost")
