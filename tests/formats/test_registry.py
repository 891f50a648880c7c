import json
import os
import subprocess
import sys

import pytest

from benchmarks.chaos.probes import COMMAND
from benchmarks.formats.registry import LocalRegistry
from stream_svdd.errors import UserError
from stream_svdd_topology.formats import registry as module
from stream_svdd_topology.formats.registry import Registry
from tests.e2e.harness import SPIKE
from tests.formats.writers import Writers, record


def framed(number, body=b"{}"):
    return b"\0" + number.to_bytes(4) + body


def test_an_unknown_id_is_rejected_and_not_asked_for_again_at_once(judged, server, registry, writers):
    values = [framed(99), framed(2**31), writers.avro()(SPIKE)]
    alerts, rejects, _ = judged(values, registry)
    assert (list(alerts), list(rejects), rejects[0]) == ([2], [0, 1], "unknown schema id 99")
    requests = server.requests
    assert judged(values, registry)[1] == rejects
    assert server.requests == requests


def test_an_id_that_comes_to_exist_is_found(judged, registry, writers, monkeypatch):
    assert judged([framed(1)], registry)[1] == {0: "unknown schema id 1"}
    monkeypatch.setattr(module, "_RECHECK_S", 0)
    assert list(judged([writers.avro()(SPIKE)], registry)[0]) == [0]


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"schema": "{"}, "schema 1 cannot be read"),
        ({"schema": "AAAA", "schemaType": "PROTOBUF"}, "schema 1 cannot be read"),
        ({"schema": '"A"', "references": [{"name": "A", "subject": "a", "version": 1}]}, "lacks 'a'"),
        ({"schema": '"string"'}, "found a string"),
    ],
)
def test_an_unusable_schema_rejects_only_its_records(judged, server, registry, writers, schema, reason):
    alerts, rejects, _ = judged(
        [framed(server.register("s", schema), b"\2a"), writers.avro()(SPIKE)], registry
    )
    assert list(alerts) == [1]
    assert reason in rejects[0]


@pytest.mark.parametrize("items", ["null", "Void", record("Shell", inside="Void")], ids=range(3))
def test_an_array_that_costs_no_bytes_cannot_fill_the_memory(judged, server, registry, items):
    schema = record(mark=record("Void"), many=["null", {"type": "array", "items": items}])
    number = server.register("s", {"schema": json.dumps(schema)})
    assert "take no bytes" in judged([framed(number, b"\2\x80\x80\x01\0")], registry)[1][0]


@pytest.mark.parametrize("failure", ["down", 500, 503, 429, 404])
def test_an_outage_rejects_nothing(judged, server, registry, writers, failure):
    values = [writers.avro()(SPIKE)]
    server.failure = failure
    if failure == "down":
        server.stop()
    assert not registry.fetch(registry.lacks(values))
    assert registry.fault
    if failure == "down":
        server.start()
    server.failure = None
    assert list(judged(values, registry)[0]) == [0]
    assert not registry.fault


def test_credentials_come_from_a_file_and_reach_no_message(judged, tmp_path):
    config = tmp_path / "registry.properties"
    with LocalRegistry("me:hunter2") as server:
        values = [Writers(server.url, tmp_path, **{"basic.auth.user.info": "me:hunter2"}).avro()(SPIKE)]
        config.write_text("# ours\r\nbasic.auth.user.info = me:hunter2\r\n")
        assert list(judged(values, Registry(server.url, config))[0]) == [0]
        for text, message in [
            ("basic.auth.user.info=me:hunter3", "check the credentials"),
            ("basic.auth.user.info=hunter2", "must be in the form"),
            ("me:hunter2", "line 1 "),
            ("basic.auth=me:hunter2", "basic.auth"),
        ]:
            config.write_text(text)
            with pytest.raises(UserError, match=message) as raised:
                judged(values, Registry(server.url, config))
            assert "hunter" not in str(raised.value)


def test_credentials_in_the_url_are_refused_unseen():
    env = os.environ | {"STREAM_SVDD_SCHEMA_REGISTRY": "http://me:hunter2@127.0.0.1"}
    result = subprocess.run([*COMMAND, "worker"], env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode
    assert "--schema-registry-config" in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_missing_extra_is_named(judged, registry, writers, monkeypatch, kind):
    value = getattr(writers, kind)()(SPIKE)
    monkeypatch.delitem(sys.modules, f"stream_svdd_topology.formats.{kind}", raising=False)
    monkeypatch.delattr(f"stream_svdd_topology.formats.{kind}", raising=False)
    monkeypatch.setitem(sys.modules, {"avro": "fastavro", "protobuf": "google.protobuf"}[kind], None)
    with pytest.raises(UserError, match=f"its '{kind}' extra"):
        judged([value], registry)
