"""Alerts out of the output topic, as lines for a terminal or a pipe."""

import json
import logging
import re
from collections.abc import Iterator

import msgspec

from stream_svdd_topology.broker import reading
from stream_svdd_topology.repeats import RecentIds
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

_NOT_PLAIN = re.compile(r"[^ -~]+")


class _Identity(msgspec.Struct, frozen=True, gc=False):
    id: str
    state: str | None = None
    """An incident has a record for each."""


_identify = msgspec.json.Decoder(_Identity).decode


def follow(settings: Settings, topic: str, *, from_start: bool, idle_s: float | None) -> Iterator[list[str]]:
    """The records that have arrived together, each on one line, with its numbers as they were written."""
    recent = RecentIds()
    for messages in reading.batches(
        settings, topic, since_ms=0 if from_start else reading.NOW, idle_s=idle_s
    ):
        lines = []
        for message in messages:
            try:
                line = msgspec.json.format(message.value() or b"", indent=0).decode()
                identity = _identify(line)
            except (ValueError, RecursionError):
                log.warning("skipped a record that is not ours", extra={"offset": message.offset()})
                continue
            if recent.is_new(identity):
                lines.append(_plain(line))
        if lines:
            yield lines


def _plain(line: str) -> str:
    """Text from events must neither steer a terminal nor break the line."""
    if line.isascii() and line.isprintable():
        return line
    return _NOT_PLAIN.sub(lambda match: json.dumps(match[0])[1:-1], line)
