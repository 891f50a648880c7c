import json

import pytest

from tests.e2e.harness import SPIKE
from tests.formats.writers import AVRO, record

USUAL = SPIKE | {"latency": 100}


def encoded(*events):
    return [e if e is None or isinstance(e, bytes) else json.dumps(e).encode() for e in events]


def test_a_cloud_event_is_judged_by_its_data_alone(judged):
    values = encoded({"latency": 9000, "data": USUAL}, {"specversion": "1.0", "data": SPIKE})
    alerts, rejects, _ = judged(values, payload="data")
    assert (list(alerts), rejects) == ([1], {})
    assert alerts[1]["event"] == SPIKE
    assert alerts[1]["reasons"][0]["field"] == "latency"


def test_debezium_deletes_are_tombstones(judged):
    delete, change = {"op": "d", "before": SPIKE, "after": None}, {"op": "u", "before": USUAL, "after": SPIKE}
    values = encoded({"payload": delete}, None, {"schema": None, "payload": None}, {"payload": change})
    alerts, rejects, tombstones = judged(values, payload="payload.after")
    assert (list(alerts), rejects, tombstones) == ([3], {}, 3)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (SPIKE, "there is no payload at 'a.b'"),
        ({"a": {}}, "there is no payload at 'a.b'"),
        ({"a": 3}, "not a JSON object"),
        ({"a": {"b": [1]}}, "found an array"),
        (b'{"a": {"b": {}}', "not a JSON object"),
        (b'{"a": {"b": {}}, "c": "\xff"}', "invalid UTF-8"),
        (b'{"a": {"b": {}}, "c": ' + b"[" * 5000, "over the limit"),
    ],
    ids=range(7),
)
def test_a_bad_envelope_is_rejected_and_spares_its_neighbour(judged, value, reason):
    alerts, rejects, tombstones = judged(encoded(value, {"a": {"b": SPIKE}}), payload="a.b")
    assert (list(alerts), list(rejects), tombstones) == ([1], [0], 0)
    assert reason in rejects[0]


def test_nan_is_missing_inside_an_envelope_too(judged):
    alerts, _, _ = judged(encoded({"data": SPIKE | {"bytes": float("nan")}}), payload="data")
    assert alerts[0]["event"] == SPIKE | {"bytes": None}


def test_a_private_field_is_named_within_the_payload_and_leaves_in_no_copy(judged):
    row = SPIKE | {"mail": "a@b.example"}
    alerts, _, _ = judged(encoded({"before": row, "after": row}), payload="after", private=("mail",))
    assert alerts[0]["event"] == SPIKE
    assert "a@b" not in json.dumps(alerts)


def test_debezium_in_avro(judged, registry, writers):
    write = writers.avro(record("Envelope", before=["null", AVRO], after=["null", "Event"]))
    values = [write({"before": SPIKE, "after": None}), write({"before": USUAL, "after": SPIKE})]
    alerts, rejects, tombstones = judged(values, registry, payload="after")
    assert (list(alerts), rejects, tombstones) == ([1], {}, 1)
    assert alerts[1]["event"] == SPIKE
