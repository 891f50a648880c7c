import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_svdd.features import cells, fields, limits, table
from tests.fuzz.rig import judge

MEMORY_CAP = 64 * 2**20


def event(member, name=b"x"):
    return b'{"latency":900,"%s":%s}' % (name, member)


def sized(size):
    return event(b'"%s"' % (b"a" * (size - len(event(b'""')))))


def nested(levels):
    return event(b"[" * (levels - 1) + b"]" * (levels - 1))


def listed(values, item=b"0"):
    return event(b"[%s]" % b",".join([item] * (values - 2)))


def judged_under_the_cap(detector, value):
    tracemalloc.start()
    try:
        outcome = judge(detector, [value], private=("user.age", "x.y"))
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()
    return outcome


@pytest.mark.parametrize(
    ("make", "limit"), [(sized, limits.MAX_BYTES), (nested, limits.MAX_NESTING), (listed, limits.MAX_VALUES)]
)
def test_an_event_is_scored_at_a_limit_and_rejected_past_it(detector, make, limit):
    alerts, rejects, _ = judge(detector, [make(limit), make(limit + 1)])
    assert [alert["source"]["offset"] for alert in alerts] == [0]
    assert [f"limit of {limit} " in reject["reason"] for reject in rejects] == [True]


FAR_PAST = {
    "open lists": lambda: b"[" * limits.MAX_BYTES,
    "open objects": lambda: b'{"a":' * (limits.MAX_BYTES // 5),
    "empty objects": lambda: listed(10**6, b"{}"),
    "empty strings": lambda: listed(10**6, b'""'),
    "quotes": lambda: b'"' * limits.MAX_BYTES,
    "an endless string": lambda: b'\\"' * (limits.MAX_BYTES // 2),
    "chains of lists": lambda: listed(10_000, b"[" * 190 + b"]" * 190),
}
AWKWARD = {
    "a long name over a long list": lambda: event(b"[%s0]" % (b"0," * 4000), name=b"n" * 100_000),
    "a name of many parts": lambda: event(b"0", name=b"." * 100_000),
    "many names": lambda: event(json.dumps(dict.fromkeys(range(40_000), 0)).encode()),
    "brackets in a text": lambda: event(b'"%s"' % (b'[,\\"' * 200_000)),
}


@pytest.mark.parametrize("kind", FAR_PAST)
def test_a_record_far_past_the_limits_is_rejected_under_the_cap(detector, kind):
    assert len(judged_under_the_cap(detector, FAR_PAST[kind]())[1]) == 1


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_event_within_the_limits_is_scored_under_the_cap(detector, kind):
    alerts, _, (report,) = judged_under_the_cap(detector, AWKWARD[kind]())
    assert len(alerts) == 1
    assert len(report.sample.table.columns) <= table.MAX_FIELDS


@given(st.integers(limits.MAX_NESTING - 2, limits.MAX_NESTING + 2), st.text('[]{}",\\'))
def test_nesting_is_counted_outside_texts(levels, text):
    value = text
    for level in range(levels):
        value = [text, value] if level % 2 else {text: value}
    values = [None, b"", nested(limits.MAX_NESTING), json.dumps(value).encode()]
    assert list(limits.broken(values)) == ([3] if levels > limits.MAX_NESTING else [])


def test_the_docs_state_the_limits():
    docs = (Path(__file__).parents[2] / "docs/security.md").read_text()
    for limit, unit in [
        (limits.MAX_BYTES, "bytes"),
        (limits.MAX_NESTING, "levels"),
        (limits.MAX_VALUES, "values"),
        (table.MAX_FIELDS, "fields"),
        (table.MAX_DEPTH, "levels"),
        (table.MAX_NAME, "characters"),
        (fields.MAX_CATEGORIES, "values"),
        (cells.MAX_TEXT, "characters"),
    ]:
        assert f"| {limit:,} {unit} |" in docs


@pytest.mark.parametrize(("opening", "innermost", "closing"), [(b"[", b"[]", b"]"), (b'{"":', b"{}", b"}")])
def test_the_shortest_value_past_the_nesting_limit_is_caught(opening, innermost, closing):
    def nested(levels):
        return opening * (levels - 1) + innermost + closing * (levels - 1)

    assert list(limits.broken([nested(limits.MAX_NESTING), nested(limits.MAX_NESTING + 1)])) == [1]
