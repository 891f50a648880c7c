"""What each released format version stored must still open, and mean the same. Never regenerate a fixture."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.numpy

from stream_svdd import model_file, wire
from stream_svdd.batch import FileBatch
from stream_svdd.entities.snapshots import Snapshot, restore
from stream_svdd.errors import ModelFileError, UserError
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.learning.learner import Learner
from stream_svdd.learning.marks import Mark
from stream_svdd.learning.policy import Policy
from stream_svdd.learning.reports import Report
from stream_svdd.pipeline import Pipeline
from stream_svdd.rules import Rules
from stream_svdd.training import Training
from stream_svdd_topology.broker.catalog import Manifest
from stream_svdd_topology.broker.records import Checkpoint, Notice
from stream_svdd_topology.client import Alert

V1, V2 = Path(__file__).with_name("v1"), Path(__file__).with_name("v2")
EXPECTED = json.loads((V1 / "expected.json").read_text())


def stored(name, kind):
    return wire.unpack((V1 / f"{name}.msgpack").read_bytes(), kind)


@pytest.mark.parametrize("name", ["lt", "elt", "flow", "entities"])
def test_a_model_file_gives_the_scores_that_it_gave(name):
    pipeline = Pipeline(Roles(), Rules(), 5000)
    pipeline.adopt(model_file.load(V1 / f"{name}.svdd"))
    snapshot = stored("snapshot", Snapshot)
    restore(pipeline.stage, snapshot, snapshot.next_offset)
    scored = pipeline.run(FileBatch(Table.of_records(EXPECTED["events"]), pipeline.roles, 0))
    np.testing.assert_allclose(scored.scores, EXPECTED[name]["scores"], rtol=1e-4)
    np.testing.assert_allclose(
        np.log(scored.p_values()), np.log(EXPECTED[name]["p_values"]), rtol=1e-2, atol=1e-3
    )


def test_a_model_file_with_floors_gives_the_scores_that_it_gave():
    expected = json.loads((V2 / "expected.json").read_text())
    scored = model_file.load(V2 / "entities.svdd").score(Table.of_records(expected["samples"]))
    np.testing.assert_allclose(scored.scores, expected["scores"], rtol=1e-4)


def test_the_trainers_records_open_whole():
    checkpoint, report, mark = (
        stored("checkpoint", Checkpoint),
        stored("report", Report),
        stored("mark", Mark),
    )
    assert [(incident.state, incident.alerts) for incident in checkpoint.memory.watch.incidents] == [
        ("open", 100)
    ]
    assert (len(report.sample), report.events, report.histogram.sum()) == (6, 6, 6)
    assert report.sample.table.column("region").tolist() == [event["region"] for event in EXPECTED["events"]]
    assert (mark.kind, mark.events.column("latency").tolist()) == ("normal", [600])
    assert (stored("manifest", Manifest).version, stored("manifest", Manifest).epoch) == (1, 3)
    learner = Learner(Policy(), Training(), checkpoint.memory)
    assert learner.observe(report) == []
    assert learner.memory.watch.lanes[0].last == report.last


def test_the_public_records_open_whole():
    alert = msgspec.json.decode((V1 / "alert.json").read_bytes(), type=Alert)
    assert (alert.source.offset, alert.model.kind, alert.reasons[0].field) == (1041, "elt", "latency")
    notice = msgspec.json.decode((V1 / "incident.json").read_bytes(), type=Notice)
    assert (notice.state, notice.alerts, notice.end) == ("open", 100, None)


def test_a_cut_off_damaged_or_newer_model_file_is_refused_by_name():
    data = (V1 / "elt.svdd").read_bytes()
    arrays = safetensors.numpy.load(data)
    newer = arrays | {"header": np.frombuffer(b'{"format": 99}', np.uint8)}
    changed = arrays | {"model.radii": arrays["model.radii"] * 2}
    for content, cause in (
        (data[:-10], "is cut off"),
        (safetensors.numpy.save(changed), "is damaged"),
        (safetensors.numpy.save(newer), "has format 99"),
    ):
        with pytest.raises(ModelFileError, match=f"shop.svdd {cause}"):
            model_file.loads(content, "shop.svdd")


def test_a_newer_record_is_refused_by_name():
    with pytest.raises(UserError, match="Mark record: it has format 99"):
        wire.unpack(msgspec.msgpack.encode([99, {}]), Mark)
