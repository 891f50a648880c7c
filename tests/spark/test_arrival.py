import numpy as np
import pytest

from stream_svdd.features.cells import objects
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.spark.arrival import choose_fields
from stream_svdd.spark.source import FILE, PLACE, TIME

ROWS = np.arange(12_000)


@pytest.mark.parametrize(
    ("files", "time"),
    [(ROWS // 1000, None), (ROWS % 12, None), (ROWS * 7919 % 1009, "at")],
    ids=["a file after another", "side by side", "by time"],
)
def test_what_passes_with_time_is_found_in_a_sample_that_spark_has_reordered(files, time):
    columns = {
        "seq": ROWS * 1.0,
        "lot": objects([f"lot-{row // 100}" for row in ROWS]),
        "release": objects([f"v{row // 1000}" for row in ROWS]),
        "zone": objects(["ab"[row % 7 % 2] for row in ROWS]),
        "level": ROWS % 250 * 1.0,
        "month": files % 12 + 1.0,
        "seen": np.random.default_rng(0).uniform(1.7e18, 1.8e18, len(ROWS)),
        FILE: objects([f"file:///data/{file}/month={file % 12 + 1}/part" for file in files]),
        PLACE: (files * 5 % 12 << 33) + ROWS * 1.0,
    }
    sample = Table(columns | ({TIME: 1.8e12 + ROWS} if time else {}), len(ROWS))
    fields, turnovers = choose_fields(sample.take(ROWS * 7 % len(ROWS)), Roles(time=time))
    assert (fields.numbers, fields.categories) == (["level"], ["release", "zone"])
    assert fields.left_out.keys() == {"seq", "lot", "month", "seen"}
    assert turnovers["release"] > 0.2 > turnovers["zone"] == 0
