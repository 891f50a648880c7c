"""A consumer group's records, in whole batches."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from stream_svdd_topology.broker import clients
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

WAIT_S = 0.05
_JOIN_S = 15.0  # a group waits 10 s for a member that was killed
_REJOIN_S = 40.0
_FIXED = {
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
}


class Feed:
    """The callbacks run inside ``poll``, so never while a batch is being handled.

    They run off the event loop, and may block for as long as the brokers are away.
    """

    def __init__(
        self,
        settings: Settings,
        group: str,
        topic: str,
        fixed: dict[str, Any],
        *,
        on_assign: Callable[[list[int]], None] = lambda _: None,
        on_revoke: Callable[[list[int], bool], None],
    ) -> None:
        """``on_revoke`` is also told whether the partitions are lost, so that nothing can be committed."""
        self.topic, self._group = topic, group
        self.assigned: set[int] = set()
        self.starts: dict[int, int] = {}
        """Where reading began in each partition that has been heard from. Only those can be sought in."""
        self.ends: dict[int, int] = {}
        """The partitions whose end the last poll reached. It may lie past their last record."""
        self._on_assign, self._on_revoke = on_assign, on_revoke
        self._revoked: set[int] = set()
        self._connect = partial(clients.consumer, settings, group, _FIXED | fixed)
        # Under the newer protocol, joining never waits, and a member with no partitions is told nothing.
        self._joins_wait = clients.has_classic_groups(settings)
        self._outside_since_s: float | None = time.monotonic()
        self._subscribe()

    @property
    def fault(self) -> str | None:
        since_s = self._outside_since_s
        waits = self._joins_wait and since_s is not None and time.monotonic() - since_s > _JOIN_S
        return f"waiting to join group {self._group!r}" if waits else None

    async def poll(self, limit: int) -> list[Message]:
        return await asyncio.to_thread(self._poll, limit)

    async def close(self) -> None:
        # An assignment may still arrive, and a consumer that is closing answers no questions about it.
        self._on_assign = lambda _: None
        await asyncio.to_thread(self.consumer.close)

    def places(self, offsets: dict[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self.topic, number, offset) for number, offset in offsets.items()]

    def seek(self, offsets: dict[int, int]) -> None:
        for place in self.places(offsets):
            self.consumer.seek(place)
            self.ends.pop(place.partition, None)

    def watermarks(self, partition: int) -> tuple[int, int]:
        """A partition's first and next offsets as of the last fetch, or negative before one."""
        return self.consumer.get_watermark_offsets(TopicPartition(self.topic, partition), cached=True)

    def _subscribe(self) -> None:
        self.consumer, self._subscribed_s = self._connect(), time.monotonic()
        self.consumer.subscribe(
            [self.topic],
            on_assign=self._assign,
            on_revoke=partial(self._revoke, lost=False),
            on_lost=partial(self._revoke, lost=True),
        )

    def _keep_joining(self) -> None:
        """After an outage, a request to join may get no answer, and its client would wait five minutes."""
        now_s = time.monotonic()
        if self._outside_since_s is None:
            self._outside_since_s = None if self.consumer.memberid() else now_s
        elif now_s - max(self._outside_since_s, self._subscribed_s) > _REJOIN_S:
            log.warning("still outside the group; trying with a new client", extra={"group": self._group})
            stalled = self.consumer
            self._subscribe()
            threading.Thread(target=stalled.close, daemon=True).start()

    def _poll(self, limit: int) -> list[Message]:
        if self._joins_wait and not self.assigned:
            self._keep_joining()
        self.ends, self._revoked = {}, set()
        messages = self.consumer.consume(limit, 0)
        # With a time-out, consume() would wait for a full batch. So wait for one record, and take the rest.
        if not messages and (first := self.consumer.poll(WAIT_S)) is not None:
            messages = [first, *self.consumer.consume(limit, 0)]
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not self._is_event_of_client(message)]
        if unheard := self.assigned - self.starts.keys():
            firsts = self.ends | {m.partition() or 0: m.offset() or 0 for m in reversed(messages)}
            self.starts |= {number: firsts[number] for number in unheard & firsts.keys()}
        if self._revoked:
            # These were fetched before or after the rebalance. Whoever has them now reads them again.
            self.seek({number: self.starts[number] for number in self._revoked & self.starts.keys()})
            self.ends = {number: end for number, end in self.ends.items() if number not in self._revoked}
            messages = [message for message in messages if message.partition() not in self._revoked]
        return messages

    def _is_event_of_client(self, message: Message) -> bool:
        error = message.error()
        if error is None:
            return False
        if error.code() == KafkaError._PARTITION_EOF:
            self.ends[message.partition() or 0] = message.offset() or 0
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise clients.describe(f"use group {self._group!r}", error)
        elif error.code() == KafkaError._FATAL or "AUTHORIZATION" in error.name():
            raise clients.describe(f"read topic {self.topic!r}", error)
        else:
            log.warning("the consumer reported an error", extra={"topic": self.topic, "reason": error.str()})
        return True

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if consumer is not self.consumer:
            return
        self._outside_since_s = None
        if numbers := [place.partition for place in partitions]:
            log.info("partitions assigned", extra={"topic": self.topic, "partitions": numbers})
            self.assigned.update(numbers)
            self._on_assign(numbers)

    def _revoke(self, consumer: Consumer, partitions: list[TopicPartition], *, lost: bool) -> None:
        if consumer is not self.consumer:
            return
        if lost:
            self._outside_since_s = time.monotonic()
        numbers = [place.partition for place in partitions]
        log.info("partitions revoked", extra={"topic": self.topic, "partitions": numbers, "lost": lost})
        self._revoked.update(numbers)
        self.assigned.difference_update(numbers)
        self.starts = {number: start for number, start in self.starts.items() if number in self.assigned}
        self._on_revoke(numbers, lost)
