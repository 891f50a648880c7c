"""How far each of a scorer's partitions has been handled."""

import logging
import time

import numpy as np
from confluent_kafka import KafkaException, TopicPartition

from stream_svdd.arrays import Ints
from stream_svdd_topology.broker import clients
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.feed import Feed

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._next: dict[int, int] = {}
        self._uncommitted: dict[int, int] = {}

    def resume(self, partitions: list[int]) -> None:
        """Learn where the group left off, however long that takes: a loss could go unseen without it."""
        places = self._feed.places(dict.fromkeys(partitions, 0))
        while True:
            try:
                committed = self._feed.consumer.committed(places, clients.TIMEOUT_S)
                break
            except KafkaException as failure:
                if "AUTHORIZATION" in failure.args[0].name():
                    raise clients.describe("read the group's offsets", failure.args[0]) from failure
                log.warning("waiting for the group's offsets", extra={"reason": failure.args[0].str()})
                time.sleep(0.5)
        self._next.update({place.partition: place.offset for place in committed if place.offset >= 0})

    def rewind(self) -> None:
        """Read again from where ``resume`` found the group, or else from where we began."""
        self._feed.seek(
            {number: self._next.get(number, start) for number, start in self._feed.starts.items()}
        )

    def next_offset(self, partition: int) -> int | None:
        return self._next.get(partition)

    def advance(self, nexts: dict[int, int]) -> None:
        """Note offsets before which everything has been emitted."""
        self._next.update(nexts)
        self._uncommitted.update(nexts)

    def reach_ends(self) -> None:
        """Step over what follows a partition's last record: transaction markers and aborted events."""
        ends = {number: end for number, end in self._feed.ends.items() if end > self._next.get(number, 0)}
        self.check_for_loss({number: np.array([end]) for number, end in ends.items()})
        self.advance(ends)

    def check_for_loss(self, fetched: dict[int, Ints]) -> None:
        """Report the jumps that retention caused. Compaction and transactions leave harmless gaps too."""
        for partition, offsets in fetched.items():
            expected = self._next.setdefault(partition, int(offsets[0]))
            if offsets[-1] - expected < len(offsets):
                continue
            starts = np.append(expected, offsets[:-1] + 1)
            sizes = np.maximum(np.minimum(offsets, self._feed.watermarks(partition)[0]) - starts, 0)
            if sizes.any():
                first, size = int(starts[sizes.argmax()]), int(sizes.max())
                lost = {
                    "topic": self._feed.topic,
                    "partition": partition,
                    "first": first,
                    "last": first + size - 1,
                }
                log.error("retention removed events before they were scored", extra=lost)
                metrics.EXPIRED.inc(int(sizes.sum()))
                self._next[partition] = first + size

    def uncommitted(self) -> list[TopicPartition]:
        places, self._uncommitted = self._feed.places(self._uncommitted), {}
        return places

    def forget(self, partitions: list[int]) -> None:
        for partition in partitions:
            self._next.pop(partition, None)
            self._uncommitted.pop(partition, None)

    def lag(self) -> int:
        marks = {partition: self._feed.watermarks(partition) for partition in self._feed.assigned}
        return sum(
            max(high - self._next.get(number, low), 0) for number, (low, high) in marks.items() if high > 0
        )
