"""An operator's word on what is normal."""

import math
from dataclasses import dataclass
from typing import Literal

from stream_svdd.features.table import Table


@dataclass(frozen=True, kw_only=True)
class Mark:
    kind: Literal["normal", "outlier", "drop"]
    subject: str
    """The id of an alert or incident, or a period."""
    made_ms: float = 0
    events: Table | None = None
    """Copies of the events judged, so that the mark outlives their topics' retention."""
    start_ms: float = math.nan
    end_ms: float = math.nan
    """The period to leave out of training."""
