"""The events behind an alert's or an incident's id, found in the output topic."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing

import msgspec
import numpy as np
from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from stream_svdd.errors import UserError
from stream_svdd.features.clock import iso
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.table import Table
from stream_svdd_topology.broker import reading
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.broker.records import Notice
from stream_svdd_topology.broker.stretches import Reader, Stretches, size
from stream_svdd_topology.operations import incidents, periods
from stream_svdd_topology.settings import Settings

_MOST_EVENTS = 200
_MOST_CELLS = 40_000  # a mark is one record
_CLOCK_SKEW_MS = 3_600_000
_MOST_READ = 5 * periods.DISORDER
_PLACES = 16  # each costs a whole fetch of every partition


class _Source(msgspec.Struct):
    partition: int
    offset: int


class _Alert(msgspec.Struct):
    id: str
    source: _Source
    event: msgspec.Raw
    derived: dict[str, float | None] = {}


def alerted_events(
    settings: Settings, admin: AdminClient, ledger: Ledger, subject: str, place: Stretches | None
) -> Table:
    """One alert's event, or an even sample of an incident's, with the fields that the serving model reads.

    ``place`` says where the alert is in the output topic, if that is known.
    """
    parts = re.fullmatch(rf"{re.escape(settings.name)}:[^:]+:\d+:\d+:(-?\d{{1,15}})", subject)
    if not parts:
        raise UserError(f"{subject!r} is not the id of an alert or incident of {settings.name!r}")
    incident = incidents.current(ledger).get(subject)
    with closing(Reader(settings, admin, settings.output)) as reader:
        searches = [reader.read(place)] if place else _searches(settings, reader, incident, int(parts[1]))
        alerts = next(filter(None, (_sample(_alerts(found, subject, incident)) for found in searches)), None)
    if alerts is None:
        raise UserError(
            f"{subject!r} is neither a recent incident nor an alert with its event in {settings.output!r}"
        )
    decoder = JsonDecoder(ledger.active and ledger.active[1].encoder.columns_of)
    events = decoder.decode([bytes(alert.event) for alert in alerts])
    derived = Table.of_records([alert.derived for alert in alerts]).take(events.positions)
    table = events.table.beside(derived.columns)
    return table.take(slice(_MOST_CELLS // max(len(table.columns), 1))).compact()


def _searches(
    settings: Settings, reader: Reader, incident: Notice | None, time_ms: int
) -> Iterator[Iterable[Message]]:
    """Ways through the topic, the quickest first."""
    if incident:
        ends_s = [incident.start.timestamp(), incident.end.timestamp() if incident.end else np.nan]
        yield _spread(reader, periods.between(reader, *iso(1000 * np.array(ends_s))))
    # An id ends with its event's time. That spares reading older alerts, unless its clock was wrong.
    for since_ms in (max(time_ms - _CLOCK_SKEW_MS, 0), 0):
        yield reading.read(settings, settings.output, since_ms=since_ms, idle_s=0)


def _spread(reader: Reader, stretches: Stretches) -> Iterator[Message]:
    """All their records, or of a flood, some from each of many places."""
    if (total := size(stretches)) <= _MOST_READ:
        yield from reader.read(stretches)
        return
    for index in range(_PLACES):
        yield from reader.read(
            {
                number: stretch[len(stretch) * index // _PLACES :][: 1 + len(stretch) * _MOST_EVENTS // total]
                for number, stretch in stretches.items()
            }
        )


def _alerts(messages: Iterable[Message], subject: str, incident: Notice | None) -> Iterator[_Alert]:
    ranges = {r.partition: (r.first, r.last) for r in incident.ranges} if incident else {}
    decoder, ours = msgspec.json.Decoder(_Alert), subject.partition(":")[0] + ":"
    for message in messages:
        try:
            alert = decoder.decode(message.value() or b"")
        except (ValueError, RecursionError):
            continue  # others may write to this topic too
        if not alert.id.startswith(ours):  # detectors may share it
            continue
        first, last = ranges.get(alert.source.partition, (0, -1))
        if (alert.id == subject or first <= alert.source.offset <= last) and bytes(alert.event) != b"null":
            yield alert
        if alert.id == subject:
            return


def _sample(alerts: Iterator[_Alert]) -> list[_Alert]:
    """A reservoir: each alert has the same chance of being kept."""
    rng, kept = np.random.default_rng(0), list[_Alert]()
    for seen, alert in enumerate(alerts):
        if (slot := seen if seen < _MOST_EVENTS else rng.integers(seen + 1)) < _MOST_EVENTS:
            kept[slot : slot + 1] = [alert]
    return kept
