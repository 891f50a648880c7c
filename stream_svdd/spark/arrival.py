"""The fields of rows whose order of arrival is not known for sure.

Counters and passing names show only in that order, and a model that learned one would soon flag every event.
"""

import re

import numpy as np

from stream_svdd.arrays import Ints
from stream_svdd.entities.temporal import unlearnable
from stream_svdd.errors import UserError
from stream_svdd.features.cells import meaning, present
from stream_svdd.features.fields import Fields, find_fields, turnover
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.spark.source import FILE, PLACE, TIME

_PARTITION_SHIFT = 33  # Spark's ids have the partition above this bit


def choose_fields(sample: Table, roles: Roles) -> tuple[Fields, dict[str, float]]:
    """Leave out what any likely order shows to be of no use. Also return each category's turnover."""
    times_ms, paths = sample.column(TIME), sample.column(FILE)
    if roles.time and np.isnan(times_ms).mean() > 0.5:
        raise UserError(f"the time field {roles.time!r} holds neither ISO 8601 nor epoch times")
    orders = [times_ms.argsort(kind="stable")] if roles.time else _file_orders(sample)
    table = sample.without([TIME, FILE, PLACE, *unlearnable(times_ms)])
    views = [table.take(order) for order in orders]
    left_out: dict[str, str] = {}
    for view in views:
        fields = find_fields(view.without(left_out), roles.types)
        left_out |= fields.left_out
    # Such as year=2027/month=1, which the events themselves do not have.
    folders = [n for n in fields.numbers if f"/{n}=" in paths[0] and n not in roles.types]
    left_out |= dict.fromkeys(folders, "a folder's number")
    turnovers = {
        name: max(turnover(list(map(meaning, present(view.column(name))))) for view in views)
        for name in fields.categories
    }
    return Fields([n for n in fields.numbers if n not in folders], fields.categories, left_out), turnovers


def _file_orders(sample: Table) -> list[Ints]:
    """One file after another, as a log is written; and all side by side, as a job's tasks write them."""
    paths, places = sample.column(FILE), sample.column(PLACE).astype(np.int64)
    ranks = {path: rank for rank, path in enumerate(sorted(set(paths), key=_by_numbers))}
    files = (
        np.array([ranks[path] for path in paths])
        if len(ranks) > 1 or paths[0]
        else places >> _PARTITION_SHIFT
    )
    in_turn = np.lexsort((places, files))
    _, starts, sizes = np.unique(files[in_turn], return_index=True, return_counts=True)
    progress = (np.arange(sample.rows) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes)
    return [in_turn, in_turn[progress.argsort(kind="stable")]]


def _by_numbers(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)
