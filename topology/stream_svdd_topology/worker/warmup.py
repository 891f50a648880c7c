"""A scorer's cold start: sample, pause, and go back to the beginning once there is a model."""

import time
from collections import Counter

from stream_svdd_topology.worker.batch import EventBatch
from stream_svdd_topology.worker.feed import Feed

_PATIENCE_S = 20.0


class Warmup:
    """Each partition gives a whole warm-up, so that the trainer can take the earliest events of them all."""

    def __init__(self, feed: Feed, events: int) -> None:
        self._feed, self._events = feed, events
        self._firsts: dict[int, int] = {}
        self._sampled: Counter[int] = Counter()
        self._paused: set[int] = set()
        self._paused_s = 0.0

    def note(self, batch: EventBatch) -> None:
        self._firsts = batch.firsts | self._firsts
        self._sampled.update(batch.partitions.tolist())
        if (
            full := {number for number, count in self._sampled.items() if count >= self._events}
            - self._paused
        ):
            self._feed.consumer.pause(self._feed.places(dict.fromkeys(full, 0)))
            self._paused |= full
            self._paused_s = time.monotonic()

    def tick(self) -> None:
        """Offer more if no model comes: the trainer may have found nothing to learn in the first events."""
        if self._paused and time.monotonic() - self._paused_s > _PATIENCE_S:
            self._resume(set(self._paused))

    def rewind(self) -> None:
        self._resume(set(self._paused))
        self._feed.seek(self._firsts)
        self._firsts = {}

    def forget(self, partitions: list[int]) -> None:
        self._resume(self._paused.intersection(partitions))  # a pause would outlive the assignment
        for partition in partitions:
            self._firsts.pop(partition, None)
            del self._sampled[partition]

    def _resume(self, partitions: set[int]) -> None:
        if partitions:
            self._feed.consumer.resume(self._feed.places(dict.fromkeys(partitions, 0)))
        for partition in partitions:
            self._paused.remove(partition)
            del self._sampled[partition]
