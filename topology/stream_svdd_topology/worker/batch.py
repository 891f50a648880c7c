"""Kafka records as the rows that the library works on."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Protocol

import numpy as np
from confluent_kafka import Message

from stream_svdd.arrays import Floats, Ints
from stream_svdd.features.cells import MAX_TEXT, Cells, objects
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.features.table import Table

_WHOLE = JsonDecoder()
_UNREAD = -2  # a record with no timestamp has -1


class Layer(Protocol):
    """What lies between a record's bytes and its event: a wire format, or an envelope."""

    def open(self, values: Sequence[bytes | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """What is inside each value, and the reasons for those to reject, which become ``None``."""


class EventBatch:
    """Every record costs three calls and its decoding. All else is done only for the rows that need it."""

    def __init__(
        self, messages: Sequence[Message], layers: Sequence[Layer], decoder: JsonDecoder, roles: Roles
    ) -> None:
        count = len(messages)
        partitions = np.fromiter(map(Message.partition, messages), np.int64, count)
        offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
        self._values = list(map(Message.value, messages))
        rejects: dict[int, str] = {}
        for layer in layers:
            self._values, unopened = layer.open(self._values)
            rejects |= unopened
        decoded = decoder.decode(self._values)
        rejects |= decoded.rejects
        for position, strict in decoded.repaired.items():
            self._values[position] = strict
        self._messages, self._positions, self._roles = messages, decoded.positions, roles
        self._timestamps_ms = np.full(decoded.table.rows, _UNREAD)

        self.table = decoded.table
        self.partitions, self.offsets = partitions[decoded.positions], offsets[decoded.positions]
        self.rejects = [(messages[position], reason) for position, reason in sorted(rejects.items())]
        self.tombstones = count - self.table.rows - len(self.rejects)
        order = partitions.argsort(kind="stable")
        partitions, offsets = partitions[order], offsets[order]
        edges = [0, *(np.flatnonzero(partitions[1:] != partitions[:-1]) + 1).tolist(), count]
        self.fetched = {int(partitions[start]): offsets[start:end] for start, end in pairwise(edges)}
        """Each partition's offsets, whatever became of their records."""
        self.firsts = {number: int(run[0]) for number, run in self.fetched.items()}
        self.nexts = {number: int(run[-1]) + 1 for number, run in self.fetched.items()}

    def keys(self, rows: Ints) -> list[bytes | None]:
        return list(map(Message.key, self._messages_of(rows)))

    def events(self, rows: Ints) -> list[bytes]:
        """As strict JSON."""
        return list(map(self._values.__getitem__, self._positions[rows].tolist()))  # type: ignore[arg-type]

    def timestamps_ms(self, rows: Ints) -> Ints:
        """The records' own. The sampler and the alerts ask for the same rows, so each is fetched once."""
        if len(new := rows[self._timestamps_ms[rows] == _UNREAD]):
            stamps = map(itemgetter(1), map(Message.timestamp, self._messages_of(new)))
            self._timestamps_ms[new] = np.fromiter(stamps, np.int64, len(new))
        return self._timestamps_ms[rows]

    def times_ms(self, rows: Ints) -> Floats:
        """The event's own time, else its record's, else now."""
        if not self._roles.time:
            return self._record_times_ms(rows)
        times = self._own_times_ms[rows]
        unknown = np.isnan(times)
        times[unknown] = self._record_times_ms(rows[unknown])
        return times

    def entities(self, rows: Ints) -> Cells:
        if self._roles.entity == KEY:
            keys = self.keys(rows)
            return objects(
                [None if key is None else key.decode(errors="backslashreplace")[:MAX_TEXT] for key in keys]
            )
        return self._roles.entities(self.table, rows)

    def whole(self, rows: Ints) -> Table:
        return _WHOLE.decode(self.events(rows)).table

    def _messages_of(self, rows: Ints) -> Iterator[Message]:
        return map(self._messages.__getitem__, self._positions[rows].tolist())

    def _record_times_ms(self, rows: Ints) -> Floats:
        stamps = self.timestamps_ms(rows)
        return np.where((stamps < 0) | (stamps > 1e14), time.time() * 1000, stamps)

    @cached_property
    def _own_times_ms(self) -> Floats:
        return self._roles.times_ms(self.table)
