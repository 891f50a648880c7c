"""``send``, on librdkafka's embedded broker."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Producer

from stream_svdd.features.limits import MAX_VALUES
from stream_svdd_topology.broker import reading
from stream_svdd_topology.sending import send_file
from stream_svdd_topology.settings import Settings


def test_a_row_past_a_limit_costs_the_others_neither_their_place_nor_their_key(tmp_path):
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    (node,) = broker.list_topics("events", 10).brokers.values()
    settings, data = Settings(brokers=f"{node.host}:{node.port}"), tmp_path / "rows.parquet"
    pq.write_table(pa.table({"host": ["a", "b", "c"], "loads": [[1], [0] * (MAX_VALUES + 1), [2]]}), data)

    assert send_file(settings, data, "host", None) == 3
    keys = {json.loads(m.value())["host"]: m.key() for m in reading.read(settings, "events", idle_s=0)}
    assert keys == {"a": b"a", "b": None, "c": b"c"}
