"""One verdict for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Floats
from stream_svdd.detector import Detector
from stream_svdd.features.table import Table


@dataclass(frozen=True)
class Verdicts:
    table: Table
    detector: Detector
    scores: Floats

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of a verdicts file."""
        return {
            "score": self.scores,
            "p_value": self.detector.p_values(self.scores),
            "outlier": self.scores > 1,
            "model_version": np.full(len(self.scores), self.detector.version),
        }
