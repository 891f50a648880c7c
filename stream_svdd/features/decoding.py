"""JSON events to a table."""

import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from stream_svdd.arrays import Ints
from stream_svdd.features import limits
from stream_svdd.features.cells import plain
from stream_svdd.features.mould import NOT_A_STRUCT_KEY, Mould, checked_text
from stream_svdd.features.table import Table, paths_to

_JSON_TYPES = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    """The outcome for a batch of values. Each value is a row, a reject or a tombstone."""

    table: Table
    positions: Ints
    """Which value each row came from."""
    rejects: dict[int, str]
    """The reason, by the position of the value."""
    repaired: dict[int, bytes]
    """Strict JSON for the values that were not, by position."""


@dataclass(frozen=True)
class Parsed:
    """As ``Decoded``, before the events are a table."""

    events: list[Any]
    positions: Ints
    rejects: dict[int, str]
    repaired: dict[int, bytes]


class JsonDecoder:
    """Decodes the ``wanted`` fields, and skips over the rest; with ``None``, decodes them all.

    Naming those that are read as ``numbers`` makes it quicker, and changes no verdict.
    """

    def __init__(self, wanted: Collection[str] | None = None, numbers: Collection[str] = ()) -> None:
        self._wanted, self._numbers = wanted, set(numbers)
        self._mould = Mould.of(wanted, numbers) if wanted and numbers else None
        self._keys = list(paths_to(wanted or ()))
        shape: Any = dict[str, Any]
        self._structs = bool(self._keys) and not NOT_A_STRUCT_KEY.search("".join(self._keys))
        if self._structs:
            # A struct decodes three times as fast as a dict. Each path may be a top-level key.
            names = {f"f{index}": key for index, key in enumerate(self._keys)}
            shape = msgspec.defstruct("Event", [(name, Any, None) for name in names], rename=names, gc=False)
        self._decode: Callable[[str | bytes], Any] = msgspec.json.Decoder(shape).decode

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        values, rejects = _within_limits(values)
        decoded = self._cast(values, self._mould) if self._mould else self._decode_any(values)
        decoded.rejects.update(rejects)
        return decoded

    def _cast(self, values: Sequence[bytes | None], mould: Mould) -> Decoded:
        table, misfits = mould.cast(values)
        positions = np.arange(len(values))
        if not misfits:
            return Decoded(table, positions, {}, {})
        if not table.rows:
            return self._decode_any(values)
        rest = self._decode_any(list(map(values.__getitem__, misfits)))
        positions = np.concatenate([np.delete(positions, misfits), np.array(misfits)[rest.positions]])
        if rest.table.rows:
            order, columns = positions.argsort(kind="stable"), {}
            for name, cells in table.columns.items():
                more = rest.table.column(name)
                columns[name] = np.concatenate([cells, plain(more) if name in self._numbers else more])[order]
            table, positions = Table(columns, len(order)), positions[order]
        rejects = {misfits[place]: reason for place, reason in rest.rejects.items()}
        return Decoded(table, positions, rejects, {misfits[place]: s for place, s in rest.repaired.items()})

    def _decode_any(self, values: Sequence[bytes | None]) -> Decoded:
        parsed = _parse(self._decode, values)
        return Decoded(self._tabulate(parsed.events), parsed.positions, parsed.rejects, parsed.repaired)

    def _tabulate(self, events: list[Any]) -> Table:
        if self._wanted is not None and not self._keys:
            return Table({}, len(events))
        if not self._structs:
            return Table.of_records(events, self._wanted)
        rows, width = len(events), len(self._keys)
        cells = np.fromiter(chain.from_iterable(map(msgspec.structs.astuple, events)), object, rows * width)
        return Table.of_columns(
            zip(self._keys, cells.reshape(rows, width).T, strict=True), rows, self._wanted
        )


def parse(decode: Callable[[str | bytes], Any], values: Sequence[bytes | None]) -> Parsed:
    """Apply one of msgspec's decoders, with the same limits, checks and repairs as for events."""
    values, rejects = _within_limits(values)
    parsed = _parse(decode, values)
    parsed.rejects.update(rejects)
    return parsed


def _within_limits(values: Sequence[bytes | None]) -> tuple[Sequence[bytes | None], dict[int, str]]:
    if rejects := limits.broken(values):
        values = [None if position in rejects else value for position, value in enumerate(values)]
    return values, rejects


def _parse(decode: Callable[[str | bytes], Any], values: Sequence[bytes | None]) -> Parsed:
    events: list[Any] = []
    skipped: list[int] = []
    rejects: dict[int, str] = {}
    repaired: dict[int, bytes] = {}
    pending = map(decode, checked_text(values))
    while len(events) + len(skipped) < len(values):
        try:
            events.extend(pending)
        except (ValueError, TypeError):
            position = len(events) + len(skipped)
            value = values[position]
            try:
                if value is not None:
                    strict = _to_strict(value)
                    events.append(decode(strict))
                    repaired[position] = strict
                    continue
            except UnicodeError as error:
                rejects[position] = f"invalid UTF-8: {error}"
            except ValueError as error:
                rejects[position] = f"not a JSON object: {error}"
            skipped.append(position)
    positions = np.delete(np.arange(len(values)), skipped) if skipped else np.arange(len(values))
    return Parsed(events, positions, rejects, repaired)


def _to_strict(value: bytes) -> bytes:
    """Respell what Python's ``json.dumps`` and Windows write, but JSON does not allow.

    >>> _to_strict(b'{"a": NaN, "b": -Infinity, "c": 1e999}')
    b'{"a":null,"b":"-Infinity","c":"1e999"}'
    """
    event = json.loads(
        value.decode("utf-8-sig"),
        parse_constant=lambda word: None if word == "NaN" else word,
        parse_float=lambda text: float(text) if math.isfinite(float(text)) else text,
        parse_int=lambda text: int(text) if math.isfinite(float(text)) else text,
    )
    if not isinstance(event, dict):
        raise ValueError(f"found {_JSON_TYPES.get(type(event), 'a number')}")
    try:
        return msgspec.json.encode(event)
    except UnicodeEncodeError:  # JavaScript escapes the half of an emoji that cutting a text leaves
        return _SURROGATE.sub("\ufffd", json.dumps(event, ensure_ascii=False, separators=(",", ":"))).encode()
