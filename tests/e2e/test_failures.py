"""What a worker does when a fit, a model, a peer or the broker fails."""

import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource

from deploy.kafka.local import LocalKafka
from stream_svdd import model_file, wire
from stream_svdd_topology.broker.catalog import KEPT_MODELS, Catalog, Manifest
from tests.e2e.harness import SPIKE, baseline, wait_until

EAGER = "--retrain-interval", "0s", "--retrain-events", 1000
SHORT_SESSION = "-X", "session.timeout.ms=6000"


def wait_for_no_child(worker):
    def is_alive_in_group(path):
        with suppress(OSError):
            state, _, group = path.read_text().rpartition(")")[2].split()[:3]
            return state != "Z" and int(group) == worker.process.pid

    wait_until(
        lambda: not any(map(is_alive_in_group, Path("/proc").glob("[0-9]*/stat"))), "the children to end"
    )


def hold_a_fit(site, worker):
    """Return the child's pid once it has been asked for a fit that it cannot finish."""
    worker.wait_until(lambda: worker.metric("fits") == len(worker.logs("fitting a model")))
    begun = worker.logs("fitting a model")
    os.kill(begun[-1]["pid"], signal.SIGSTOP)
    site.send(baseline(1200, seed=len(begun)))
    worker.wait_until(lambda: len(worker.logs("fitting a model")) > len(begun))
    return begun[-1]["pid"]


def spike_versions(site, partitions=1):
    """The model that flags an outlier in each partition."""
    places = [site.send([SPIKE], partition=number)[0] for number in range(partitions)]
    return {alert["model"]["version"] for alert in site.wait_alerts(places)}


def configure(site, topic, **configs):
    configs = {name.replace("_", "."): str(value) for name, value in configs.items()}
    site.admin.alter_configs([ConfigResource("topic", topic, configs)])


def publish(site, detector, epoch, spoil=lambda chunk: chunk):
    _, (*chunks, manifest) = Catalog().publish(detector, epoch, 500_000)
    for key, value in [*((key, spoil(chunk)) for key, chunk in chunks), manifest]:
        site.send([value], topic=f"{site.name}.models", key=key.encode())


def test_scoring_goes_on_whatever_happens_to_a_fit(site):
    site.create(partitions=4)
    site.send(baseline(2000))
    worker = site.worker(*EAGER, *SHORT_SESSION, "-X", "max.poll.interval.ms=6000")

    # Without a second try, a model would have to wait for more events than the topic holds.
    os.kill(worker.wait_log("fitting a model")["pid"], signal.SIGKILL)
    worker.wait_for("model_version", 2)
    assert (worker.metric("models_refused"), worker.metric("events_scored")) == (1, 2000)

    child, revoked = hold_a_fit(site, worker), worker.logs("partitions revoked")
    time.sleep(7)  # the fit outlasts the group's time-outs
    assert spike_versions(site, 4) == {2}
    assert worker.logs("partitions revoked") == revoked

    second = site.worker(*EAGER, *SHORT_SESSION)
    second.wait_log("partitions assigned")
    assert spike_versions(site, 4) == {2}
    assert second.metric("alerts") == 2
    assert second.stop() == 0
    assert spike_versions(site, 4) == {2}

    os.kill(child, signal.SIGKILL)
    worker.wait_for("models_refused", 2)
    assert "the fit crashed" in worker.logs("candidate model refused")[-1]["reason"]
    worker.wait_for("model_version", 3)

    hold_a_fit(site, worker)
    assert worker.stop() == 0
    wait_for_no_child(worker)

    # A restart: the first event is an outlier, and the fit that was cut short is still due.
    places = site.send([SPIKE])
    worker = site.worker(*EAGER)
    assert site.wait_alerts(places)[0]["model"]["version"] == 3
    worker.wait_for("model_version", 4)
    worker.kill()
    wait_for_no_child(worker)
    ids = [alert["id"] for alert in site.alerts()]
    assert len(ids) == len(set(ids)), "clean rebalances and stops repeat nothing"


def test_the_last_good_model_serves_and_outlives_compaction(site, baseline_model, monkeypatch):
    models, detector = f"{site.name}.models", model_file.load(baseline_model)
    site.create()
    site.create(
        models, configs={"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    )
    worker = site.worker(*EAGER, "--model-file", baseline_model)
    epoch = worker.wait_log("now the owning trainer")["epoch"]
    for version in range(2, 30):
        publish(site, replace(detector, version=version), epoch)
    worker.wait_for("model_version", 29)
    publish(site, replace(detector, version=99), epoch - 1)  # by a trainer that has been replaced
    for version in range(100, 100 + KEPT_MODELS):
        publish(site, replace(detector, version=version), epoch, spoil=lambda chunk: chunk[:-100])
    monkeypatch.setattr(model_file, "FIRST_FORMAT", 3)
    publish(site, replace(detector, version=110), epoch)
    worker.wait_until(lambda: len(worker.logs("refused a published model")) == KEPT_MODELS + 1)
    reasons = "\n".join(line["reason"] for line in worker.logs("refused a published model"))
    assert "published model 100 is cut off" in reasons and "published model 110 has format 3" in reasons
    assert spike_versions(site) == {29}

    # The model that serves when the history is pruned is spared, however old it is.
    site.send(baseline(1500))
    worker.wait_for("model_version", 111)
    assert worker.stop() == 0

    def kept():
        site.send([b""], topic=models, key=b"filler")  # only closed segments are compacted
        records = [record for record in site.records(models) if record.value]
        manifests = [wire.unpack(r.value, Manifest) for r in records if r.key.startswith(b"model:")]
        return {manifest.version for manifest in manifests}, sum(r.key.startswith(b"chunk:") for r in records)

    wait_until(lambda: kept() == ({29, *range(101, 112)}, KEPT_MODELS + 2), "compaction")
    site.worker("--role", "scorer")
    assert spike_versions(site) == {111}

    for suffix in ("rejected", "incidents", "samples", "control", "state"):
        topic = f"{site.name}.{suffix}"
        found = site.admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")["topic"][
            topic
        ]
        assert found["cleanup.policy"]["value"] == "compact" or int(found["retention.bytes"]["value"]) > 0


def test_a_successor_keeps_the_window_and_the_open_incident_and_the_old_trainer_yields(site, baseline_model):
    site.create(partitions=2)
    flags = *EAGER, *SHORT_SESSION, "--model-file", baseline_model
    site.worker("--role", "scorer", *flags)
    old = site.worker("--role", "trainer", *flags)
    old_epoch = old.wait_log("now the owning trainer")["epoch"]
    new = site.worker("--role", "trainer", *flags)
    site.send(baseline(3000))
    site.wait_done()
    old.wait_for("model_version", 2)
    old.wait_for("window_rows", 2800)  # up to 200 rows may wait for their review
    child = hold_a_fit(site, old)
    site.send(baseline(300, latency=300))
    (opened,) = wait_until(site.incidents)

    # The old trainer will wake up with a finished model in its hands.
    new.wait_ready()
    old.process.send_signal(signal.SIGSTOP)
    os.kill(child, signal.SIGCONT)
    published, version = len(old.logs("publishing a model")), new.metric("model_version")
    new_epoch = new.wait_log("now the owning trainer")["epoch"]
    new.wait_for("window_rows", 4300)
    assert new.metric("incident_open") == 1
    new.wait_for("model_version", version + 1)
    old.process.send_signal(signal.SIGCONT)
    old.wait_log("no longer the owning trainer")
    assert len(old.logs("publishing a model")) == published
    assert (old.metric("trainer_owner"), new.metric("trainer_owner")) == (0, 1)
    assert len(site.wait_alerts(site.send(baseline(5, latency=300)))) == 5, "the flood was not learned"

    # Each false alarm puts the close off, so there is no telling just how much normal traffic it takes.
    for seed in range(9, 13):
        site.send(baseline(1600, seed=seed))
        site.wait_done()
    wait_until(lambda: len(site.incidents()) > 1)
    assert old_epoch < new_epoch
    assert [(notice["id"], notice["state"], notice["epoch"]) for notice in site.incidents()] == [
        (opened["id"], "open", old_epoch),
        (opened["id"], "closed", new_epoch),
    ]


@pytest.mark.parametrize("flag", ["--no-exactly-once", "--exactly-once"])
def test_an_alert_that_cannot_be_written_stops_the_worker_and_is_not_lost(site, baseline_model, flag):
    site.create()
    worker = site.worker("--model-file", baseline_model, flag)
    worker.wait_for("trainer_owner")
    assert spike_versions(site) == {1}
    configure(site, site.output, cleanup_policy="compact")  # such a topic refuses a record with no key
    wait_until(lambda: site.send([SPIKE]) and worker.process.poll() is not None, "the worker to end")
    assert worker.process.returncode == 1
    assert f"cannot write to topic '{site.output}'" in worker.output.splitlines()[-1]
    wait_for_no_child(worker)
    alerted = {alert["source"]["offset"] for alert in site.alerts()}
    events = site.records(site.input)
    committed = len(events) - site.lag()
    assert set(range(committed)) <= alerted and committed < len(events)


def test_a_scorer_that_stalls_while_kafka_answers_is_unhealthy(site, baseline_model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from stream_svdd_topology.worker import app; app._STUCK_S = 2"
    )
    site.create()
    with KafkaProducer(**site.client, transactional_id=site.name, transaction_timeout_ms=600_000) as other:
        other.init_transactions()
        other.begin_transaction()  # until this ends, nobody can learn the group's offsets
        other.send_offsets_to_transaction({TopicPartition(site.input, 0): OffsetAndMetadata(0)}, site.name)
        path = os.pathsep.join([str(tmp_path), *sys.path])
        worker = site.worker("--role", "scorer", "--model-file", baseline_model, PYTHONPATH=path)
        worker.wait_until(lambda: worker.get("/healthz") == (503, "the scorer is stuck\n"))
        other.abort_transaction()
    assert spike_versions(site) == {1}
    worker.wait_until(lambda: worker.get("/healthz")[0] == 200)


def test_workers_wait_out_an_outage_and_can_be_stopped_during_it(kafka, new_site, baseline_model):
    with LocalKafka(heap_mb=384) as broker:
        sites = [new_site(broker.brokers) for _ in range(3)]
        for site in sites:
            site.create()
        flags = "--model-file", baseline_model, "--role", "scorer", *SHORT_SESSION
        plain, transactional, stopped = (
            site.worker(*flags, flag)
            for site, flag in zip(
                sites, ["--no-exactly-once", "--exactly-once", "--exactly-once"], strict=True
            )
        )
        for site, worker in zip(sites, (plain, transactional, stopped), strict=True):
            assert spike_versions(site) == {1}
            worker.process.send_signal(signal.SIGSTOP)
            site.send([SPIKE] * 100)  # these reach the worker's socket, so that it has alerts to write
        broker.kill()
        for worker in (plain, transactional, stopped):
            worker.process.send_signal(signal.SIGCONT)
        for worker in (plain, transactional):
            worker.wait_until(lambda w=worker: w.get("/readyz") == (503, "Kafka does not answer\n"))
        stopped.stop()  # this takes long enough for the groups to give up on the others
        assert [worker.get("/healthz")[0] for worker in (plain, transactional)] == [200, 200]

        broker.start()
        for site, worker in zip(sites, (plain, transactional), strict=False):
            worker.wait_ready()
            site.wait_done()
        assert len({alert["id"] for alert in sites[0].alerts()}) == 101
        assert [alert["source"]["offset"] for alert in sites[1].alerts()] == list(range(101))
