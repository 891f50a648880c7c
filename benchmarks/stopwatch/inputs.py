"""Made-up events of several shapes. One in a thousand has a number that is far out."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from stream_svdd.detector import Detector
from stream_svdd.features.table import Table
from stream_svdd.learning.policy import Policy
from stream_svdd.training import train

Event = dict[str, Any]
Rng = np.random.Generator


def _numbers(rng: Rng, rows: int, width: int) -> list[Event]:
    names = [f"m{column}" for column in range(width)]
    values = (
        100 + 10 * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(rows, width))
    )
    values[500::1000, 0] += 10_000
    return [dict(zip(names, row, strict=True)) for row in values.round(3).tolist()]


def _beside(events: list[Event], name: str, values: list[Any]) -> list[Event]:
    for event, value in zip(events, values, strict=True):
        event[name] = value
    return events


def _usual(rng: Rng, rows: int) -> list[Event]:
    return _beside(_numbers(rng, rows, 8), "zone", rng.choice(["eu", "us", "apac"], rows).tolist())


def _strings(rng: Rng, rows: int) -> list[Event]:
    events = _beside(_numbers(rng, rows, 2), "request", [rng.bytes(16).hex() for _ in range(rows)])
    for column in range(17):
        ranks = np.minimum(rng.zipf(1.6, rows), 3 + 4 * column)
        _beside(events, f"s{column}", [f"value-{rank}" for rank in ranks.tolist()])
    return events


def _sparse(rng: Rng, rows: int) -> list[Event]:
    events = _numbers(rng, rows, 2)
    present = np.argwhere(rng.random((rows, 200)) < 0.05).tolist()
    for (row, column), value in zip(present, rng.normal(size=len(present)).round(3).tolist(), strict=True):
        events[row][f"p{column}"] = value
    return events


def _long(rng: Rng, rows: int) -> list[Event]:
    return _beside(_usual(rng, rows), "body", [rng.bytes(3300).hex(" ") for _ in range(rows)])


SHAPES: dict[str, tuple[Callable[[Rng, int], list[Event]], int]] = {
    "2 numbers": (lambda rng, rows: _numbers(rng, rows, 2), 100_000),
    "8 numbers, 1 string": (_usual, 100_000),
    "500 numbers": (lambda rng, rows: _numbers(rng, rows, 500), 5000),
    "2 numbers, 18 strings": (_strings, 30_000),
    "12 of 202 numbers": (_sparse, 20_000),
    "10 KB, mostly text": (_long, 5000),
}
"""How each is made, and how many rows."""
USUAL, WIDE, LONG = "8 numbers, 1 string", "500 numbers", "10 KB, mostly text"


@cache
def events(shape: str) -> list[Event]:
    make, rows = SHAPES[shape]
    return make(np.random.default_rng(0), rows)


@cache
def values(shape: str) -> list[bytes]:
    return list(map(orjson.dumps, events(shape)))


@cache
def detector(shape: str) -> Detector:
    """A worker's first model."""
    return train(Table.of_records(events(shape)[: Policy.warmup]))


def file(folder: Path, shape: str, extension: str, rows: int | None = None) -> Path:
    """The events, repeated up to ``rows``, as CSV, JSON Lines or Parquet."""
    picked = np.arange(rows or len(events(shape))) % len(events(shape))
    path = folder / f"{list(SHAPES).index(shape)}-{len(picked)}.{extension}"
    if path.exists():
        return path
    if extension == "jsonl":
        with path.open("wb") as lines:
            lines.writelines(values(shape)[row] + b"\n" for row in picked.tolist())
    else:
        table = pa.Table.from_struct_array(pa.array(events(shape))).take(picked)
        (pyarrow.csv.write_csv if extension == "csv" else pq.write_table)(table, path)
    return path
