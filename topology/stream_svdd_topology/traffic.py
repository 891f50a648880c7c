"""Files into the input topic, and alerts out of the output topic."""

import json
import logging
import re
import time
from collections import OrderedDict
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import msgspec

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
_NOT_PLAIN = re.compile(r"[^ -~]+")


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
                update(f"{sent:,} events sent")
            outbox.flush()
        except UserError as error:
            outbox.flush()
            raise UserError(f"{error} ({sent:,} events were sent before it)" if sent else error) from error
    return sent


class _Identity(msgspec.Struct, frozen=True):
    id: str
    state: str | None = None
    """An incident has a record for each."""


def follow(settings: Settings, topic: str, *, from_start: bool, idle_s: float | None) -> Iterator[str]:
    """Each record on one line, with its numbers as they were written."""
    recent: OrderedDict[_Identity, None] = OrderedDict()
    for message in reading.read(settings, topic, since_ms=0 if from_start else reading.NOW, idle_s=idle_s):
        try:
            line = msgspec.json.format(message.value() or b"", indent=0).decode()
            identity = msgspec.json.decode(line, type=_Identity)
        except (ValueError, RecursionError):
            log.warning("skipped a record that is not ours", extra={"offset": message.offset()})
            continue
        if identity not in recent:
            recent[identity] = None
            if len(recent) > _REMEMBERED:
                recent.popitem(last=False)
            # Text from events must neither steer a terminal nor break the line.
            yield _NOT_PLAIN.sub(lambda match: json.dumps(match[0])[1:-1], line)
