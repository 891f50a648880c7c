import json
import math
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from tests.e2e.harness import SPIKE, baseline
from tests.formats.writers import AVRO, PROTO, record

MOMENT = datetime(2027, 1, 2, 9, 0, 0, 120_000, UTC)
FORMATS = ["avro", "protobuf", "json"]


def opened(registry, *values):
    assert registry.fetch(registry.lacks(values))
    events, rejects = registry.open(values)
    assert rejects == {}
    return list(map(json.loads, events))


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gets_the_alerts_that_plain_json_does(judged, registry, writers, kind):
    events = [*baseline(50), SPIKE, SPIKE | {"latency": 100, "bytes": 0}]
    expected, _, _ = judged([json.dumps(event).encode() for event in events])
    alerts, rejects, _ = judged(list(map(getattr(writers, kind)(), events)), registry)
    assert expected.keys() >= {50, 51}
    assert rejects == {}
    for alert in (*alerts.values(), *expected.values()):
        del alert["time"]
    assert alerts == expected


def test_formats_and_versions_mix_on_one_topic(judged, registry, writers):
    wider = record(latency="double", bytes=["null", "long"], region="string", retries="int")
    later = [SPIKE | {"bytes": None, "retries": 2}, SPIKE | {"retries": 0}]
    values = [
        *(getattr(writers, kind)()(SPIKE) for kind in FORMATS),
        json.dumps(SPIKE).encode(),
        writers.avro(wider)(later[0]),
        writers.protobuf(PROTO.replace("= 3;", "= 3; int32 retries = 4;"))(SPIKE),
        None,
    ]
    alerts, rejects, tombstones = judged(values, registry)
    assert [alert["event"] for alert in alerts.values()] == [SPIKE] * 4 + later
    assert (rejects, tombstones) == ({}, 1)


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_infinity_alerts_and_nan_is_missing(judged, registry, writers, kind):
    write = getattr(writers, kind)()
    alerts, _, _ = judged([write(SPIKE | {"latency": x}) for x in (math.nan, -math.inf)], registry)
    assert {offset: alert["event"]["latency"] for offset, alert in alerts.items()} == {1: "-Infinity"}


@pytest.mark.parametrize("kind", FORMATS)
def test_damaged_records_are_rejected_or_scored_and_spare_their_neighbour(judged, registry, writers, kind):
    good, rng = getattr(writers, kind)()(SPIKE), np.random.default_rng(0)
    cut = [good[:end] for end in range(1, len(good))]
    damaged = [good[: rng.integers(5, len(good))] + rng.bytes(rng.integers(1, 20)) for _ in range(500)]
    alerts, rejects, tombstones = judged([*cut, *damaged, good], registry)
    assert rejects.keys() >= {0, 1, 2, 3, 4}
    assert alerts[len(cut) + len(damaged)]["event"] == SPIKE
    assert tombstones == 0


def test_without_a_registry_the_reject_names_the_setting(judged, writers):
    assert "--schema-registry" in judged([writers.avro()(SPIKE)])[1][0]


def test_avro_types(registry, writers):
    schema = record(
        raw="bytes",
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        at={"type": "long", "logicalType": "timestamp-millis"},
        day={"type": "int", "logicalType": "date"},
        key={"type": "string", "logicalType": "uuid"},
        loads={"type": "map", "values": {"type": "array", "items": "float"}},
    )
    event = {"raw": b"\xff", "price": Decimal("-12.50"), "at": MOMENT, "day": date(2027, 1, 2)}
    event |= {"key": uuid.UUID(int=1), "loads": {"a": [0.5, math.inf]}}
    assert opened(registry, writers.avro(schema)(event)) == [
        {
            "raw": "/w==",
            "price": -12.5,
            "at": "2027-01-02T09:00:00.120000Z",
            "day": "2027-01-02",
            "key": "00000000-0000-0000-0000-000000000001",
            "loads": {"a": [0.5, "Infinity"]},
        }
    ]


def test_references_are_fetched_with_their_schema(server, registry, writers):
    writers.client.register_schema("event", Schema(json.dumps(AVRO), "AVRO"))
    outer = Schema(json.dumps(record("Outer", inner="Event")), "AVRO", [SchemaReference("Event", "event", 1)])
    source = 'syntax = "proto3"; import "event.proto"; message Outer { Event inner = 1; }'
    values = [
        write({"inner": SPIKE})
        for write in (writers.avro(outer), writers.protobuf(source, "Outer", event=PROTO))
    ]
    assert registry.fetch(registry.lacks(values))
    server.failure = 503
    assert opened(registry, *values) == [{"inner": SPIKE}] * 2


def test_protobuf_types(registry, writers):
    source = """syntax = "proto3";
    package shop;
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/duration.proto";
    import "google/protobuf/wrappers.proto";
    import "google/protobuf/struct.proto";
    import "confluent/type/decimal.proto";
    message Order {
      enum State { NEW = 0; PAID = 1; }
      uint64 item_count = 1; optional int32 retries = 2; State state = 3; bytes raw = 4; bool paid = 5;
      google.protobuf.Timestamp at = 6; google.protobuf.Duration took = 7; google.protobuf.Int32Value age = 8;
      google.protobuf.Struct tags = 9; confluent.type.Decimal price = 10; repeated float loads = 11;
      map<int32, State> states = 12; repeated Order parts = 13;
      oneof by { string card = 14; int32 cash = 15; }
    }"""
    write = writers.protobuf(source, "shop.Order")
    event = {"item_count": 2**63, "retries": 0, "state": 7, "raw": b"\xff", "paid": True, "at": MOMENT}
    event |= {"took": {"seconds": 1, "nanos": 500_000_000}, "age": {"value": 0}, "tags": {"a": 1}}
    event |= {
        "price": {"value": b"\xfb\x1e", "scale": 2},
        "loads": [0.5],
        "states": {3: 1},
        "parts": [{}],
        "cash": 0,
    }
    empty, full = opened(registry, write({}), write(event))
    zeros = {
        "item_count": 0,
        "state": "NEW",
        "raw": "",
        "paid": False,
        "loads": [],
        "states": {},
        "parts": [],
    }
    assert empty == zeros | dict.fromkeys(["retries", "at", "took", "age", "tags", "price", "card", "cash"])
    spelled = {"state": "7", "raw": "/w==", "at": "2027-01-02T09:00:00.120Z", "took": 1.5, "age": 0}
    assert full == event | spelled | {"price": -12.5, "states": {"3": "PAID"}, "parts": [empty], "card": None}


def test_a_record_may_be_any_message_of_its_file(registry, writers):
    source = """syntax = "proto2";
    message Z { optional int32 z = 1; }
    message A {
      optional int32 a = 1 [default = 5];
      message Y { optional int32 y = 1; }
      message B { optional int32 b = 1; }
    }
    message M { }"""
    values = [writers.protobuf(source, name)({}) for name in ("Z", "A", "A/Y", "A/B", "M")]
    assert opened(registry, *values) == [{"z": None}, {"a": 5}, {"y": None}, {"b": None}, {}]


def test_an_avro_union_of_references_that_share_one(registry, writers):
    def referring(schema, *names):
        return Schema(json.dumps(schema), "AVRO", [SchemaReference(f"{n}.avsc", n, 1) for n in names])

    writers.client.register_schema("event", referring(AVRO | {"namespace": "shop"}))
    for name in ("Sale", "Refund"):
        writers.client.register_schema(name, referring(record(name, **{name: "shop.Event"}), "event"))
    write = writers.avro(referring(["Sale", "Refund"], "Sale", "Refund"))
    events = [{"Sale": SPIKE}, {"Refund": SPIKE}]
    assert opened(registry, *map(write, events)) == events
