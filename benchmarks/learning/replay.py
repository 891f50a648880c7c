"""Rows in memory, through the code of `stream-svdd backtest`."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from stream_svdd.arrays import Floats
from stream_svdd_topology.offline.backtest import backtest_file
from stream_svdd_topology.settings import Settings


def backtest(frame: pd.DataFrame, **settings: Any) -> tuple[Floats, dict[str, object]]:
    """Each row's score, and the command's summary."""
    with tempfile.TemporaryDirectory() as folder:
        data, verdicts = Path(folder, "data.parquet"), Path(folder, "verdicts.parquet")
        frame.to_parquet(data, index=False)
        facts = backtest_file(Settings(**settings), data, verdicts)
        return pd.read_parquet(verdicts)["score"].to_numpy(), facts
