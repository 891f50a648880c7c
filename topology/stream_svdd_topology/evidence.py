"""The events behind an alert's or an incident's id, found in the output topic."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd_topology.broker import reading
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.settings import Settings

_MOST_EVENTS = 200
_MOST_CELLS = 40_000


class _Source(msgspec.Struct):
    partition: int
    offset: int


class _Alert(msgspec.Struct):
    id: str
    source: _Source
    event: msgspec.Raw


def alerted_events(settings: Settings, subject: str, ledger: Ledger) -> Table:
    """One alert's event, or an even sample of an incident's, with the fields that the serving model reads."""
    belongs, decoder = _matcher(subject, ledger), msgspec.json.Decoder(_Alert)
    wanted = ledger.active and ledger.active[1].encoder.names
    most = min(_MOST_EVENTS, _MOST_CELLS // len(wanted or "?"))
    rng, found = np.random.default_rng(0), 0
    kept: list[dict[str, Any]] = []
    for message in reading.read(settings, settings.output, to_end=True):
        try:
            alert = decoder.decode(message.value() or b"")
        except ValueError:
            continue  # others may write to this topic too
        if belongs(alert) and bytes(alert.event) != b"null":
            found += 1
            if (slot := len(kept) if len(kept) < most else rng.integers(found)) < most:
                kept[slot : slot + 1] = [msgspec.json.decode(alert.event)]
            if alert.id == subject:
                break
    if not kept:
        raise UserError(
            f"{subject!r} is neither a recent incident nor an alert with its event in {settings.output!r}"
        )
    return Table.of_records(kept, wanted).compact()


def _matcher(subject: str, ledger: Ledger) -> Callable[[_Alert], bool]:
    # The trainer knows the ranges as they are now; an incident's first record has only their start.
    held = ledger.checkpoint.memory.watch.incidents if ledger.checkpoint else []
    ranges = (
        {r.partition: (r.first, r.last) for r in ledger.incidents[subject].ranges}
        if subject in ledger.incidents
        else {}
    )
    for incident in held:
        if incident.id == subject:
            ranges |= {number: (span.first, span.last) for number, span in incident.spans.items()}

    def belongs(alert: _Alert) -> bool:
        first, last = ranges.get(alert.source.partition, (0, -1))
        return alert.id == subject or first <= alert.source.offset <= last

    return belongs
