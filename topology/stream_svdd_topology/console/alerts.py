"""An alert as a row of the list, and the filters on it. Its event is read again when it is opened."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import msgspec
from confluent_kafka import Message

from stream_svdd.errors import UserError
from stream_svdd.features.clock import iso_time, read_time
from stream_svdd.features.table import is_within
from stream_svdd_topology.broker.stretches import Reader

_SMALL_BYTES = 2000
_ROW_CHARACTERS = 500
_EVENT_CHARACTERS = 200_000


class _Reason(msgspec.Struct, gc=False):
    field: str
    value: Any
    expected: Any
    share: float


class _Model(msgspec.Struct, gc=False):
    kind: str
    version: int


class _Source(msgspec.Struct, gc=False):
    partition: int
    offset: int


class Row(msgspec.Struct, gc=False):
    id: str
    time: str | None
    score: float | None
    p_value: float | None
    entity: str | None
    incident: str | None
    model: _Model
    source: _Source
    reasons: list[_Reason]
    partition: int = 0
    offset: int = 0
    written_ms: int = 0
    """These three are of the alert's own record."""

    def shown(self) -> Self:
        """JavaScript would round a large integer."""
        reasons = [_Reason(r.field, _exact(r.value), _exact(r.expected), r.share) for r in self.reasons]
        return msgspec.structs.replace(self, reasons=reasons)

    def shorten(self) -> None:
        self.entity = self.entity and _short(self.entity)
        self.reasons = [
            _Reason(_short(r.field), _short(r.value), _short(r.expected), r.share) for r in self.reasons
        ]


class Filter(msgspec.Struct):
    entity: str = ""
    field: str = ""
    """One of the alert's reasons, or what they are nested in."""
    since: str = ""
    until: str = ""

    def __post_init__(self) -> None:
        self.since, self.until = _spelled(self.since), _spelled(self.until)

    def passes(self, row: Row) -> bool:
        time = row.time or ""
        return (
            (not self.entity or row.entity == self.entity)
            and (not self.field or any(is_within(reason.field, [self.field]) for reason in row.reasons))
            and self.since <= time <= (self.until or time)
        )


class _Whole(msgspec.Struct):
    id: str
    event: msgspec.Raw


_decode = msgspec.json.Decoder(Row).decode


def rows(messages: Iterable[Message], name: str) -> Iterator[Row]:
    """Those of the detector ``name``: others may write to the topic too."""
    prefix = f"{name}:"
    for message in messages:
        try:
            row = _decode(value := message.value() or b"")
        except (ValueError, RecursionError):
            continue
        if row.id.startswith(prefix):
            row.partition, row.offset = message.partition() or 0, message.offset() or 0
            row.written_ms = message.timestamp()[1]
            if len(value) > _SMALL_BYTES:
                row.shorten()
            yield row


def event(reader: Reader, subject: str, partition: int, offset: int) -> dict[str, object]:
    """As indented text, with its numbers as they were written. ``None`` if the alert was too large for it."""
    held = offset in reader.extent.now().get(partition, ())
    for message in list(reader.read({partition: range(offset, offset + 1)})) if held else ():
        try:
            alert = msgspec.json.decode(message.value() or b"", type=_Whole)
            text = msgspec.json.format(bytes(alert.event)).decode(errors="replace")
        except (ValueError, RecursionError):
            break
        if alert.id == subject:
            return {
                "text": None if text == "null" else text[:_EVENT_CHARACTERS],
                "cut": len(text) > _EVENT_CHARACTERS,
            }
    raise UserError(f"this alert is no longer in topic {reader.extent.topic!r}")


def _exact(value: object) -> object:
    large = isinstance(value, int) and abs(value) > 2**53
    return msgspec.json.encode(value).decode() if large or isinstance(value, list | dict) else value


def _short(value: Any) -> Any:
    value = _exact(value)
    return f"{value[:_ROW_CHARACTERS]}…" if isinstance(value, str) and len(value) > _ROW_CHARACTERS else value


def _spelled(time: str) -> str:
    """As alerts spell it, so that times compare as text."""
    return time and (iso_time(read_time(time)) or "")
