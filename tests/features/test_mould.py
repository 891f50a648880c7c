import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_svdd.features.cells import meaning, to_numbers
from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.mould import Mould

NUMBERS = ["a", "é", "in.b", "v[0]", "v[2]", "rows[0].x"]
WANTED = [*NUMBERS, "who", "in.zone", "v[3]"]

NUMBER = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
ODD = st.sampled_from([None, True, "", "3", "x", [], {}, [1], {"b": 1}, float("nan"), float("inf"), 10**400])


def events(odd):
    number, text = NUMBER | odd, st.text(max_size=3) | st.integers() | odd
    return st.fixed_dictionaries(
        {
            "in": st.fixed_dictionaries({"b": number, "zone": text}) | odd,
            "v": st.tuples(number, text, number, text) | st.lists(number, min_size=4, max_size=6) | odd,
            "rows": st.tuples(st.fixed_dictionaries({"x": number})) | odd,
        },
        optional={"a": number, "é": number, "who": text | ODD, "in.b": number, "v[0]": number, "more": ODD},
    ).map(lambda event: json.dumps(event).encode())


FITTING = events(st.nothing())
RECORDS = st.one_of(
    FITTING, events(ODD), st.sampled_from([None, b"", b"[]", b"{}", b'{"x":"\xff"}', b'{"a":1'])
)


def assert_same_as_without(values, wanted=WANTED, numbers=NUMBERS):
    quick, plain = JsonDecoder(wanted, numbers).decode(values), JsonDecoder(wanted).decode(values)
    assert (quick.rejects, quick.repaired) == (plain.rejects, plain.repaired)
    assert quick.positions.tolist() == plain.positions.tolist()
    for name in wanted:
        ours, theirs = quick.table.column(name), plain.table.column(name)
        if name in numbers:
            np.testing.assert_equal(to_numbers(ours), to_numbers(theirs))
        else:
            assert list(map(meaning, ours)) == list(map(meaning, theirs))


@given(st.lists(RECORDS, max_size=5))
def test_naming_the_numbers_changes_nothing(values):
    assert_same_as_without(values)


@pytest.mark.parametrize("every", [2, 7, 1000])
def test_misfits_keep_their_places_in_a_long_batch(every):
    odd = [b'{"a":null,"b":%d}', b'{"a":"%d"}', b"%d", b'{"a":NaN,"b":%d}']
    values = [(odd[n // every % 4] if n % every == 1 else b'{"a":%d,"b":1}') % n for n in range(9000)]
    assert_same_as_without(values, ["a", "b"], ["a", "b"])
    misfits = Mould.of(["a", "b"], ["a", "b"]).cast(values)[1]
    assert misfits == list(range(1, 9000, every)) or every == 2


def test_a_long_whole_number_that_is_not_read_as_one_keeps_its_digits():
    decoder = JsonDecoder(["a", "b", "who"], ["a", "b"])
    table = decoder.decode([b'{"a":1,"b":2,"who":9007199254740993}', b'{"a":null,"who":3}']).table
    assert table.column("who").tolist() == [9007199254740993, 3]


@pytest.mark.parametrize(
    "names",
    [["a", "a.b"], ["a.b", "a"], ["a[0]", "a.b"], ["a..b"], ["[0]"], [""], ["a[01]"], ['a"'], ["a[9999]"]],
)
def test_odd_names_are_still_read(names):
    assert_same_as_without([json.dumps({name: 1}).encode() for name in names], names, names)


@pytest.mark.parametrize("item", [2.5, 9007199254740993, 10**30, True, "x", None])
def test_a_list_keeps_what_its_items_mean(item):
    values = [json.dumps({"v": v}).encode() for v in ([1, 2], [3, item])]
    table = JsonDecoder().decode(values).table
    assert {name: cells.tolist() for name, cells in table.columns.items()} == {
        "v[0]": [1, 3],
        "v[1]": [2, item],
    }
    assert (table.column("v[1]")[1] is True) == (item is True)
