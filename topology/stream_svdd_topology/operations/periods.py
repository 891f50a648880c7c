"""Find the alerts of a period in the output topic.

Kafka can look up when a record was written, but an alert may be written days after its event.
So this bisects on the alerts' own times.
"""

from collections import defaultdict
from contextlib import suppress
from statistics import median_low

import msgspec

from stream_svdd_topology.broker.stretches import Reader, Stretches

DISORDER = 20_000
"""How many places out of order an alert may be and still be found, summed over the partitions."""
_PROBE = 9


class _Timed(msgspec.Struct):
    time: str


def between(reader: Reader, since: str | None, until: str | None) -> Stretches:
    """Stretches that hold the period, and a little more. Its times are spelled as alerts spell them."""
    whole = reader.extent.now()
    margin = max(DISORDER // len(whole), 1000)
    starts = _bisect(reader, whole, since, margin, inclusive=False) if since else whole
    stops = _bisect(reader, whole, until, margin, inclusive=True) if until else whole
    return {
        number: range(
            max(starts[number].start - margin, stretch.start), min(stops[number].stop + margin, stretch.stop)
        )
        for number, stretch in whole.items()
    }


def _bisect(reader: Reader, whole: Stretches, time: str, margin: int, *, inclusive: bool) -> Stretches:
    """Narrow each partition down to where it passes ``time``."""
    around, undated = dict(whole), set[int]()
    while middles := {n: s[len(s) // 2] for n, s in around.items() if len(s) > margin and n not in undated}:
        times = defaultdict(list)
        for message in reader.read({n: range(middle, middle + _PROBE) for n, middle in middles.items()}):
            with suppress(ValueError, RecursionError):  # others may write to this topic too
                times[message.partition()].append(
                    msgspec.json.decode(message.value() or b"", type=_Timed).time
                )
        for number, middle in middles.items():
            if number not in times:
                undated.add(number)
            elif (found := median_low(times[number])) < time or (inclusive and found == time):
                around[number] = range(middle, around[number].stop)
            else:
                around[number] = range(around[number].start, middle)
    return around
