"""What ``backtest --report`` costs on a long file: python -m benchmarks.report [ROWS]"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from stream_svdd_topology.offline.backtest import backtest_file
from stream_svdd_topology.report.gather import Report
from stream_svdd_topology.settings import Settings

GROUP = 100_000
SETTINGS = Settings(time="at", label="label", retrain_events=1_000_000)


def write(path: Path, rows: int) -> None:
    """Eight numbers, 10,000 rows a second, and an outlier in every 2,000."""
    rng = np.random.default_rng(0)

    def group(first: int) -> pa.Table:
        labels, numbers = rng.random(GROUP) < 0.0005, rng.normal(size=(8, GROUP))
        numbers[rng.integers(8, size=labels.sum()), labels] += 15
        times_s = 1.7e9 + np.arange(first, first + GROUP) / 10_000
        return pa.table({"at": times_s, "label": labels * 1} | {f"x{i}": x for i, x in enumerate(numbers)})

    with pq.ParquetWriter(path, group(0).schema) as writer:
        for first in range(0, rows, GROUP):
            writer.write_table(group(first))


def main(rows: int = 10_000_000) -> None:
    """The report is timed inside one run, since two runs differ by more than it takes."""
    spent_s: list[float] = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start_s, result = time.process_time(), method(*arguments)
            spent_s.append(time.process_time() - start_s)
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        data, page = Path(folder, "rows.parquet"), Path(folder, "report.html")
        write(data, rows)
        with patch.multiple(Report, add=timed(Report.add), finish=timed(Report.finish)):
            timed(backtest_file)(SETTINGS, data, None, page)
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{spent_s[-1]:.1f} s of CPU, of which the report took {sum(spent_s[:-1]):.2f} s")
        print(f"{peak_mib:.0f} MiB at the peak, and a page of {page.stat().st_size / 1000:.0f} KB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
