"""``score``: a trained model's verdicts on a file."""

import logging
from pathlib import Path

from stream_svdd import model_file
from stream_svdd.batch import FileBatch
from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.pipeline import Pipeline
from stream_svdd_topology import wiring
from stream_svdd_topology.offline.inputs import read, refuse_overwrite
from stream_svdd_topology.offline.recording import recording
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)


def score_file(settings: Settings, model: Path, data: Path, target: Path | None) -> dict[str, object]:
    detector = wiring.at_set_rate(model_file.load(model), settings)
    refuse_overwrite("-o", target, data, model)
    pipeline = Pipeline(wiring.roles(settings), wiring.rules(settings), settings.hold_events)
    pipeline.adopt(detector)
    needed = list(detector.encoder.columns_of)
    with recording(pipeline, target) as record:
        for index, table in enumerate(read(data, settings, pipeline.roles, needed)):
            if index == 0:
                _check_fields(needed, table)
            if scored := pipeline.run(FileBatch(table, pipeline.roles, 0)):
                record.add([scored])
    return record.facts()


def _check_fields(needed: list[str], table: Table) -> None:
    """Missing fields are filled in, so the wrong file would pass as perfectly normal."""
    absent = [name for name in needed if name not in table.columns]
    if len(absent) == len(needed):
        raise UserError(f"the file has none of the model's fields, such as {absent[0]!r}")
    if absent:
        log.warning(
            "the first rows lack some of the model's fields, which count as missing", extra={"fields": absent}
        )
