"""The newest alerts, in memory. In a flood it skips ahead, and counts what it skipped."""

import time
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter

from stream_svdd_topology.broker.stretches import Reader, Stretches, size
from stream_svdd_topology.console import alerts
from stream_svdd_topology.console.alerts import Filter, Row

KEPT = 10_000
PAGE = 50
_READ_AT_ONCE = 5000
_READ_S = 0.4  # an alert can be a megabyte
_SKIPS_TOLD_S = 60


@dataclass(frozen=True)
class Recent:
    """What was known at one moment. It never changes, so any thread may read it."""

    rows: tuple[Row, ...] = ()
    """Newest first."""
    held: Stretches = field(default_factory=dict)
    skipped: int = 0
    """In the last minute."""
    whole: bool = True
    """Whether nothing in the topic is missing from ``rows``."""

    def page(self, wanted: Filter) -> dict[str, object]:
        found = list(islice(filter(wanted.passes, self.rows), PAGE + 1))
        more = len(found) > PAGE or not self.whole
        return {
            "rows": [row.shown() for row in found[:PAGE]],
            "looked_at": len(self.rows),
            "skipped": self.skipped,
            "rest": [(number, held.start, held.stop) for number, held in self.held.items()] if more else [],
        }


class Tail:
    def __init__(self, name: str) -> None:
        self._name, self._whole = name, True
        self._rows: dict[str, Row] = {}
        self._next: dict[int, int] = {}
        self._skips: deque[tuple[float, int]] = deque()

    def follow(self, output: Reader) -> Recent:
        held, now_s = output.extent.now(), time.monotonic()
        waiting = {}
        for number, stretch in held.items():
            start = self._next.get(number, 0)
            waiting[number] = (
                range(max(start, stretch.start), stretch.stop) if start <= stretch.stop else stretch
            )
        share = _READ_AT_ONCE // max(sum(map(bool, waiting.values())), 1) + 1
        newest = {number: stretch[-share:] for number, stretch in waiting.items()}
        for row in sorted(
            alerts.rows(output.read(newest, _READ_S), self._name), key=attrgetter("written_ms")
        ):
            self._rows.setdefault(row.id, row)  # a replay repeats ids
        skipped = size(waiting) - size(newest) + size(output.unread)
        if skipped and self._next:  # what was there before the console is no flood
            self._skips.append((now_s, skipped))
        while self._skips and now_s - self._skips[0][0] > _SKIPS_TOLD_S:
            self._skips.popleft()
        self._next = {number: stretch.stop for number, stretch in held.items()}
        self._whole &= not skipped and len(self._rows) <= KEPT
        for subject in list(self._rows)[:-KEPT]:
            del self._rows[subject]
        return Recent(tuple(reversed(self._rows.values())), held, sum(n for _, n in self._skips), self._whole)
