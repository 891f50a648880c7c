import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.e2e.harness import SPIKE
from tests.fuzz.rig import judge

# Spelled as bytes, since the hard cases are those that no encoder would write.
ODD = (
    *(
        b"NaN",
        b"Infinity",
        b"-Infinity",
        b"1e999",
        b"-1e999",
        b"1e308",
        b"-0",
        b"1e-999",
        b"9" * 30,
        b"9" * 400,
    ),
    *(
        b"9" * 5000,
        b"null",
        b"true",
        b'""',
        b'"nan"',
        b'"inf"',
        b'"1e999"',
        b'"1_0"',
        rb'"\ud800"',
        rb'"\u0000"',
    ),
    *(b'"\xff"', b'"\xed\xa0\x80"', b'"0001-01-01T00:00:00+23:59"', b'"9999-12-31T23:59:59-23:59"', b"-1e17"),
    b"[" * 150 + b"]" * 150,
)
NAMES = ("latency", "bytes", "region", "ok", "user", "age", "user.age", "loads", "loads[0]", "ts", "who", "")


def spelled(values):
    return values.map(lambda value: json.dumps(value).encode())


def objects(values):
    names = spelled(st.sampled_from(NAMES) | st.text(max_size=3)) | st.just(rb'"\ud800"')
    members = st.lists(st.tuples(names, values).map(b":".join), max_size=5)
    return members.map(lambda pairs: b"{%s}" % b",".join(pairs))


VALUES = st.recursive(
    st.sampled_from(ODD) | spelled(st.floats() | st.integers() | st.text(max_size=5)),
    lambda inner: objects(inner) | st.lists(inner, max_size=3).map(lambda items: b"[%s]" % b",".join(items)),
    max_leaves=4,
)
EVENTS = objects(VALUES)
ALERTING = EVENTS.map(lambda event: event[:-1] + b',"latency":900}')
DAMAGED = st.builds(
    lambda e, at, junk: e[:at] + junk + e[at + 1 :], EVENTS, st.integers(0, 40), st.binary(max_size=2)
)
RECORDS = st.one_of(EVENTS, ALERTING, DAMAGED, VALUES, st.binary(max_size=20), st.none())
SETTINGS = {}, {"time": "ts", "entity": "who"}, {"private": ("user.age", "loads[0]")}


@given(st.lists(RECORDS, max_size=6), st.sampled_from(SETTINGS))
def test_any_record_is_scored_or_rejected_and_spares_its_neighbour(detector, values, settings):
    check(detector, values, settings)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("odd", ODD, ids=lambda odd: str(odd[:12]))
def test_so_is_each_odd_value_in_each_field(detector, odd, settings):
    check(detector, [b'{"latency":900,"%s":%s}' % (name.encode(), odd) for name in NAMES], settings)


def check(detector, values, settings):
    alerts, rejects, (report,) = judge(detector, [*values, json.dumps(SPIKE).encode()], **settings)

    assert report.events + len(rejects) + values.count(None) == len(values) + 1
    sample = report.sample
    assert len(sample) == len(sample.offsets) == report.events
    assert sample.table.column("latency")[-1] == SPIKE["latency"]
    assert np.isfinite(sample.scores).all()
    assert np.isfinite(detector.score(sample.table).scores).all()
    assert alerts[-1]["event"] == SPIKE
    for alert in alerts:
        assert alert["score"] > 1 >= alert["p_value"] > 0
        assert alert["time"]
        assert alert["reasons"]
