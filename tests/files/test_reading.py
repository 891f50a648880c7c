"""Every format gives the same rows, as tables and as events."""

import datetime as dt
import json
import os
import subprocess
import sys
import threading
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_svdd.errors import UserError
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.files import read_events, read_tables
from stream_svdd.training import train

COUNT_ROWS = """
from pathlib import Path
from stream_svdd.files import read_events
for events in read_events(Path("-")):
    print(len(events), flush=True)
"""


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "latency": rng.normal(100, 5, 400).astype(np.float32).astype(np.float64),
            "bytes": rng.integers(1000, 3000, 400),
            "region": rng.choice(["eu", "us", "7"], 400),
            "cached": rng.random(400) < 0.5,
        }
    )
    frame.loc[::17, "latency"] = np.nan
    frame.loc[::19, "region"] = None
    frame.loc[5, "latency"] = np.inf
    return frame


@pytest.fixture(scope="module")
def detector(frame):
    return train(Table.of_records(frame.to_dict("records")))


def encoded(frame, format):
    if format == "parquet":
        return frame.to_parquet()
    if format == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in frame.to_dict("records")).encode()
    return frame.to_csv(index=False, sep="\t" if format == "tsv" else ",").encode()


def events(path):
    return [event for chunk in read_events(path) for event in chunk]


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("name", ["a.{}", "a.{}.gz", "a.{}.zst", "a.{}.bz2", "a.gz", "a"])
def test_a_file_and_its_events_get_the_scores_of_the_rows(tmp_path, frame, detector, format, name):
    path = tmp_path / name.format(format)
    with pa.output_stream(path) as file:
        file.write(encoded(frame, format))
    expected = detector.score(Table.of_records(frame.to_dict("records"))).scores
    table = Table.concat(list(read_tables(path)))
    decoded = JsonDecoder(detector.encoder.names).decode(events(path))

    assert table.columns["bytes"].dtype == np.float64
    assert not decoded.repaired
    np.testing.assert_array_equal(detector.score(table).scores, expected)
    np.testing.assert_array_equal(detector.score(decoded.table).scores, expected)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_named_pipe_is_read(tmp_path, frame, format):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[encoded(frame, format)], daemon=True).start()
    assert len(events(path)) == 400


def test_csv_is_read_from_standard_input(frame):
    run = subprocess.run([sys.executable, "-c", COUNT_ROWS], input=encoded(frame, "csv"), capture_output=True)
    assert run.stdout == b"400\n"


def test_json_lines_on_standard_input_are_handed_on_while_it_stays_open():
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", COUNT_ROWS], stdin=pipe, stdout=pipe, bufsize=0) as reader:
        for _ in range(2):
            reader.stdin.write(b'{"a": 1}\n')
            assert reader.stdout.readline() == b"1\n"


def test_json_lines_are_flattened_and_keep_their_bytes(tmp_path):
    lines = [b'{"id": 12345678901234567890123, "a": {"b": [1, 2]}}', b'{"a": {"b": [3]}, "late": "x"}']
    (path := tmp_path / "a.jsonl").write_bytes(b"\r\n\r\n".join(lines))
    [table] = read_tables(path)
    assert events(path) == lines
    assert list(table.columns) == ["id", "a.b[0]", "a.b[1]", "late"]
    np.testing.assert_array_equal(table.columns["a.b[1]"], [2, np.nan])


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "ids",
    [[2**53, 2**53 + 1, -(2**53) - 1, 7, None], [8944500102198304826, 8944500102198304834]],
    ids=range(2),
)
def test_long_ids_stay_distinct_entities(tmp_path, format, ids):
    (path := tmp_path / f"a.{format}").write_bytes(
        encoded(pd.DataFrame({"sim": ids, "a": 1}, dtype=object), format)
    )
    [table] = read_tables(path)
    assert Roles(entity="sim").entities(table).tolist() == [id and str(id) for id in ids]
    np.testing.assert_array_equal(table.compact().column("sim"), np.array(ids, np.float64))


def test_so_do_padded_signed_and_decimal_ones(tmp_path):
    for number, start in enumerate(("0", "+", "-0")):
        (tmp_path / f"{number}.csv").write_text(f"sim,a\n{start}8944500102198304826,1\n")
    pq.write_table(pa.table({"sim": [Decimal(89445001021983048261)]}), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        [table] = read_tables(path)
        assert Roles(entity="sim").entities(table).tolist() == [str(json.loads(events(path)[0])["sim"])]


def test_a_wanted_field_is_kept_however_few_rows_have_it(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"a": 1}\n' * 5000 + '{"rare": 7}\n')
    [table] = read_tables(path, ["a", "rare"])
    assert table.columns["rare"][-1] == 7


@pytest.mark.parametrize("read", [read_tables, read_events])
@pytest.mark.parametrize("broken", [b'{"a": ', b"[1]", b'{"a": "\xff"}'])
def test_a_broken_line_is_named(tmp_path, read, broken):
    good = json.dumps({"a": "x" * 1000}).encode() + b"\n\n"
    (path := tmp_path / "a.jsonl").write_bytes(good * 1500 + broken)
    with pytest.raises(UserError, match=r"a\.jsonl: line 3001 "):
        list(read(path))


def test_parquet_types_become_those_of_json(tmp_path):
    moment = pa.array([1_706_779_800_000_000_001], pa.timestamp("ns", "UTC"))
    columns = {
        "at": moment,
        "day": [dt.date(2024, 2, 1)],
        "took": pa.array([1500], pa.duration("ms")),
        "price": [Decimal("19.99")],
        "id": [2**63 - 1],
        "key": pa.array([uuid.UUID(bytes=b"0123456789abcdef").bytes], pa.uuid()),
        "zone": pa.array(["eu"]).dictionary_encode(),
        "raw": [b"eu"],
        "vector": pa.array([[0.5, np.inf]], pa.list_(pa.float32(), 2)),
        "inner": [{"cost": Decimal("1.5"), "day": dt.date(2024, 2, 1)}],
        "tags": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "nothing": [None],
        "__index_level_0__": [7],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert json.loads(events(path)[0]) == {
        "at": "2024-02-01T09:30:00.000000001Z",
        "day": "2024-02-01",
        "took": 1500,
        "price": 19.99,
        "id": 2**63 - 1,
        "key": "0123456789abcdef",
        "zone": "eu",
        "raw": "eu",
        "vector": [0.5, "inf"],
        "inner": {"cost": 1.5, "day": "2024-02-01"},
        "tags": {"k": 1},
        "nothing": None,
    }
    [table] = read_tables(path)
    numbers = {"price": 19.99, "vector[1]": np.inf, "inner.cost": 1.5, "tags.k": 1}
    assert {name: table.columns[name].item() for name in numbers} == numbers
    assert {table.columns[name].dtype.name for name in numbers} == {"float64"}


@pytest.mark.parametrize("wanted", [None, ["vector[1]", "at.tags[0]", "ragged[1]"]])
def test_nested_parquet_columns_give_the_fields_of_their_events(tmp_path, wanted):
    rows = [
        {"vector": [n, 0.5], "at": {"tags": ['a"\n', "b"], "load": n}, "ragged": [7] * n, "none": []}
        for n in range(3)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    assert list(map(json.loads, next(read_events(path)))) == rows
    np.testing.assert_equal(
        next(read_tables(path, wanted)).compact().columns, Table.of_records(rows, wanted).compact().columns
    )


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_wide_rows_come_in_shorter_chunks(tmp_path, format):
    wide = pd.DataFrame(np.ones((3000, 400), int) * 100).add_prefix("x")
    (path := tmp_path / f"a.{format}").write_bytes(encoded(wide, format))
    sizes = [table.rows for table in read_tables(path)]
    assert sum(sizes) == 3000
    assert max(sizes) * 400 <= 2**20


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.csv", None, "No such file"),
        (".", None, "Is a directory"),
        ("a.jsonl", b"\n", "no rows"),
        ("a.parquet", pd.DataFrame({"a": []}).to_parquet(), "no rows"),
        ("a.parquet", b"", "0 bytes"),
        ("a.parquet", b"PAR1 and then cut off", "corrupted"),
        ("a.csv.gz", pa.compress(b"a,b\n" + b"1,2\n" * 100, "gzip", asbytes=True)[:-9], "Truncated"),
        ("a.json", b'[{"a": 1}]', "one object on each line"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_gets_one_line_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=rf"^cannot read .*{cause}.*\Z"):
        list(read_tables(tmp_path / name))
