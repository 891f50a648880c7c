"""The chaos run's checks can fail."""

import json
from collections import Counter
from types import SimpleNamespace as Record

import msgspec
import pytest

from benchmarks.chaos import checker
from benchmarks.chaos.run import plan

KEYS = [b"normal:0", b"planted:1", b"episode-1:2", b"episode-2:3"]
EVENTS = [Record(partition=0, offset=n, key=key, timestamp=60_000 * n) for n, key in enumerate(KEYS)]


def failures(check, *arguments):
    found = checker.Findings()
    check(found, *arguments)
    return [text.partition(":")[0] for text in found.failures]


def alert(offset, name=None, key=None):
    value = {"id": name or f"id-{offset}", "source": {"partition": 0, "offset": offset}}
    return Record(key=key or KEYS[offset], value=json.dumps(value), timestamp=0)


@pytest.mark.parametrize(
    ("last", "exactly_once", "expected"),
    [
        ([alert(3)], True, []),
        ([], False, ["planted outliers lost"]),
        ([alert(3), alert(3)], False, []),
        ([alert(3), alert(3)], True, ["repeats"]),
        ([alert(3), alert(3, "other")], False, ["events alerted under two ids"]),
        ([alert(3, key=b"normal:0")], False, ["alerts on the wrong event"]),
    ],
)
def test_alerts(last, exactly_once, expected):
    assert failures(checker.check_alerts, EVENTS, [alert(1), alert(2), *last], exactly_once) == expected


@pytest.mark.parametrize(
    ("minutes", "expected"),
    [
        ([(2, 2), (3, None)], []),
        ([(2, 2)], ["episodes without exactly one match"]),
        ([(2, 2), (2, 2), (3, 3)], ["episodes without exactly one match"]),
        ([(2, 3)], ["incidents without exactly one match"]),
        ([(2, None), (3, 3)], ["incidents left open"]),
    ],
)
def test_incidents(minutes, expected):
    def notice(number, start, end):
        start, end = (minute and f"1970-01-01T00:0{minute}:00Z" for minute in (start, end))
        return {"id": number, "state": "closed" if end else "open", "start": start, "end": end}

    records = [Record(value=json.dumps(notice(number, *span))) for number, span in enumerate(minutes)]
    assert failures(checker.check_incidents, EVENTS, records) == expected


@pytest.mark.parametrize(("served", "expected"), [("ab", []), ("abc", ["swaps to an older model"])])
def test_models(served, expected):
    def model(name, epoch, version):
        value = msgspec.msgpack.encode([1, {"id": name, "epoch": epoch, "version": version}])
        return Record(key=b"model:" + name.encode(), value=value)

    claims = [Record(key=b"owner", offset=offset) for offset in (0, 2)]
    records = [claims[0], model("a", 1, 1), claims[1], model("b", 3, 2), model("c", 1, 2)]
    assert failures(checker.check_models, records, [[{"source": name} for name in served]]) == expected


def test_a_full_plan_has_every_kind_of_fault_and_follows_its_seed():
    kinds = Counter(plan(100, seed=0))
    assert (kinds.total(), len(kinds), kinds["kill all brokers"]) == (100, 13, 2)
    assert plan(100, seed=0) == plan(100, seed=0) != plan(100, seed=1)
