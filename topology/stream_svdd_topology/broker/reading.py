"""Read a whole topic once, with no consumer group."""

import time
from collections.abc import Iterator

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, Message, TopicPartition

from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings


def read(
    settings: Settings,
    topic: str,
    *,
    from_start: bool = True,
    idle_s: float | None = None,
    to_end: bool = False,
) -> Iterator[Message]:
    """Yield committed records until ``idle_s`` pass without one or, with ``to_end``, until none is left."""
    admin = clients.admin(settings)
    topics.require(admin, [topic])
    fixed = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "earliest"}
    consumer = clients.consumer(settings, settings.name, fixed)
    try:
        with clients.explained(f"read topic {topic!r}"):
            unfinished = set(admin.list_topics(topic, clients.TIMEOUT_S).topics[topic].partitions)
        start = OFFSET_BEGINNING if from_start else OFFSET_END
        consumer.assign([TopicPartition(topic, number, start) for number in unfinished])
        heard_s = time.monotonic()
        while unfinished or not (to_end or (idle_s is not None and time.monotonic() - heard_s > idle_s)):
            for message in consumer.consume(1000, 0.05):
                if (error := message.error()) is None:
                    yield message
                    heard_s = time.monotonic()
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                else:
                    raise clients.describe(f"read topic {topic!r}", error)
    finally:
        consumer.close()
