import csv
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_svdd.errors import UserError
from stream_svdd.files import write_tables

READERS = {
    "csv": pd.read_csv,
    "tsv": partial(pd.read_csv, sep="\t"),
    "jsonl": partial(pd.read_json, lines=True, precise_float=True),
    "parquet": pd.read_parquet,
}


def verdicts(score, reason):
    return {
        "score": np.array([score]),
        "outlier": np.array([score > 1]),
        "version": np.array([7]),
        "reason": np.array([reason], object),
    }


@pytest.mark.parametrize("format", READERS)
def test_appended_rows_are_read_back_by_pandas(tmp_path, format):
    with write_tables(path := tmp_path / f"out.{format}") as append:
        append(verdicts(np.nan, None))
        append({name: values[:0] for name, values in verdicts(0.0, None).items()})
        append(verdicts(10 / 3, 'a,"b"\tü\nc'))
    expected = {
        "score": [np.nan, 10 / 3],
        "outlier": [False, True],
        "version": 7,
        "reason": [None, 'a,"b"\tü\nc'],
    }
    pd.testing.assert_frame_equal(READERS[format](path), pd.DataFrame(expected), check_exact=True)
    assert list(tmp_path.iterdir()) == [path]


def test_a_dash_is_csv_on_standard_output(capfd):
    with write_tables(Path("-")) as append:
        append(verdicts(1.5, "x"))
    assert capfd.readouterr().out == '"score","outlier","version","reason"\n1.5,true,7,"x"\n'


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", " =1"])
def test_a_spreadsheet_finds_no_formula_in_csv(tmp_path, text):
    with write_tables(path := tmp_path / "out.csv") as append:
        append({text: np.array([text], object), "number": np.array([-1.5])})
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [[f"'{text}", "number"], [f"'{text}", "-1.5"]]


@pytest.mark.parametrize("format", READERS)
def test_a_failed_run_leaves_the_old_file_alone(tmp_path, format):
    (path := tmp_path / f"out.{format}").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_tables(path) as append:
        append(verdicts(1.5, "x"))
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out.xlsx", "must end in"), ("gone/out.csv", "No such file"), ("dir.csv", "a folder")],
)
def test_a_bad_place_fails_before_any_work(tmp_path, name, cause):
    (tmp_path / "dir.csv").mkdir()
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        write_tables(tmp_path / name).__enter__()
