"""CSV as people and spreadsheets save it."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.files import read_events, read_tables

CLEAN = "load,bytes,zone,up\n0.5,1200,eu,true\n,987,us,false\n1234.25,-3,,true\n"
ROWS = [
    {"load": 0.5, "bytes": 1200, "zone": "eu", "up": True},
    {"load": None, "bytes": 987, "zone": "us", "up": False},
    {"load": 1234.25, "bytes": -3, "zone": None, "up": True},
]
SEMICOLONS = CLEAN.replace(",", ";")
LONG = 60_000  # rows of 20 bytes: more than one chunk


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "data.csv"

    def save(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


def rows(path):
    return [json.loads(event) for events in read_events(path) for event in events]


def column(path, name="a"):
    return Table.concat(list(read_tables(path))).column(name)


def one_column(cells, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["a", "b"], *([cell, "x"] for cell in cells)])
    return text.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "points for thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200").replace("1234", "1.234"),
    "commas for thousands": CLEAN.replace("1200", '"1,200"').replace("1234.25", '"1,234.25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Load report, March\n\n" + CLEAN,
    "padded title": "Load report,,,\nExported:,2024-03-01,,\n,,,\n" + CLEAN,
    "wide title": "Exported,2024-03-01,by,\n" + CLEAN,
    "wide title and units": "Exported,2024-03-01,by,\n" + CLEAN.replace("up\n", "up\n[%],[kB],[-],[-]\n"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "units row": CLEAN.replace("up\n", "up\n%,kB,,\n"),
    "total row": CLEAN + "Total,2184,,\n",
    "NA": CLEAN.replace("\n,", "\nNA,").replace(",,", ",NA,"),
    "null": CLEAN.replace("\n,", "\nNone,").replace(",,", ",NULL,"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "repeated header": CLEAN.replace("false\n", "false\n\ufeffload,bytes,zone,up\n"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_like_the_clean_file(save, text):
    assert rows(save(text)) == ROWS
    loads = column(save(text), "load")
    assert loads.dtype == np.float64
    np.testing.assert_array_equal(loads, [0.5, np.nan, 1234.25])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "($4.5)"], [1200.5, -3, -4.5]),
        ([" $1,200.00 ", " $(9,500.00)", " $ (2.50)", " $-   ", " $ - "], [1200, -9500, -2.5, 0, 0]),
        (["(1.200,50) €", " -   € "], [-1200.5, 0]),
        (["1 200,5 €", "7 €"], [1200.5, 7]),
        (["1'200.5", "12,34,567"], [1200.5, 1234567]),
        (["45%", "2.5 %"], [0.45, 0.025]),
        (["−2", "3-", "+4", ".5", "1E3", "007"], [-2, -3, 4, 0.5, 1000, 7]),
        (["12 ms", "7.5 ms"], [12, 7.5]),
        (["21,5°C", "-3°C"], [21.5, -3]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["inf", "1e999"], [np.inf, np.inf]),
    ],
)
def test_dressed_up_numbers_are_numbers(save, cells, numbers):
    assert column(save(one_column(cells))).tolist() == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["3G", "4G"],
        ["2xx", "5xx"],
        ["192.168.100.200", "192.168.100.201"],
        ["1.2.3", "1.13.20"],
        ["EU", "NA", "APAC"],
        ["None", "Timeout"],
        ["cpu0", "total", "cpu0", "total"],
        ["01/02/2024", "03/02/2024"],
        ["01/01/2024"],
    ],
)
def test_names_and_doubtful_dates_stay_as_written(save, cells):
    assert column(save(one_column(cells))).tolist() == cells


@pytest.mark.parametrize(
    ("cells", "iso"),
    [
        (["01/02/2024 09:30", "13/02/2024 10:00"], "2024-02-01T09:30:00"),
        (["2/1/24 9:30:05 PM", "2/13/24 1:00:00 AM"], "2024-02-01T21:30:05"),
        (["01.02.2024"], "2024-02-01"),
        (["2024/02/01 09:30:00.25"], "2024-02-01T09:30:00.250000"),
        (["1 February 2024", "1 May 2024"], "2024-02-01"),
        (["Feb 1, 2024"], "2024-02-01"),
        (["Thu, 01 Feb 2024 09:30:00 GMT"], "2024-02-01T09:30:00+00:00"),
        (["2024-02-01 09:30:00 +0100"], "2024-02-01T09:30:00+01:00"),
    ],
)
def test_dates_become_iso(save, cells, iso):
    assert column(save(one_column(cells)))[0] == iso


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("0,tcp,181\n0,udp,239\n", {"column_1": 0, "column_2": "tcp", "column_3": 181}),
        ("1,5;2,5\n3,5;4\n", {"column_1": 1.5, "column_2": 2.5}),
        ("NA,2\n3,4\n5,6\n", {"column_1": None, "column_2": 2}),
        ("0,1,2\n0.5,0.1,7\n", {"0": 0.5, "1": 0.1, "2": 7}),
        (",a,a\n0,1,2\n", {"column_1": 0, "a": 1, "a_3": 2}),
        ("load\n1\n2\n", {"load": 1}),
        ("PAR1,PAR2\n1,2\n", {"PAR1": 1, "PAR2": 2}),
        ("a,tags\n1,x;y;z\n2,u;v;w\n", {"a": 1, "tags": "x;y;z"}),
        ("id,a\n12345678901234567890123,1\n", {"id": 12345678901234567890123, "a": 1}),
        ("a,b\n1," + "x" * 200_000 + "\n", {"a": 1, "b": "x" * 200_000}),
    ],
    ids=range(10),
)
def test_the_names_and_the_first_row_are_found(save, text, first):
    assert rows(save(text))[0] == first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("\n \n", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("a,b\n1,2\n3,4\n5\n", "Row #4: Expected 2 columns, got 1"),
        ('a,b\n1,"x\n3,y\n5,z\n', "quote before 'x' in column 'b' is never closed"),
        ('a\tb\tc\n1\t"x\t2\n3\ty\t4\n5\tz"\t6\n', "quote before 'x' in column 'b' takes in whole rows"),
        ("load\n1,5\n2,5\n", "line 1 names 1 of the 2 columns"),
        (one_column(["1,200", "987"]), "column 'a' has '1,200', whose mark may"),
        (one_column(["1.200", "987"], ";"), "column 'a' has '1.200', whose mark may"),
        (one_column(["1.5", "2.5", "3,5"]), "column 'a' has '3,5' among numbers"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a,b\n1,Zürich\n".encode("cp1252"), "not UTF-8"),
        (b"a,b\n" + b"1,x\n" * 9000 + b"1,\xfc\n", "Row #9002.*invalid UTF8"),
    ],
    ids=range(14),
)
def test_a_faulty_file_gets_one_line_that_names_it_and_the_cause(save, text, cause):
    with pytest.raises(UserError, match=rf"^cannot read \S+data.csv: .*{cause}.*\Z"):
        rows(save(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1\n0,1\n3,4\n0,1\n", [[0, 1], [3, 4], [0, 1]]),
        ("1,2\n3,4\n1,2\n", [[1, 2], [3, 4], [1, 2]]),
        ("a,ok\nb,ok\na,ok\n", [["b", "ok"], ["a", "ok"]]),
        ("host,load\na,down\nb,1\nc,2\nd,3\n", [["a", "down"], ["b", 1], ["c", 2], ["d", 3]]),
        ("a,b\n1,2\nlost,down\n3,4\n5,6\n", [[1, 2], ["lost", "down"], [3, 4], [5, 6]]),
        ("a,b\ninf,-inf\n1,2\n3,4\n", [["inf", "-inf"], [1, 2], [3, 4]]),
        ('n,address\n2,"2 Oak St\nDayton, OH"\n\n', [[2, "2 Oak St\nDayton, OH"]]),
    ],
    ids=range(7),
)
def test_no_row_is_lost_for_its_looks(save, text, expected):
    assert [list(row.values()) for row in rows(save(text))] == expected


def test_a_closed_quote_may_end_any_chunk(save):
    assert len(column(save("a,b\n" + '2,"Oak St\nDayton, OH"\n' * LONG + "3,x\n"))) == LONG + 1


@pytest.mark.parametrize(
    "top",
    [
        "Exported,2024-01-01\ntime,temp\n",
        "Station,Berlin\nSerial,A12\ntime,temp\n",
        "Station,Berlin\nInterval,10\ntime,temp\n",
        "Station,Berlin\n\ntime,temp\n",
        "Station,Berlin\nSerial,A12\ntime,temp\nUTC,°C\n",
        "time,temp\nUTC,Celsius\n",
    ],
    ids=range(6),
)
def test_the_header_is_found_among_other_lines_of_words(save, top):
    found = rows(save(top + "2024-01-01,3.5\n2024-01-02,4\n"))
    assert found == [{"time": "2024-01-01", "temp": 3.5}, {"time": "2024-01-02", "temp": 4}]


@pytest.mark.parametrize(
    ("top", "doubt"),
    [
        ("load,temp\n", None),
        ("0,1\n", "line 1 holds numbers"),
        ("2023,2024\n", "line 1 holds numbers"),
        ("Station,Berlin\nload,temp\n", "lines 1 to 2 could each be the header, and line 1 is taken"),
    ],
    ids=range(4),
)
def test_a_doubtful_header_gets_a_warning(save, caplog, top, doubt):
    assert len(rows(save(top + "7,3.5\n9,4\n"))) == 2
    assert [doubt in line.reason for line in caplog.records] == ([True] if doubt else [])


def test_a_type_may_change_late_in_a_long_file(save):
    path = save("a;b\n" + "1;long enough to fill\n" * LONG + "2,5;7\noops;x\n")
    tables = list(read_tables(path))
    assert len(tables) > 1
    assert [(row["a"], row["b"]) for row in rows(path)[-2:]] == [(2.5, 7), ("oops", "x")]
    assert Table.concat(tables).compact().column("a")[-3:].tolist() == [1, 2.5, "oops"]


def test_early_rows_settle_how_later_ones_are_read(save):
    path = save("a;day;zone\n0,5;13/01/2024;EU\n" + "1.200;01/02/2024;NA\n" * LONG)
    assert rows(path)[-1] == {"a": 1200, "day": "2024-02-01", "zone": "NA"}


@settings(max_examples=40)
@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=20),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    delimiter=st.sampled_from(",;\t"),
)
def test_amounts_read_the_same_in_every_locale(save, cents, marks, delimiter):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert column(save(one_column(cells, delimiter))).tolist() == [amount / 100 for amount in cents]
