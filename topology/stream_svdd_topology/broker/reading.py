"""Read a whole topic once, with no consumer group."""

import time
from collections.abc import Iterator

from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings

NOW = -1
"""As ``since_ms``: Kafka's name for the end of a partition."""


def read(
    settings: Settings, topic: str, *, since_ms: int = 0, idle_s: float | None = None
) -> Iterator[Message]:
    """Yield the committed records from a time on, until none is left and ``idle_s`` have passed since."""
    admin = clients.admin(settings)
    topics.require(admin, [topic])
    unfinished = set(topics.listing(admin).topics[topic].partitions)
    fixed = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "earliest"}
    consumer = clients.consumer(settings, settings.name, fixed)
    try:
        with clients.explained(f"read topic {topic!r}"):
            starts = [TopicPartition(topic, number, since_ms or OFFSET_BEGINNING) for number in unfinished]
            consumer.assign(consumer.offsets_for_times(starts, clients.TIMEOUT_S) if since_ms else starts)
        heard_s = time.monotonic()
        while unfinished or idle_s is None or time.monotonic() - heard_s < idle_s:
            for message in consumer.consume(1000, 0.05):
                if (error := message.error()) is None:
                    yield message
                    heard_s = time.monotonic()
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # for a group that we never join
                    raise clients.describe(f"read topic {topic!r}", error)
    finally:
        consumer.close()
