"""Files into the input topic."""

import time
from pathlib import Path

import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.files import read_events
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.display import progress
from stream_svdd_topology.settings import Settings


def send_file(settings: Settings, data: Path, key: str | None, rate: float | None) -> int:
    """Return how many events Kafka acknowledged."""
    key = key or (settings.entity if settings.entity != KEY else None)
    admin = clients.admin(settings)
    record_bytes = topics.ensure(admin, {settings.input: {}})
    topics.check_rights(admin, write=[settings.input])
    outbox = Outbox(settings, record_bytes, patient=False)
    sent, started_s = 0, time.monotonic()
    with progress("sending") as update, clients.explained(f"write to topic {settings.input!r}"):
        try:
            for events in read_events(data):
                outbox.flush()  # the last chunk, which travelled while this one was read
                if key and sent == 0:
                    JsonDecoder().decode(events).table.require([key])
                for event, event_key in zip(events, _keys(events, key), strict=True):
                    if rate:
                        time.sleep(max(started_s + sent / rate - time.monotonic(), 0))
                        update(f"{sent:,} events sent")
                    if len(event) > outbox.room:
                        raise UserError(f"a row of {len(event):,} bytes is more than the topic takes")
                    outbox.send(settings.input, event, event_key)
                    sent += 1
                update(f"{sent:,} events sent")
            outbox.flush()
        except UserError as error:
            outbox.flush()
            raise UserError(f"{error} ({sent:,} events were sent before it)" if sent else error) from error
    return sent


def _keys(events: list[bytes], field: str | None) -> list[str | None]:
    """An event past a limit has none. It is sent all the same, for the worker to reject."""
    keys = np.full(len(events), None)
    if field:
        decoded = JsonDecoder([field]).decode(events)
        keys[decoded.positions] = Roles(entity=field).entities(decoded.table)
    return list(keys)
