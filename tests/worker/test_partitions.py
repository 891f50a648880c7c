"""One incident for each episode, in whatever order the partitions' reports arrive."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_svdd import wire
from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Watch
from stream_svdd.learning.reports import Report, Sample

PARTITIONS, PER_SECOND, SECONDS, QUIET_MS = 3, 100, 60, 5000
BURSTS = [(5, 8), (30, 32), (35, 36)]  # the last two are closer than the quiet time
EPISODES = [(5, 8), (30, 36)]


def report(partition, second):
    offsets = np.arange(second * PER_SECOND, (second + 1) * PER_SECOND)
    times_ms = offsets * 1000 / PER_SECOND + partition
    alerts = np.full(PER_SECOND, any(start <= second < end for start, end in BURSTS))
    ones = np.ones(PER_SECOND)
    return Report(
        partition=partition,
        first=int(offsets[0]),
        last=int(offsets[-1]),
        events=PER_SECOND,
        version=1,
        sent_ms=0,
        histogram=np.empty(0, np.int64),
        alert_offsets=offsets[alerts],
        alert_times_ms=times_ms[alerts],
        sample=Sample(
            Table({}, PER_SECOND), 0 * offsets + partition, offsets, times_ms, ones, ones, 2.0 * alerts
        ),
    )


@given(
    st.lists(
        st.tuples(st.integers(0, PARTITIONS - 1), st.integers(1, 30), st.integers(0, 10), st.booleans()),
        max_size=30,
    )
)
def test_lag_repeats_and_takeovers_neither_split_nor_merge_episodes(turns):
    watch, changes, done = Watch("test"), [], [0] * PARTITIONS
    for partition, seconds, repeated, takeover in [
        *turns,
        *((n, SECONDS, 0, False) for n in range(PARTITIONS)),
    ]:
        start, done[partition] = max(done[partition] - repeated, 0), min(done[partition] + seconds, SECONDS)
        for second in range(start, done[partition]):
            changes += watch.observe(report(partition, second), 0.001, QUIET_MS)[1]
        if takeover:
            watch = wire.unpack(wire.pack(watch), Watch)
            watch.relink()
    assert [change.state for change in changes] == ["open", "closed"] * len(EPISODES)
    for incident, (start, end) in zip(watch.incidents, EPISODES, strict=True):
        spans = [(span.first, span.last + 1) for span in incident.spans.values()]
        assert spans == [(start * PER_SECOND, end * PER_SECOND)] * PARTITIONS


def test_a_partition_that_lags_a_swap_does_not_reopen_an_accepted_incident():
    watch = Watch("test")
    assert len(watch.observe(report(0, 5), 0.001, QUIET_MS)[1]) == 1
    watch.accepted_under = 2
    watch.settle("accepted")
    assert watch.observe(replace(report(0, 6), version=2), 0.001, QUIET_MS)[1] == []
    assert len(watch.observe(replace(report(0, 7), version=3), 0.001, QUIET_MS)[1]) == 1
