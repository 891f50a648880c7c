"""Read a whole topic once, with no consumer group."""

import time
from collections.abc import Iterator
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings

NOW = -1
"""As ``since_ms``: Kafka's name for the end of a partition."""
_LOOK_EVERY_S = 5.0


def batches(
    settings: Settings, topic: str, *, since_ms: int = 0, idle_s: float | None = None
) -> Iterator[list[Message]]:
    """Yield the committed records from a time on, until none is left and ``idle_s`` have passed since."""
    admin = clients.admin(settings)
    topics.require(admin, [topic])
    unfinished = set(topics.listing(admin).topics[topic].partitions)
    consumer = clients.reader(settings)
    try:
        with clients.explained(f"read topic {topic!r}"):
            starts = [TopicPartition(topic, number, since_ms or OFFSET_BEGINNING) for number in unfinished]
            # Left to find the beginning, a consumer that knows no leaders yet would wait half a second.
            consumer.assign(consumer.offsets_for_times(starts, clients.TIMEOUT_S))
        heard_s = looked_s = time.monotonic()
        while unfinished or idle_s is None or time.monotonic() - heard_s < idle_s:
            if idle_s != 0 and time.monotonic() - looked_s > _LOOK_EVERY_S:
                _take_up_added(consumer, topic)
                looked_s = time.monotonic()
            records = []
            for message in consumer.consume(1000, 0.05):
                if (error := message.error()) is None:
                    records.append(message)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # for a group that we never join
                    raise clients.describe(f"read topic {topic!r}", error)
            if records:
                yield records
                heard_s = time.monotonic()
    finally:
        consumer.close()


def read(
    settings: Settings, topic: str, *, since_ms: int = 0, idle_s: float | None = None
) -> Iterator[Message]:
    for records in batches(settings, topic, since_ms=since_ms, idle_s=idle_s):
        yield from records


def _take_up_added(consumer: Consumer, topic: str) -> None:
    """Only a group is told of new partitions. All that they hold came after the start."""
    with suppress(KafkaException):  # the brokers are away, and a later look will do
        numbers = consumer.list_topics(topic, timeout=1).topics[topic].partitions.keys()
        if added := numbers - {place.partition for place in consumer.assignment()}:
            consumer.incremental_assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in added])
