"""What ``backtest --report`` adds in time and memory: python -m benchmarks.report [ROWS]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

GROUP = 100_000
OPTIONS = ["--time", "at", "--label", "label", "--retrain-events", "1000000"]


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


def cost(*arguments: object) -> str:
    command = [sys.executable, "-m", "stream_svdd_topology", "backtest", *OPTIONS, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(command)}")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB"


def main(rows: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data, page = Path(folder, "rows.parquet"), Path(folder, "report.html")
        write(data, rows)
        print(f"without: {cost(data)}", flush=True)
        print(f"with:    {cost(data, '--report', page)}, a page of {page.stat().st_size / 1000:.0f} KB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
