"""Files into the input topic, and alerts out of the output topic."""

import json
import logging
import time
from collections import OrderedDict
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from stream_svdd.errors import UserError
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.files import read_events
from stream_svdd_topology.broker import clients, reading, topics
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.cli.display import progress
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

_REMEMBERED = 100_000


def send_file(settings: Settings, data: Path, key: str | None, rate: float | None) -> int:
    """Return how many events Kafka acknowledged."""
    key = key or (settings.entity if settings.entity != KEY else None)
    outbox = Outbox(settings, topics.ensure(clients.admin(settings), {settings.input: {}}), patient=False)
    sent, started_s = 0, time.monotonic()
    with progress("sending") as update, clients.explained(f"write to topic {settings.input!r}"):
        try:
            for events in read_events(data):
                if key and sent == 0:
                    JsonDecoder().decode(events).table.require([key])
                keys = (
                    Roles(entity=key).entities(JsonDecoder([key]).decode(events).table)
                    if key
                    else repeat(None)
                )
                for event, event_key in zip(events, keys, strict=False):
                    if rate:
                        time.sleep(max(started_s + sent / rate - time.monotonic(), 0))
                        update(f"{sent:,} events sent")
                    if len(event) > outbox.room:
                        raise UserError(f"a row of {len(event):,} bytes is more than the topic takes")
                    outbox.send(settings.input, event, event_key)
                    sent += 1
                outbox.flush()
                update(f"{sent:,} events sent")
        except UserError as error:
            outbox.flush()
            raise UserError(f"{error} ({sent:,} events were sent before it)" if sent else error) from error
    return sent


def follow(
    settings: Settings, topic: str, *, from_start: bool, idle_s: float | None
) -> Iterator[dict[str, Any]]:
    recent: OrderedDict[object, None] = OrderedDict()
    for message in reading.read(settings, topic, since_ms=0 if from_start else reading.NOW, idle_s=idle_s):
        try:
            record = json.loads(message.value() or b"")
            identity = str(record["id"]), str(record.get("state"))
        except (ValueError, TypeError, KeyError, RecursionError):
            log.warning("skipped a record that is not ours", extra={"offset": message.offset()})
            continue
        if identity not in recent:
            recent[identity] = None
            if len(recent) > _REMEMBERED:
                recent.popitem(last=False)
            yield record
