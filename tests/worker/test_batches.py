"""What a scorer notices in a batch, and what its alerts hold."""

import json
from types import SimpleNamespace

import pytest
from confluent_kafka import Message

from stream_svdd.features.cells import MAX_TEXT
from stream_svdd.features.table import Table
from stream_svdd.training import train
from stream_svdd_topology.operations import evidence
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import metrics
from stream_svdd_topology.worker.judge import Judge
from stream_svdd_topology.worker.progress import Progress
from tests.e2e.harness import SPIKE, baseline
from tests.fuzz.rig import ROOM, judge


@pytest.fixture(scope="module")
def detector():
    return train(Table.of_records(baseline(300)))


def record(partition=0, offset=0, key=None, event=SPIKE):
    value = json.dumps(event).encode()
    return Message(topic="events", partition=partition, offset=offset, key=key, value=value, timestamp=(1, 7))


@pytest.mark.parametrize(
    ("offsets", "low", "lost"),
    [
        ([0, 1, 2, 90_000, 90_001], 90_000, [(3, 89_999)]),
        ([0, 1, 2, 90_005, 90_007], 90_000, [(3, 89_999)]),
        ([500, 501], 500, [(0, 499)]),
        ([0, 2, 4, 90_000], 0, []),
        ([0, 1, 2, 3], 90_000, []),
    ],
    ids=["inside", "beside harmless gaps", "at the start", "only harmless gaps", "fetched in time"],
)
def test_a_loss_to_retention_is_reported_wherever_it_falls(caplog, offsets, low, lost):
    progress = Progress(SimpleNamespace(topic="events", watermarks=lambda _: (low, 100_000)))
    progress.advance({0: 0, 1: 0})
    records = [r for n, offset in enumerate(offsets) for r in (record(0, n), record(1, offset))]
    batch = Judge(Settings(), ROOM).decode(records)
    before = metrics.EXPIRED.collect()[0].samples[0].value

    progress.check_for_loss(batch.fetched)

    assert [(line.partition, line.first, line.last) for line in caplog.records] == [(1, *gap) for gap in lost]
    counted = metrics.EXPIRED.collect()[0].samples[0].value - before
    assert counted == sum(last - first + 1 for first, last in lost)
    assert (batch.firsts, batch.nexts) == ({0: 0, 1: offsets[0]}, {0: len(offsets), 1: offsets[-1] + 1})


def test_each_name_that_the_first_events_lack_gets_a_warning(caplog):
    settings = Settings(ignore=("rare", "region"), private=("emial",))
    Judge(settings, ROOM).decode([record(event=SPIKE | {"email": "a@b"})])
    misspelled, rare = (line.reason for line in caplog.records)
    assert "'rare'" in rare
    assert misspelled == "there is no field 'emial'; the nearest is 'email'"


def test_a_huge_key_as_the_entity_leaves_room_for_its_alert(detector):
    scorer = Judge(Settings(entity="@key"), ROOM)
    scorer.adopt(detector)
    [(value, _)] = scorer.alerts(scorer.decode([record(key=b"\x01" * 200_000)]), [])
    assert json.loads(value)["entity"] == "\x01" * MAX_TEXT
    assert len(value) <= ROOM


@pytest.mark.parametrize(
    ("time", "alerted"),
    [
        ("0001-01-01T00:00:00+01:00", "2027-01-15T08:00:00.000Z"),
        (-62_135_596_801, "2027-01-15T08:00:00.000Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00.000Z"),
    ],
)
def test_a_time_before_the_year_1_gives_way_to_the_records(detector, time, alerted):
    [alert], _, _ = judge(detector, [json.dumps(SPIKE | {"at": time}).encode()], time="at")
    assert alert["time"] == alerted


@pytest.mark.parametrize("settings", [{}, {"private": ("user.mail",)}, {"payload": "after"}])
@pytest.mark.parametrize(
    ("text", "kept"),
    [("cut \ud83d", "cut \ufffd"), ("\ude00😀", "\ufffd😀"), ("\ud83dé \\ud83d", "\ufffdé \\ud83d")],
    ids=range(3),
)
def test_half_an_emoji_does_not_cost_its_event(detector, settings, text, kept):
    event = SPIKE | {"note": text, "user": {text: 1}}
    value = json.dumps({"after": event} if "payload" in settings else event).encode()
    [alert], _, _ = judge(detector, [value], **settings)
    assert alert["event"] == SPIKE | {"note": kept, "user": {kept: 1}}


def test_feedback_on_an_incident_leaves_out_other_detectors_alerts():
    source = {"partition": 0, "offset": 5}
    alerts = [
        record(event={"id": f"{name}:events:0:5:7", "source": source, "event": {"by": name}})
        for name in ("pumps", "pumps-2", "fans")
    ]
    incident = SimpleNamespace(ranges=[SimpleNamespace(partition=0, first=1, last=9)])
    found = evidence._alerts(alerts, "pumps:incident:0:1:7", incident)
    assert [alert.id for alert in found] == ["pumps:events:0:5:7"]
