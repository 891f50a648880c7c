import json
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from deploy.kafka.local import free_port
from stream_svdd.errors import UserError
from stream_svdd_topology.client import AlertReader, DeliveryError, EventSender, Model, Reason, Source

ALERT = {
    "schema": 1,
    "id": "stream-svdd:events:2:1041:1798880400120",
    "time": "2027-01-02T09:00:00.120Z",
    "score": 3.4,
    "p_value": 2e-7,
    "source": {"topic": "events", "partition": 2, "offset": 1041},
    "entity": None,
    "incident": None,
    "model": {"kind": "elt", "version": 7},
    "reasons": [{"field": "latency", "value": 300, "expected": 101.2, "share": 0.93}],
    "event": {"latency": 300, "bytes": 2011, "region": "eu"},
}


def alert(id, **changes):
    return json.dumps({**ALERT, "id": id, **changes}).encode()


def ids(alerts):
    return [alert.id for alert in alerts]


@pytest.fixture(scope="module")
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka.brokers) as admin:
        yield admin


@pytest.fixture
def topic(admin):
    name = f"client-{uuid.uuid4().hex}"
    spec = {"num_partitions": 1, "configs": {"max.message.bytes": "100000"}}
    admin.create_topics({name: spec}, wait_for_metadata=True)
    return name


@pytest.fixture
def write(kafka, topic):
    def write(*values, partition=0):
        with KafkaProducer(bootstrap_servers=kafka.brokers) as producer:
            for value in values:
                producer.send(topic, value, key=b"key", partition=partition).get()

    return write


@pytest.fixture
def reader(kafka, topic):
    def reader(**options):
        return AlertReader(kafka.brokers, topic, **{"idle_timeout_s": 10, "fetch_max_wait_ms": 20} | options)

    return reader


def test_events_arrive_as_json_with_their_key_and_timestamp(kafka, topic):
    with EventSender(kafka.brokers, topic) as sender:
        sender.send({"a": np.float64(1.5), "b": float("nan")}, key="pump", timestamp_ms=1_700_000_000_000)
        sender.send({"a": {"nested": "é"}})
    with KafkaConsumer(
        topic, bootstrap_servers=kafka.brokers, auto_offset_reset="earliest", consumer_timeout_ms=10_000
    ) as consumer:
        first, second = islice(consumer, 2)
    assert json.loads(first.value) == {"a": 1.5, "b": None}
    assert (first.key, first.timestamp) == (b"pump", 1_700_000_000_000)
    assert (second.key, json.loads(second.value)) == (None, {"a": {"nested": "é"}})


@pytest.mark.parametrize("size", [200_000, 2_000_000], ids=["refused by the broker", "refused by the client"])
def test_a_failed_delivery_raises(kafka, topic, size):
    with pytest.raises(DeliveryError, match=topic), EventSender(kafka.brokers, topic) as sender:
        sender.send({"text": "x" * size})


def test_a_missing_topic_is_named(kafka):
    with pytest.raises(UserError, match="no-such-topic"):
        EventSender(kafka.brokers, "no-such-topic", max_block_ms=200)
    with pytest.raises(UserError, match="no-such-topic"):
        AlertReader(kafka.brokers, "no-such-topic")


@pytest.mark.parametrize("client", [EventSender, AlertReader])
def test_an_unreachable_broker_is_named(client):
    brokers = f"127.0.0.1:{free_port()}"
    with pytest.raises(UserError, match=brokers):
        client(brokers, bootstrap_timeout_ms=200)


def test_alerts_are_typed_and_tolerate_new_keys(write, reader):
    reasons = [{"field": "f", "value": value, "expected": None, "share": 0.5} for value in ("eu", True)]
    write(
        alert("a", added_later=1),
        alert("b", event=None, event_omitted=True, incident="i-1", reasons=reasons),
    )
    with reader(from_start=True) as alerts:
        plain, large = islice(alerts, 2)
    assert plain.time == datetime(2027, 1, 2, 9, 0, 0, 120_000, UTC)
    assert (plain.score, plain.p_value, plain.event) == (3.4, 2e-7, ALERT["event"])
    assert (plain.source, plain.model) == (Source("events", 2, 1041), Model("elt", 7))
    assert plain.reasons == (Reason("latency", 300, 101.2, 0.93),)
    assert (large.event, large.event_omitted, large.incident) == (None, True, "i-1")
    assert [repr(reason.value) for reason in large.reasons] == ["'eu'", "True"]


def test_records_that_are_not_alerts_are_skipped(write, reader):
    deep = b'{"event": {"a":' + b"[" * 20_000
    junk = [None, b"", b"[1]", b"{}", b"not json", b'{"id": "\xff"}', deep, alert("x", score="high")]
    write(*junk, alert("a"))
    with reader(from_start=True) as alerts:
        assert next(alerts).id == "a"
        assert alerts.skipped == len(junk)


def test_an_event_that_python_cannot_hold_does_not_cost_its_alert(write, reader):
    cells = [b"1e999", b"9" * 5000, b'"\xff"']
    write(*(alert(str(n), event={"a": "CELL"}).replace(b'"CELL"', cell) for n, cell in enumerate(cells)))
    with reader(from_start=True) as alerts:
        assert [(a.id, a.event, a.event_omitted) for a in islice(alerts, 3)] == [
            (n, None, True) for n in "012"
        ]


def test_only_recent_repeats_are_dropped(write, reader):
    write(*map(alert, "abacaz"))
    with reader(from_start=True, remember=2) as alerts:
        assert ids(islice(alerts, 5)) == list("abcaz")


def test_aborted_transactions_are_not_read(kafka, topic, reader):
    with KafkaProducer(bootstrap_servers=kafka.brokers, transactional_id=topic) as producer:
        producer.init_transactions()
        for id, end in [("aborted", producer.abort_transaction), ("kept", producer.commit_transaction)]:
            producer.begin_transaction()
            producer.send(topic, alert(id)).get()
            end()
    with reader(from_start=True) as alerts:
        assert next(alerts).id == "kept"


@pytest.mark.parametrize("grouped", [False, True])
def test_reading_starts_when_the_reader_is_made(topic, write, reader, grouped):
    write(alert("before"))
    with reader(group=topic if grouped else None) as alerts:
        write(alert("after"))
        assert next(alerts).id == "after"


def test_an_idle_reader_ends_and_can_go_on(write, reader):
    with reader(idle_timeout_s=0.5) as alerts:
        assert list(alerts) == []
        write(alert("a"))
        assert ids(alerts) == ["a"]


def test_a_group_gets_again_the_alert_that_it_was_handling(topic, write, reader):
    write(*map(alert, "abc"))
    with pytest.raises(OSError, match="pager"), reader(group=topic, from_start=True) as alerts:
        for received in alerts:
            if received.id == "b":
                raise OSError("the pager is down")
    with reader(group=topic, from_start=True) as alerts:
        assert ids(islice(alerts, 2)) == ["b", "c"]


def test_a_group_misses_nothing_between_its_runs(topic, write, reader):
    reader(group=topic).close()
    write(alert("between"))
    with reader(group=topic) as alerts:
        assert next(alerts).id == "between"


def test_a_partition_added_later_is_read(admin, topic, write, reader):
    write(alert("before"))
    with reader(metadata_max_age_ms=200) as alerts:
        admin.create_partitions({topic: 2})
        admin.wait_for_topics([topic])
        write(alert("added"), partition=1)
        assert next(alerts).id == "added"


def test_the_client_imports_nothing_heavy():
    code = "import sys, stream_svdd_topology.client; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "kafka" in modules
    assert not modules & {"faust", "numpy", "confluent_kafka"}
