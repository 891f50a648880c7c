"""What the commands are set beside. Each is a process that imports only what it uses."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.processes import peak_bytes

_CONSUMER = {"group.id": "bare", "auto.offset.reset": "earliest", "enable.auto.commit": False}


def arrow_table(path: Path) -> Any:
    """A whole file, by pyarrow's own reader."""
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet

    readers = {".csv": pyarrow.csv.read_csv, ".jsonl": pyarrow.json.read_json}
    return readers.get(path.suffix, pyarrow.parquet.read_table)(path)


def fit(path: str) -> tuple[Any, Any]:
    """Fit on the numbers alone, which spares it the strings."""
    import numpy as np
    from sklearn.ensemble import IsolationForest

    columns = [column.to_numpy() for column in arrow_table(Path(path)).columns if column.type == "double"]
    points = np.array(columns, np.float32).T
    return IsolationForest(random_state=0).fit(points), points


def score(path: str) -> None:
    forest, points = fit(path)
    forest.score_samples(points)


def replay(path: str) -> None:
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    for row in arrow_table(Path(path)).to_pylist():
        numbers = {name: value for name, value in row.items() if isinstance(value, float)}
        model.score_one(numbers)
        model.learn_one(numbers)


def peak(reader: str, path: str) -> None:
    """Read a file, and print the process's peak resident bytes. Linux only."""
    if reader == "pyarrow":
        arrow_table(Path(path))
    else:
        from stream_svdd.files import read_tables

        for _ in read_tables(Path(path)):
            pass
    print(peak_bytes(os.getpid()))


def produce(brokers: str, topic: str, path: str) -> None:
    from confluent_kafka import Producer

    options = {"enable.idempotence": True, "linger.ms": 20, "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": brokers, "delivery.report.only.error": True, **options})
    for line in Path(path).read_bytes().splitlines():
        producer.produce(topic, line)
    producer.flush()


def consume(brokers: str, topic: str, count: str) -> None:
    consumer, left = reader_of(brokers, topic), int(count)
    while left > 0:
        values = [message.value() for message in consumer.consume(min(left, 1000), 0.05)]
        sys.stdout.buffer.write(b"\n".join([*values, b""]))
        left -= len(values)
    consumer.close()


def connect(brokers: str) -> None:
    from confluent_kafka.admin import AdminClient

    AdminClient({"bootstrap.servers": brokers}).list_topics(timeout=10)


def forward(*flags: str) -> None:
    """Takes a worker's flags, and passes every record on unread."""
    from confluent_kafka import Producer

    given = dict(flag.removeprefix("--").split("=", 1) for flag in flags)
    consumer = reader_of(given["brokers"], given["input"])
    producer = Producer({"bootstrap.servers": given["brokers"], "enable.idempotence": True, "linger.ms": 0})
    while True:
        if message := consumer.poll(1):
            producer.produce(given["output"], message.value(), message.key())
            producer.poll(0)


def reader_of(brokers: str, topic: str) -> Any:
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    consumer = Consumer({"bootstrap.servers": brokers, "fetch.queue.backoff.ms": 5, **_CONSUMER})
    numbers = consumer.list_topics(topic, 10).topics[topic].partitions
    consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers])
    return consumer


if __name__ == "__main__":
    peers: list[Callable[..., object]] = [fit, score, replay, peak, produce, consume, connect, forward]
    {peer.__name__: peer for peer in peers}[sys.argv[1]](*sys.argv[2:])
