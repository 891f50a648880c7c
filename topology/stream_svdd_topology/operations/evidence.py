"""The events behind an alert's or an incident's id, found in the output topic."""

import re
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.table import Table
from stream_svdd_topology.broker import reading
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.settings import Settings

_MOST_EVENTS = 200
_MOST_CELLS = 40_000  # a mark is one record
_CLOCK_SKEW_MS = 3_600_000


class _Source(msgspec.Struct):
    partition: int
    offset: int


class _Alert(msgspec.Struct):
    id: str
    source: _Source
    event: msgspec.Raw
    derived: dict[str, float | None] = {}


def alerted_events(settings: Settings, subject: str, ledger: Ledger) -> Table:
    """One alert's event, or an even sample of an incident's, with the fields that the serving model reads."""
    parts = re.fullmatch(rf"{re.escape(settings.name)}:[^:]+:\d+:\d+:(-?\d{{1,15}})", subject)
    if not parts:
        raise UserError(f"{subject!r} is not the id of an alert or incident of {settings.name!r}")
    # An id ends with its event's time. That spares reading older alerts, unless its clock was wrong.
    for since_ms in (max(int(parts[1]) - _CLOCK_SKEW_MS, 0), 0):
        if alerts := _sample(_alerts(settings, subject, ledger, since_ms)):
            decoder = JsonDecoder(ledger.active and ledger.active[1].encoder.columns_of)
            events = decoder.decode([bytes(alert.event) for alert in alerts])
            derived = Table.of_records([alert.derived for alert in alerts]).take(events.positions)
            table = events.table.beside(derived.columns)
            return table.take(slice(_MOST_CELLS // max(len(table.columns), 1))).compact()
    raise UserError(
        f"{subject!r} is neither a recent incident nor an alert with its event in {settings.output!r}"
    )


def _alerts(settings: Settings, subject: str, ledger: Ledger, since_ms: int) -> Iterator[_Alert]:
    belongs, decoder = _matcher(subject, ledger), msgspec.json.Decoder(_Alert)
    for message in reading.read(settings, settings.output, since_ms=since_ms, idle_s=0):
        try:
            alert = decoder.decode(message.value() or b"")
        except (ValueError, RecursionError):
            continue  # others may write to this topic too
        if belongs(alert) and bytes(alert.event) != b"null":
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


def _matcher(subject: str, ledger: Ledger) -> Callable[[_Alert], bool]:
    notice = ledger.incidents.get(subject)
    ranges = {r.partition: (r.first, r.last) for r in notice.ranges} if notice else {}
    # The trainer knows the ranges as they are now; an incident's first record has only their start.
    for incident in ledger.checkpoint.memory.watch.incidents if ledger.checkpoint else ():
        if incident.id == subject:
            for number, span in incident.spans.items():
                ranges[number] = span.first, max(span.last, ranges.get(number, (0, 0))[1])

    ours = subject.partition(":")[0] + ":"  # detectors may share an output topic

    def belongs(alert: _Alert) -> bool:
        first, last = ranges.get(alert.source.partition, (0, -1))
        return alert.id == subject or (alert.id.startswith(ours) and first <= alert.source.offset <= last)

    return belongs
