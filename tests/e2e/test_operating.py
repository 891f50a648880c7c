import json
import re
from pathlib import Path

import pytest

from stream_svdd import model_file
from stream_svdd.errors import UserError
from stream_svdd_topology.operations.orders import Operator
from stream_svdd_topology.settings import Settings
from tests.e2e.harness import SPIKE, baseline, wait_until
from tests.e2e.operating import Fleet, attempt, command, mistake

ROOT = Path(__file__).parents[2]


def states(fleet):
    return {row["version"]: row["state"] for row in fleet.rows("models", "list")}


def test_orders_on_models_reach_every_worker_and_outlast_restarts(site, baseline_model, tmp_path):
    fleet = Fleet(site)
    fleet.send_normal(500)
    status = fleet.wait_status(training="warming up: 500 of 2,000 events")
    assert (status["lag"], status["model_version"]) == (500, None)
    fleet.send_normal(1500)
    assert fleet.settle() == 1
    assert fleet.retrain() == 2
    assert states(fleet) == {2: "serving", 1: None}

    assert "Withdrew model 2" in fleet.run("models", "rollback")
    fleet.wait_serving(1)
    fleet.run("models", "retraining", "off")
    fleet.restart()
    fleet.wait_serving(1)
    fleet.wait_status(training="off: a model is pinned", lag=0)
    assert states(fleet) == {2: "rolled back", 1: "pinned"}

    fleet.run("models", "unpin")
    fleet.wait_status(training="off: see `models retraining`", model_version=1)
    assert "pinned model 3" in fleet.run("models", "publish", baseline_model)
    fleet.wait_serving(3)
    assert {alert["model"]["version"] for alert in fleet.alerts_on([SPIKE] * 4)} == {3}
    fleet.run("models", "pin", 2)
    fleet.wait_serving(2)
    (shown,) = fleet.rows("models", "show", "-o", tmp_path / "saved.svdd")
    assert (shown["version"], shown["numbers"]) == (2, ["latency", "bytes"])
    assert model_file.load(tmp_path / "saved.svdd").version == 2

    fleet.run("models", "unpin")
    fleet.run("models", "publish", "--no-pin", baseline_model)
    fleet.wait_serving(4)
    fleet.run("models", "retraining", "on")
    assert fleet.retrain() == 5


def test_status_shows_a_refusal_the_models_age_the_rates_and_the_lag(site, baseline_model):
    command(site, "models", "publish", "--no-pin", baseline_model)  # before any worker
    fleet = Fleet(site, "--retrain-events", 2000, "--retrain-interval", "0s")
    fleet.send({"id": number} for number in range(3000))  # nothing to learn from
    status = fleet.wait_status(lambda s: s["models_refused"] and s["model_age_seconds"], model_version=1)
    assert "no field to learn from" in status["last_refusal"]
    assert sum(worker.metric("models_refused") for worker in fleet.workers) >= 1
    assert all(worker.metric("model_age_seconds") > 0 for worker in fleet.workers)
    assert re.search(r"^last refusal +there is no field", fleet.run("status"), re.MULTILINE)

    def flowing():
        fleet.send([SPIKE, *baseline(49)])
        status = fleet.status()
        return status["events_per_second"] > 10 * status["alerts_per_second"] > 0

    wait_until(flowing)
    site.wait_done()
    fleet.stop()
    fleet.send_normal(70)
    fleet.wait_status(lag=70, scorers=0, trainers=0, training="no trainer is running")


def test_the_docs_rules_and_dashboard_name_the_metrics_that_a_worker_serves(site, baseline_model):
    site.create()
    worker = site.worker("--model-file", baseline_model)
    site.wait_alerts(site.send([SPIKE | {"bytes": "many"}]))
    page = worker.get("/metrics")[1]

    families = re.findall(r"^# TYPE (stream_svdd_\w+) (\w+)", page, re.MULTILINE)
    docs = (ROOT / "docs/operations.md").read_text()
    assert sorted(re.findall(r"^\| `(stream_svdd_\w+)` \| (\w+)", docs, re.MULTILINE)) == sorted(families)

    series = set(re.findall(r"^stream_svdd_\w+", page, re.MULTILINE))
    for path in ("deploy/prometheus/alerts.yml", "deploy/grafana/dashboard.json"):
        used = set(re.findall(r"stream_svdd_\w+", (ROOT / path).read_text()))
        assert len(used) > 5
        assert used <= series
    json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())


def test_send_keys_a_files_rows_and_alerts_prints_each_alert_once(site, baseline_model, tmp_path):
    rows = [*baseline(20), SPIKE, SPIKE]
    data = tmp_path / "events.csv"
    data.write_text(
        "latency,bytes,region\n" + "".join("{latency},{bytes},{region}\n".format(**r) for r in rows)
    )
    assert re.search(r"sent +22", site.run("send", data, "--key", "region").stdout)
    assert [record.key.decode() for record in site.records(site.input)] == [row["region"] for row in rows]

    site.worker("--model-file", baseline_model, "--role", "scorer")
    alerts = site.wait_alerts([(0, 20), (0, 21)])
    site.send([alerts[0], b"not ours"], topic=site.output)
    assert list(map(json.loads, command(site, "alerts", "--idle", "0s").splitlines())) == alerts
    assert json.loads(command(site, "alerts", "--limit", 1)) == alerts[0]
    assert command(site, "alerts", "--new", "--idle", "0s") == ""
    site.send(['{"latency": 500,\n"note": "\x9b2J", "size": 1e999}'.encode()])
    last = command(site, "alerts", "--limit", 3).splitlines()[-1]
    assert r'{"latency": 500, "note": "\u009b2J", "size": 1e999}' in last


def test_a_mistake_gives_one_line_that_names_it(site, baseline_model, tmp_path):
    assert "start a worker first" in mistake(site, "status")
    assert site.output in mistake(site, "alerts")
    site.create(site.output)
    command(site, "models", "publish", baseline_model)
    assert f"no topic {site.input!r}" in mistake(site, "status")
    site.create()
    cut = tmp_path / "cut.svdd"
    cut.write_bytes(baseline_model.read_bytes()[:-10])
    (data := tmp_path / "events.jsonl").write_text('{"region": "eu"}\n')
    for arguments, cause in [
        (("models", "pin", 7), "no model 7; those kept are 1"),
        (("models", "rollback"), "no model before 1"),
        (("models", "publish", cut), "cut off"),
        (("models", "show", "-o", tmp_path / "absent/model"), "No such file"),
        (("feedback", "normal", "7"), "not the id of an alert or incident"),
        (("feedback", "outlier", f"{site.name}:incident:0:5:1700000000000"), "neither a recent incident"),
        (("feedback", "drop", "yesterday", "2027-01-02"), "'yesterday' is not a time"),
        (("feedback", "drop", "2027-01-02", "2027-01-01"), "ends before it starts"),
        (("feedback", "undo", "7"), "no mark on '7'"),
        (("send", data, "--key", "regoin"), "the nearest is 'region'"),
    ]:
        assert cause in mistake(site, *arguments)


def test_an_order_says_what_still_holds_retraining_back(site, baseline_model):
    command(site, "models", "publish", baseline_model)
    assert "waits for `models unpin`" in command(site, "models", "retraining", "on")
    command(site, "models", "retraining", "off")
    assert "stays off" in command(site, "models", "unpin")
    assert command(site, "models", "retraining", "on") == "Retraining is on.\n"
    assert "Retraining goes on" in command(site, "models", "unpin")
    assert attempt(site, "feedback", "list") == (0, "", "There are none.\n")


def test_an_operator_that_cannot_catch_up_closes_its_consumer(site, monkeypatch):
    def time_out():
        raise UserError("timed out")

    chosen = Settings(brokers=site.env["STREAM_SVDD_BROKERS"], name=site.env["STREAM_SVDD_NAME"])
    operator = Operator(chosen, create=True)
    monkeypatch.setattr(operator.ledger, "catch_up", time_out)
    with pytest.raises(UserError, match="timed out"), operator:
        pass
    with pytest.raises(RuntimeError, match="closed"):
        operator.ledger.poll()
