"""Bytes that should be one of our records, or a model file."""

import json
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from stream_svdd import model_file, wire
from stream_svdd.errors import ModelFileError, UserError
from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Watch
from stream_svdd.learning.learner import Learner, Memory
from stream_svdd.learning.policy import Policy
from stream_svdd.learning.reports import Report
from stream_svdd.models import RECIPES
from stream_svdd.training import Training, train
from tests.e2e.harness import SPIKE
from tests.fuzz.rig import events, judge

ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
ARRAY_FAULTS = st.sampled_from(
    [
        *(lambda a, v=value: np.full(a.shape, v).astype(a.dtype) for value in (0, -1, 1e30, np.nan, np.inf)),
        *(lambda a, t=dtype: a.astype(t) for dtype in (np.float16, np.float32, np.float64, np.int64, bool)),
        *(lambda a, s=part: np.atleast_1d(a)[..., s] for part in (slice(0), slice(1), slice(1, None))),
        *(lambda a, s=part: np.atleast_1d(a)[s] for part in (slice(0), slice(1), slice(None, None, -1), 0)),
        lambda a: a[np.newaxis],
        lambda a: a.T,
    ]
)
PROBES = [json.dumps(event).encode() for event in (*events(3), SPIKE, {}, {"region": "mars", "bytes": 1e308})]


def damaged(data, original):
    content = bytearray(original)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    return bytes(content)


def with_one_part_replaced(data, value):
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 4)) == 4:
        shorter = [value[8:], value[1:]] if isinstance(value, bytes | list) else [None]
        return data.draw(st.sampled_from(shorter) | ANYTHING)
    key, copy = (
        data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))),
        value.copy(),
    )
    copy[key] = with_one_part_replaced(data, value[key])
    return copy


@pytest.fixture(scope="module")
def report(detector):
    return wire.pack(judge(detector, PROBES)[2][0])


@pytest.fixture(scope="module", params=["elt", "lt", "flow"])
def stored(request):
    recipe = replace(RECIPES[request.param], steps=5)
    detector = train(Table.of_records(events(100)), Training(recipe=recipe))
    exemptions = detector.exemplars(Table.of_records([SPIKE | {"latency": -500}]))
    return model_file.dumps(replace(detector, exemptions=exemptions))


@given(st.data())
def test_a_damaged_report_is_refused_or_can_be_learned_from(detector, report, data):
    if data.draw(st.booleans()):
        value = damaged(data, report)
    else:
        value = msgspec.msgpack.encode(with_one_part_replaced(data, msgspec.msgpack.decode(report)))
    try:
        unpacked = wire.unpack(value, Report)
    except UserError:
        return
    learner = Learner(Policy(), Training(), Memory(Watch("name")))
    learner.serve(detector)
    learner.observe(unpacked)
    learner.window.add(learner.review.look(detector, unpacked.sample))
    assert len(learner.window.rows().in_time_order()) <= len(PROBES)


@given(st.data())
def test_a_damaged_model_file_is_refused_unless_it_means_the_same(stored, data):
    with suppress(ModelFileError):
        assert model_file.dumps(model_file.loads(damaged(data, stored[:2000]) + stored[2000:])) == stored
    with pytest.raises(ModelFileError):
        model_file.loads(stored[: data.draw(st.integers(0, len(stored) - 1))])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.data())
def test_a_wrong_model_with_a_right_checksum_is_refused_or_serves(stored, data):
    arrays = safetensors.numpy.load(stored)
    del arrays["sha256"]
    name = data.draw(st.just("header") | st.sampled_from(sorted(arrays)))
    if name == "header":
        header = with_one_part_replaced(data, json.loads(arrays[name].tobytes()))
        arrays[name] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    else:
        arrays[name] = np.array(data.draw(ARRAY_FAULTS)(arrays[name]), order="C")
    arrays["sha256"] = np.frombuffer(model_file._checksum(arrays), np.uint8)
    try:
        detector = model_file.loads(safetensors.numpy.save(arrays))
    except ModelFileError:
        return
    alerts, _, (report,) = judge(detector, PROBES)
    assert np.isfinite(report.sample.scores).all()
    assert all(alert["score"] and alert["p_value"] for alert in alerts)
