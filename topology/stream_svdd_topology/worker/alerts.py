"""The JSON of alerts and rejects. docs/formats.md describes it."""

import base64
from collections.abc import Collection, Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from confluent_kafka import Message

from stream_svdd.arrays import Floats, Ints
from stream_svdd.detector import Scored
from stream_svdd.features.cells import meaning
from stream_svdd.features.clock import iso
from stream_svdd.features.derived import is_derived
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table, is_within
from stream_svdd.reasons import Reason, explain
from stream_svdd_topology.broker.records import Notice
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.batch import EventBatch

Record = tuple[bytes, bytes | None]
"""A value and its key."""

_encode = msgspec.json.Encoder().encode
_open = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


class _Source(msgspec.Struct, gc=False):
    topic: str
    partition: int | None
    offset: int | None


class _Alert(msgspec.Struct, gc=False, omit_defaults=True):
    schema: int
    id: str
    time: str | None
    score: float
    p_value: float
    source: _Source
    entity: str | None
    incident: str | None
    model: msgspec.Raw
    reasons: list[Reason]
    event: msgspec.Raw | None
    derived: dict[str, float] | None = None
    event_omitted: bool = False


class AlertWriter:
    def __init__(self, settings: Settings, room: int) -> None:
        self._settings, self._room = settings, room

    def alerts(
        self, batch: EventBatch, scored: Scored, incidents: list[Notice], roles: Roles
    ) -> Iterable[Record]:
        rows = np.flatnonzero(scored.outliers)
        if len(rows) == 0:
            return ()
        detector = scored.detector
        settings, scores, times_ms = self._settings, scored.scores[rows], batch.times_ms(rows)
        partitions, offsets = batch.partitions[rows].tolist(), batch.offsets[rows].tolist()
        places = zip(partitions, offsets, batch.timestamps_ms(rows).tolist(), strict=True)
        events = batch.events(rows)
        if settings.private:
            events = [_encode(_redact(event, settings.private)) for event in events]
        alerts = list(
            map(
                _Alert,
                repeat(1),
                map(f"{settings.name}:{settings.input}:%d:%d:%d".__mod__, places),
                iso(times_ms),
                scores.tolist(),
                scored.p_values(rows).tolist(),
                map(_Source, repeat(settings.input), partitions, offsets),
                batch.entities(rows) if roles.entity else repeat(None),
                _incident_ids(times_ms, incidents),
                repeat(msgspec.Raw(_encode({"kind": detector.model.kind, "version": detector.version}))),
                explain(scored, rows),
                map(msgspec.Raw, events),
                _derived(scored.table, rows) if roles.time or roles.entity else repeat(None),
            )
        )
        values, keys = list(map(_encode, alerts)), batch.keys(rows)
        if max(map(len, values)) + max(map(len, filter(None, keys)), default=0) <= self._room:
            return zip(values, keys, strict=True)
        return map(self._fit, alerts, values, keys)

    def reject(self, message: Message, reason: str) -> Record:
        source = _Source(self._settings.input, message.partition(), message.offset())
        record = {"schema": 1, "source": source, "reason": reason}
        if self._settings.private:
            return _encode(record), None  # bytes that cannot be decoded cannot be redacted
        value, key = message.value() or b"", message.key()
        key = key if len(key or b"") < self._room // 4 else None
        kept = value[: (self._room - len(key or b"") - 1000) * 3 // 4]
        record |= {"value_base64": base64.b64encode(kept).decode(), "truncated": len(kept) < len(value)}
        return _encode(record), key

    def _fit(self, alert: _Alert, value: bytes, key: bytes | None) -> Record:
        """Shed bulk, since a record that is too large would stop the worker on every replay."""
        if len(value) + len(key or b"") > self._room:
            alert.event, alert.derived, alert.event_omitted = None, None, True
            alert.reasons = [
                Reason(r.field[:200], meaning(r.value), r.expected, r.share) for r in alert.reasons
            ]
            value = _encode(alert)
        return value, key if len(value) + len(key or b"") <= self._room else None


def _derived(table: Table, rows: Ints) -> list[dict[str, float]]:
    """What the scorer knew of each event's past, without which feedback could not describe it."""
    names = list(filter(is_derived, table.columns))
    values = np.array([table.columns[name][rows] for name in names]).reshape(len(names), len(rows))
    return [dict(zip(names, row, strict=True)) for row in values.T.tolist()]


def _incident_ids(times_ms: Floats, incidents: list[Notice]) -> Iterable[str | None]:
    ids = np.full(len(times_ms), None)
    earliest_s = times_ms.min() / 1000
    for notice in incidents:
        end_s = notice.end.timestamp() if notice.end else np.inf
        if end_s >= earliest_s:
            ids[(times_ms / 1000 >= notice.start.timestamp()) & (times_ms / 1000 <= end_s)] = notice.id
    return ids


def _redact(value: msgspec.Raw | bytes, private: Collection[str], path: str | None = None) -> Any:
    """Only what holds a private field is opened. The rest keeps its bytes, whatever they are.

    >>> _encode(_redact(b'{"user": {"mail": "a@b", "n": 1e999}, "cards": [1, 2]}', ["user.mail", "cards[0]"]))
    b'{"user":{"n":1e999},"cards":[null,2]}'
    """
    if path is not None and (
        bytes(value)[:1] not in b"{[" or not any(is_within(name, [path]) for name in private)
    ):
        return value
    content = _open(value)
    if isinstance(content, list):
        named = ((f"{path}[{index}]", item) for index, item in enumerate(content))
        return [None if name in private else _redact(item, private, name) for name, item in named]
    members = ((key if path is None else f"{path}.{key}", key, item) for key, item in content.items())
    return {key: _redact(item, private, name) for name, key, item in members if not is_within(name, private)}
