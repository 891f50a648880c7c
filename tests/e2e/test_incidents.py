from datetime import UTC, datetime

from tests.e2e.harness import SPIKE, baseline, wait_until
from tests.e2e.operating import Fleet


def warm_fleet(site, *flags):
    fleet = Fleet(site, *flags)
    fleet.send_normal(2000)
    fleet.settle()
    return fleet


def wait_incidents(site, count):
    return wait_until(lambda: len(found := site.incidents()) >= count and found, f"{count} incident records")


def iso(time_ms):
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat()


def test_a_burst_opens_and_closes_once_and_a_lasting_change_is_accepted_once(site):
    fleet = warm_fleet(site)
    burst = fleet.send_normal(200, latency=300)
    (opened,) = wait_incidents(site, 1)
    fleet.wait_status(open_incident=opened["id"])
    # One event for each partition, so both workers have to name it.
    wait_until(
        lambda: [a["incident"] for a in fleet.alerts_on(baseline(4, latency=300))] == [opened["id"]] * 4
    )
    fleet.send_normal(2400)
    closed = wait_incidents(site, 2)[1]
    ranges = {r["partition"]: range(r["first"], r["last"] + 1) for r in closed["ranges"]}
    assert all(offset in ranges[partition] for partition, offset in burst)
    assert [alert["incident"] for alert in fleet.alerts_on([SPIKE])] == [None]

    fleet.step_ms = 500
    fleet.send_normal(3000, latency=140)
    changed = wait_incidents(site, 3)[2]
    fleet.wait_status(lambda s: s["training"].startswith("holding: an incident is open"), lag=0)
    fleet.restart()
    before = fleet.status()["model_version"]
    fleet.send_normal(5500, latency=140)  # the hold is an hour
    fleet.settle(after=before)
    assert len(fleet.alerts_on(baseline(500, latency=140))) < 10

    expected = [(opened["id"], "open"), (opened["id"], "closed")]
    expected += [(changed["id"], "open"), (changed["id"], "accepted")]
    assert [(record["id"], record["state"]) for record in site.incidents()] == expected
    assert len(fleet.run("alerts", "--incidents", "--idle", "0s").splitlines()) == 4


def test_a_stuck_event_and_a_marked_outlier_are_held_out_and_status_says_why(site):
    fleet = warm_fleet(site, "--retrain-interval", "10s", "--hold-events", 1000)
    fleet.send([SPIKE] * 10_000)
    status = fleet.wait_status(lambda s: "one stuck event" in s["training"], lag=0)
    fleet.run("feedback", "outlier", status["open_incident"])
    fleet.send_normal(3000, latency=500)  # no longer stuck, and long enough to be accepted
    fleet.wait_status(training="holding: the open incident was marked as a true outlier", lag=0)
    assert len(fleet.alerts_on(baseline(20, latency=500))) == 20
    assert [record["state"] for record in site.incidents()] == ["open"]


def test_a_burst_marked_normal_stays_so_until_the_mark_is_undone(site):
    fleet = warm_fleet(site)
    fleet.send_normal(300, latency=300)
    fleet.send_normal(2400)
    nightly = wait_incidents(site, 2)[1]["id"]
    version = fleet.settle()
    fleet.run("feedback", "normal", nightly)
    fleet.settle(after=version)
    assert len(fleet.alerts_on(baseline(300, seed=1, latency=300))) <= 3

    fleet.retrain()
    fleet.restart()
    version = fleet.retrain()
    assert len(fleet.alerts_on(baseline(300, seed=2, latency=300))) <= 3
    assert len(site.incidents()) == 2
    other = fleet.alerts_on([event | {"bytes": 9000} for event in baseline(4)])
    assert len(other) == 4

    fleet.run("feedback", "normal", other[0]["id"])
    version = fleet.settle(after=version)
    assert fleet.alerts_on([other[0]["event"]] * 4) == []
    assert [row["id"] for row in fleet.rows("feedback", "list")] == [nightly, other[0]["id"]]

    fleet.run("feedback", "undo", nightly)
    fleet.settle(after=version)
    assert len(fleet.alerts_on(baseline(300, seed=3, latency=300))) == 300


def test_a_period_that_got_into_training_can_be_taken_out(site):
    fleet = warm_fleet(site, "--retrain-interval", "10s", "--hold-events", 1000)
    start_ms = fleet.clock_ms + 1
    fleet.send_normal(2000, latency=140)
    end_ms = fleet.clock_ms
    assert wait_incidents(site, 2)[1]["state"] == "accepted"
    fleet.settle(after=1)
    probes = baseline(4, latency=140)
    assert fleet.alerts_on(probes) == []
    fleet.send_normal(1000)

    version = fleet.settle()
    fleet.run("feedback", "drop", iso(start_ms), iso(end_ms + 1000))
    version = fleet.settle(after=version)
    assert len(fleet.alerts_on(probes)) == 4

    fleet.run("feedback", "undo", fleet.rows("feedback", "list")[0]["id"])
    fleet.settle(after=version)
    assert fleet.alerts_on(probes) == []
