"""Entity state in Kafka: written in the background, and read back by a partition's next owner."""

import logging
import time
from collections.abc import Iterator

from stream_svdd import wire
from stream_svdd.entities.snapshots import Snapshot, pieces, restore
from stream_svdd.pipeline import Pipeline
from stream_svdd_topology.broker import reading
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.broker.topics import Topics
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.progress import Progress

log = logging.getLogger(__name__)

_SWEEP_EVERY_S = 10.0
_BYTES_PER_S = 2_000_000  # a million entities take about four minutes a sweep


class Keeper:
    """Each sweep rewrites a partition's keys ``PARTITION:0`` onwards, so compaction keeps one copy."""

    def __init__(self, settings: Settings, pipeline: Pipeline, outbox: Outbox, progress: Progress) -> None:
        self._settings, self._pipeline, self._outbox, self._progress = settings, pipeline, outbox, progress
        self._topic = Topics.of(settings).entities
        self._unread: set[int] = set()
        self._saved_at: dict[int, int | None] = {}
        self._piece_counts: dict[int, int] = {}
        self._sweep: Iterator[int] = iter(())
        self._next_s = time.monotonic() + _SWEEP_EVERY_S

    @property
    def must_read(self) -> bool:
        return bool(self._unread) and self._active

    def take_up(self, partitions: list[int]) -> None:
        self._unread.update(partitions)

    def read(self) -> None:
        """Restore the new partitions' entities. This blocks, and comes before their first event."""
        stage, started_s = self._pipeline.stage, time.monotonic()
        for message in reading.read(self._settings, self._topic, idle_s=0):
            try:
                partition, index = map(int, (message.key() or b"").split(b":"))
                if partition in self._unread and (value := message.value()):
                    self._piece_counts[partition] = max(self._piece_counts.get(partition, 0), index + 1)
                    snapshot = wire.unpack(value, Snapshot)
                    if snapshot.entity == self._pipeline.roles.entity:
                        restore(stage, snapshot, self._progress.next_offset(partition))
            except (ValueError, LookupError, TypeError) as error:
                log.error("skipped stored entities", extra={"offset": message.offset(), "reason": str(error)})
        self._saved_at |= {partition: self._progress.next_offset(partition) for partition in self._unread}
        self._unread.clear()
        seconds = round(time.monotonic() - started_s, 2)
        log.info("entities restored", extra={"entities": len(stage.store or ()), "seconds": seconds})

    def tick(self) -> None:
        """Write a little, if it is time to."""
        if self._active and time.monotonic() >= self._next_s:
            size = next(self._sweep, None)
            if size is None:
                self._sweep = self._write(list(self._saved_at))
            self._next_s = time.monotonic() + (_SWEEP_EVERY_S if size is None else size / _BYTES_PER_S)

    def let_go(self, partitions: list[int], *, save: bool) -> None:
        self._sweep = iter(())
        for _ in self._write(partitions if save else []):
            if self._outbox.backlog > 20:  # or all the entities would be in memory twice
                self._outbox.flush()
        for partition in partitions:
            self._unread.discard(partition)
            self._saved_at.pop(partition, None)
        if self._pipeline.stage.store is not None:
            self._pipeline.stage.store.drop(partitions)

    @property
    def _active(self) -> bool:
        return self._pipeline.detector is not None and self._pipeline.stage.store is not None

    def _write(self, partitions: list[int]) -> Iterator[int]:
        """Yield the size of each record."""
        stage, entity = self._pipeline.stage, self._pipeline.roles.entity
        for partition in filter(self._saved_at.__contains__, partitions):
            started_at, count = self._progress.next_offset(partition), 0
            if started_at == self._saved_at[partition]:
                continue
            for count, arrays in enumerate(pieces(stage, partition, self._outbox.room), 1):
                offset = self._progress.next_offset(partition) or 0
                snapshot = Snapshot(
                    partition=partition, next_offset=offset, entity=entity, names=stage.names, arrays=arrays
                )
                if len(value := wire.pack(snapshot)) <= self._outbox.room - 50:
                    self._outbox.write(self._topic, f"{partition}:{count - 1}", value)
                yield len(value)
            for index in range(count, self._piece_counts.get(partition, 0)):
                self._outbox.write(self._topic, f"{partition}:{index}", None)
            self._saved_at[partition], self._piece_counts[partition] = started_at, count
