"""Events in, alerts out, with nothing going wrong but the events themselves."""

import base64
import json
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from kafka import KafkaProducer, TopicPartition
from river.datasets import Shuttle

from tests.e2e.harness import SPIKE, baseline, wait_until


@pytest.fixture(scope="module")
def shuttle():
    return [fields | {"label": int(label)} for fields, label in Shuttle()]


def stream(site, trainer, events, stages):
    """After the warm-up, each stage spans enough time for a fit. Return the recall and the precision."""
    start_ms, sent = int(time.time() * 1000) - 86_400_000, []
    for stage, end in enumerate(np.linspace(2100, len(events), stages + 1).astype(int)):
        for event in events[len(sent) : end]:
            place = {"partition": len(sent) % 3, "timestamp_ms": start_ms + 60 * len(sent)}
            sent.append(site.producer.send(site.input, json.dumps(event).encode(), **place))
        site.producer.flush()
        site.wait_done()
        if stage < stages:
            trainer.wait_for("model_version", stage + 1)
    places = [(future.get().partition, future.get().offset) for future in sent]
    alerts = site.alerts()
    assert len({alert["id"] for alert in alerts}) == len(alerts)
    assert len({alert["model"]["version"] for alert in alerts}) >= stages
    flagged = {(alert["source"]["partition"], alert["source"]["offset"]) for alert in alerts}
    outliers = {place for place, event in zip(places, events, strict=True) if event["label"]}
    assert min(outliers) in flagged, "the warm-up's own events get a verdict too"
    return len(flagged & outliers) / len(outliers), len(flagged & outliers) / len(flagged)


def test_the_default_finds_shuttles_outliers_from_a_cold_start(site, shuttle):
    site.create(partitions=3)
    worker = site.worker("--label", "label")
    recall, precision = stream(site, worker, shuttle, stages=3)
    assert recall >= 0.95 and precision >= 0.85
    assert worker.metric("events_scored") == len(shuttle)
    assert worker.metric("model_swaps") >= 2
    assert "label" not in {reason["field"] for alert in site.alerts() for reason in alert["reasons"]}


@pytest.mark.parametrize("kind", ["lt", "flow"])
def test_a_trainer_serves_a_separate_scorer_through_small_records(site, shuttle, kind):
    site.create(partitions=3)
    site.create(f"{site.name}.models", configs={"cleanup.policy": "compact", "max.message.bytes": 20_000})
    scorer, trainer = (
        site.worker("--role", role, "--model", kind, "--label", "label") for role in ("scorer", "trainer")
    )
    recall, precision = stream(site, trainer, shuttle[:16_000], stages=2)
    assert recall >= 0.8 and precision >= 0.7
    assert {alert["model"]["kind"] for alert in site.alerts()} == {kind}
    assert (scorer.metric("events_scored"), scorer.metric("fits")) == (16_000, 0)
    assert trainer.metric("events_read") == 0
    if kind == "flow":
        assert any(record.key.endswith(b":1") for record in site.records(f"{site.name}.models")), "one chunk"
        assert "/torch/" not in Path(f"/proc/{scorer.process.pid}/maps").read_text()


def test_every_record_is_accounted_for_and_a_replay_repeats_the_ids(site, baseline_model):
    site.create()
    flags = "--role", "scorer", "--model-file", baseline_model
    worker = site.worker(*flags).wait_ready()
    assert worker.get("/healthz")[0] == 200

    # Three events and then silence: nothing waits for a full batch.
    normal = {"latency": 100, "bytes": 2000, "region": "eu"}
    places = site.send([normal, SPIKE, normal], key=b"pump-7", timestamp_ms=1_798_880_400_120)
    (alert,) = site.wait_alerts(places[1:2])
    reason = alert["reasons"][0]
    assert [record.key for record in site.records(site.output)] == [b"pump-7"]
    assert alert == {
        "schema": 1,
        "id": f"{site.name}:{site.input}:0:1:1798880400120",
        "time": "2027-01-02T09:00:00.120Z",
        "score": alert["score"],
        "p_value": alert["p_value"],
        "source": {"topic": site.input, "partition": 0, "offset": 1},
        "entity": None,
        "incident": None,
        "model": {"kind": "elt", "version": 1},
        "reasons": alert["reasons"],
        "event": SPIKE,
    }
    assert alert["score"] > 1 and 0 <= alert["p_value"] < 0.001
    assert (reason["field"], reason["value"], reason["expected"]) == (
        "latency",
        500,
        pytest.approx(100, abs=10),
    )

    bad = [b'{"latency": 1', b'{"region": "\xff"}', b'"a bare string"']
    huge = SPIKE | {"note": "x" * 1_020_000}  # the input topic takes it, with no room left for an alert
    places = site.send([bad[0], normal, bad[1], huge, bad[2], SPIKE])
    site.send([None if number % 10 == 9 else normal for number in range(100)])
    site.wait_done()
    cut, whole = site.wait_alerts([places[3], places[5]])
    assert (cut["event"], cut["event_omitted"], cut["reasons"][0]["field"]) == (None, True, "latency")
    assert whole["event"] == SPIKE
    rejects = site.rejects()
    assert [base64.b64decode(reject["value_base64"]) for reject in rejects] == bad
    assert [(r["source"]["partition"], r["source"]["offset"]) for r in rejects] == places[::2]
    assert all(reject["reason"] for reject in rejects)
    worker.wait_until(lambda: worker.metric("lag_events") == 0)
    counts = worker.metrics()
    names = "events_read", "events_scored", "events_rejected", "tombstones", "alerts"
    assert [counts[name] for name in names] == [109, 96, 3, 10, 3]

    site.send([b"<xml/>"] * 1000)
    site.wait_done()
    site.send([b"<xml/>"] * 1000)
    worker.wait_until(lambda: worker.get("/readyz")[0] == 503)
    assert "nearly every record is rejected" in worker.get("/readyz")[1]
    assert (worker.get("/healthz")[0], worker.metric("ready")) == (200, 0)
    site.send([normal] * 1000)
    site.wait_done()
    worker.wait_ready()

    assert worker.stop() == 0
    lines = [json.loads(line) for line in worker.output.splitlines()]
    assert all(line["level"] and datetime.fromisoformat(line["timestamp"]) for line in lines)
    assert lines[-1]["event"] == "stopped"

    first = [alert["id"] for alert in site.alerts()]
    site.admin.delete_groups([site.name])
    site.worker(*flags)
    site.wait_done()
    assert [alert["id"] for alert in site.alerts()] == first * 2


@pytest.mark.parametrize("flag", ["--no-exactly-once", "--exactly-once"])
def test_gaps_in_the_offsets_are_stepped_over_unless_retention_made_them(site, baseline_model, flag):
    site.create(
        configs={"cleanup.policy": "compact,delete", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    )
    for _ in range(50):
        site.send([SPIKE], key=b"overwritten")
    wait_until(
        lambda: site.send(baseline(1), key=b"overwritten") and site.records(site.input)[0].offset >= 50
    )
    with KafkaProducer(**site.client, transactional_id=site.name) as producer:
        producer.init_transactions()
        for key in (b"aborted", b"committed", b"aborted last"):
            producer.begin_transaction()
            producer.send(site.input, json.dumps(SPIKE).encode(), key).get()
            (producer.commit_transaction if key == b"committed" else producer.abort_transaction)()

    flags = "--role", "scorer", "--model-file", baseline_model, flag
    worker = site.worker(*flags)
    site.wait_done()
    assert [record.key for record in site.records(site.output)] == [b"committed"]
    assert worker.metric("offsets_expired") == 0
    assert worker.stop() == 0

    places = [site.send([SPIKE], key=b"%d" % number)[0] for number in range(10)]
    site.admin.delete_records({TopicPartition(site.input, 0): places[7][1]})
    worker = site.worker(*flags)
    site.wait_alerts(places[7:])
    loss = worker.wait_log("retention removed events")
    assert (loss["level"], loss["first"], loss["last"]) == ("error", places[0][1], places[6][1])
    assert worker.metric("offsets_expired") == 7
