"""Alerts from anywhere in the output topic, newest first, a bounded piece of work at a time."""

import heapq
import math
import time
from collections import deque
from collections.abc import Iterator
from operator import itemgetter

from stream_svdd_topology.broker.stretches import Reader, size
from stream_svdd_topology.console import alerts
from stream_svdd_topology.console.alerts import Filter, Row
from stream_svdd_topology.operations import periods

PAGE = 100
_WORK_S = 1.0
_BLOCK_S = 0.25
_MOST_IN_BLOCK = 16_384

Rest = list[tuple[int, int, int]]
"""What is left to search: partitions, each with its first offset and the one after its last."""


def search(output: Reader, name: str, wanted: Filter, rest: Rest | None) -> dict[str, object]:
    """Hand ``rest`` back to go on from where the last page ended."""
    if rest is None:
        left = periods.between(output, wanted.since, wanted.until)
    else:
        held = output.extent.now()
        left = {n: range(max(a, held[n].start), min(b, held[n].stop)) for n, a, b in rest if n in held}
    total, found, deadline = size(left), dict[str, Row](), None
    lanes = [_backward(output, name, wanted, number, stretch) for number, stretch in left.items()]
    for _, number, offset, row in heapq.merge(*lanes, key=itemgetter(0), reverse=True):
        left[number] = range(left[number].start, offset)
        if row:
            found[row.id] = row
        deadline = deadline or time.monotonic() + _WORK_S
        if len(found) >= PAGE or (row is None and time.monotonic() > deadline):
            break
    return {
        "rows": [row.shown() for row in found.values()],
        "looked_at": total - size(left),
        "rest": [(number, stretch.start, stretch.stop) for number, stretch in left.items() if stretch],
    }


def _backward(
    output: Reader, name: str, wanted: Filter, number: int, stretch: range
) -> Iterator[tuple[float, int, int, Row | None]]:
    """One partition's matches with their places, and between them how far it has got with no match."""
    length = PAGE
    while stretch:
        block, started_s = stretch[-length:], time.monotonic()
        matches, oldest_ms = deque[Row](maxlen=PAGE), math.inf
        for row in alerts.rows(output.read({number: block}), name):
            oldest_ms = min(oldest_ms, row.written_ms)
            if wanted.passes(row):
                matches.append(row)
        if time.monotonic() - started_s < _BLOCK_S:
            length = min(4 * length, _MOST_IN_BLOCK)
        yield from ((row.written_ms, number, row.offset, row) for row in reversed(matches))
        reached = (
            (matches[0].written_ms, matches[0].offset) if len(matches) == PAGE else (oldest_ms, block.start)
        )
        yield reached[0], number, reached[1], None
        stretch = range(stretch.start, reached[1])
