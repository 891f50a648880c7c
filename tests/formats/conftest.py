import json

import pytest
from confluent_kafka import Message

from benchmarks.formats.registry import LocalRegistry
from stream_svdd.features.table import Table
from stream_svdd.training import Training, train
from stream_svdd_topology.formats.registry import Registry
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.judge import Judge
from tests.e2e.harness import baseline
from tests.formats.writers import Writers


@pytest.fixture
def server():
    with LocalRegistry() as server:
        yield server


@pytest.fixture
def writers(server, tmp_path):
    return Writers(server.url, tmp_path)


@pytest.fixture
def registry(server):
    return Registry(server.url, None)


@pytest.fixture(scope="session")
def baseline_detector():
    return train(Table.of_records(baseline(600)), Training())


@pytest.fixture
def judged(baseline_detector):
    """From values to their alerts and their rejects' reasons, both by offset, and the count of tombstones."""

    def judged(values, registry=None, **settings):
        judge = Judge(Settings(schema_registry=registry and "set", **settings), 10**6, registry)
        judge.adopt(baseline_detector)
        assert not registry or registry.fetch(registry.lacks(values))
        batch = judge.decode([Message(partition=0, offset=n, value=v) for n, v in enumerate(values)])
        alerts, rejects = (
            [json.loads(value) for value, _ in records]
            for records in (judge.alerts(batch, []), judge.rejects(batch))
        )
        return (
            {alert["source"]["offset"]: alert for alert in alerts},
            {reject["source"]["offset"]: reject["reason"] for reject in rejects},
            batch.tombstones,
        )

    return judged
