"""A normal for each entity, live."""

import numpy as np


def readings(count, seed):
    rng = np.random.default_rng(seed)
    hosts = rng.integers(4, size=count).tolist()
    return [{"host": f"h{n}", "load": 10**n * (1 + rng.normal(0, 0.05))} for n in hosts]


def test_normals_survive_a_restart_and_a_rebalance_on_a_topic_that_is_not_keyed(site):
    flags = "--entity", "host", "--retrain-interval", "0s"
    site.create(partitions=2)
    first = site.worker(*flags)
    for partition in range(2):
        site.send(readings(1500, partition), partition=partition)
    site.wait_done()
    first.wait_for("entities", 8)

    def check():
        # The first event of each partition, so nothing can have been learned again.
        strange = [site.send([{"host": "h1", "load": 100}], partition=number)[0] for number in range(2)]
        usual = [site.send([{"host": "h2", "load": 100}], partition=number)[0] for number in range(2)]
        site.wait_alerts(strange)
        site.wait_done()
        found = {(a["source"]["partition"], a["source"]["offset"]): a for a in site.alerts()}
        assert found.keys().isdisjoint(usual)
        for place in strange:
            assert found[place]["entity"] == "h1"
            assert abs(found[place]["reasons"][0]["expected"] - 10) < 1

    assert first.stop() == 0
    second = site.worker(*flags)
    check()
    third = site.worker(*flags, "--role", "scorer")
    third.wait_log("entities restored")
    check()
    assert second.metric("entities") == third.metric("entities") == 4
