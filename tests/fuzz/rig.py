"""A scorer's whole work on a batch, and the trainer's reading of its reports, without a broker."""

import json

from confluent_kafka import Message

from stream_svdd import wire
from stream_svdd.learning.reports import Report
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.judge import Judge
from tests.e2e.harness import baseline

ROOM = 999_800


def events(count):
    return [
        event | {"ok": n % 2 == 0, "user": {"age": 30 + n % 7}, "loads": [n % 3, n % 5]}
        for n, event in enumerate(baseline(count))
    ]


def strict(data):
    """Read JSON as any other language's parser would."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(data.decode(), parse_constant=refuse, parse_int=float)


def judge(detector, values, **settings):
    """Return the alerts, the rejects and the reports."""
    scorer = Judge(Settings(**settings), ROOM)
    scorer.adopt(detector)
    messages = [
        Message(topic="events", partition=0, offset=offset, value=value, timestamp=(1, 1_800_000_000_000))
        for offset, value in enumerate(values)
    ]
    batch = scorer.decode(messages)
    records = [[value for value, _ in part] for part in (scorer.alerts(batch, []), scorer.rejects(batch))]
    packed = list(scorer.reports())
    assert all(len(value) <= ROOM for part in (*records, packed) for value in part)
    alerts, rejects = ([strict(value) for value in part] for part in records)
    return alerts, rejects, [wire.unpack(value, Report) for value in packed]
